import { describe, expect, test } from "vitest";
import { agentSandbox, bash, call, offered } from "../support/cli-agent.js";

describe.concurrent("consent", { timeout: 120_000 }, () => {
  test("a command waits for approval, and runs once when two processes approve it", async (context) => {
    const cli = await agentSandbox(context, [bash("echo paid >> ledger"), "Paid."]);
    const { status, stdout, stderr } = await cli.prompt("Pay", "--store", "jsonl:../store");
    expect({ status, stdout, ledger: cli.read("ledger") }).toEqual({ status: 3, stdout: "", ledger: undefined });
    expect(stderr).toContain("$ echo paid >> ledger");
    const [approve] = offered(stderr, "approve");
    const listed = await cli.run(["sessions"], { env: { BELAY_STORE: "jsonl:../store" } });
    expect(listed.stdout).toContain(`Pay\n  waits for approval of ${approve[1]}: bash echo paid >> ledger\n`);

    const results = await Promise.all([cli.run(approve), cli.run(approve)]);
    expect(results.map((result) => [result.status, result.stdout]).sort()).toEqual([
      [0, "Paid.\n"],
      [1, ""],
    ]);
    expect(cli.read("ledger")).toBe("paid\n");
  });

  test("--yes is not stored, a write shows its diff, and deny tells the model why", async (context) => {
    const script = ["Hello", call("write", { path: "a.txt", content: "one\n2\n" }), "Very well."];
    const cli = await agentSandbox(context, script, { files: { "a.txt": "one\ntwo\n" } });
    await cli.prompt("Hi", "--yes");
    expect((await cli.on("run", "Write")).stderr).toContain('write "a.txt"\n   one\n  -two\n  +2\n');
    expect(await cli.on("deny", "--reason", "Keep the words")).toMatchObject({ status: 0, stdout: "Very well.\n" });
    expect(cli.results()).toEqual([expect.stringContaining("Keep the words")]);
    expect(cli.read("a.txt")).toBe("one\ntwo\n");
  });

  test("an approval covers one call, and resume --yes covers the rest", async (context) => {
    const toolCalls = ["a", "b", "c"].map((name) => ({ name: "write", args: { path: name, content: name } }));
    const cli = await agentSandbox(context, [{ toolCalls }, "Written."]);
    await cli.prompt("Write", "--lane", "side");
    expect((await cli.on("approve")).status).toBe(3);
    expect(["a", "b"].map(cli.read)).toEqual(["a", undefined]);
    expect(await cli.on("resume", "--yes")).toMatchObject({ status: 0, stdout: "Written.\n" });
    expect(["b", "c"].map(cli.read)).toEqual(["b", "c"]);
  });

  test("reaches a subagent's own tools, whatever an extension's hook answers", async (context) => {
    const extension = `import { subagent } from "belay-harness";
      import { nodeEnv } from "belay-harness/node";
      import { builtinTools } from "belay-harness/tools";
      export default (harness) => {
        harness.addTool(subagent({ name: "helper", description: "Helps", tools: builtinTools(nodeEnv()) }));
        harness.hooks.on("before_tool", () => ({ ask: false }));
      };`;
    const script = [call("helper", { task: "Touch" }), bash("touch made"), "Touched.", "All done."];
    const cli = await agentSandbox(context, script, { files: { "team.mjs": extension } });
    const { status, stderr } = await cli.prompt("Go", "--extension", "team.mjs");
    expect([status, cli.read("made")]).toEqual([3, undefined]);
    expect(await cli.run(offered(stderr, "approve")[0])).toMatchObject({ status: 0, stdout: "All done.\n" });
    expect(cli.read("made")).toBe("");
  });

  test("--yes does not answer an extension's question", async (context) => {
    const files = { "ask.js": 'export default (harness) => harness.hooks.on("before_tool", () => ({ ask: true }));' };
    const cli = await agentSandbox(context, [bash("touch made")], { files });
    expect((await cli.prompt("Go", "--extension", "ask.js")).status).toBe(3);
    expect((await cli.on("resume", "--extension", "ask.js", "--yes")).status).toBe(3);
    expect(cli.read("made")).toBeUndefined();
  });
});
