import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAgentSession, memoryEnv, memoryStorage } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { hasBubblewrap } from "../support/bubblewrap.js";
import { agentSandbox, bash, call } from "../support/cli-agent.js";
import { tempTree } from "../support/temp-tree.js";

const PEEK = bash("cat ~/secret");
const files = { "../home/secret": "the secret" };

describe.skipIf(!hasBubblewrap())("the sandbox", { timeout: 120_000 }, () => {
  test("stays on a session until --no-sandbox", async (context) => {
    const cli = await agentSandbox(context, [PEEK, "a", PEEK, "b", PEEK, "c"], { files });
    await cli.prompt("--sandbox", "--yes", "Go");
    await cli.on("run", "--yes", "Go");
    await cli.on("run", "--yes", "--no-sandbox", "Go");
    expect(cli.results()).toEqual([
      expect.stringContaining("No such"),
      expect.stringContaining("No such"),
      "the secret",
    ]);
  });

  test("goes with a fork", async (context) => {
    const cli = await agentSandbox(context, ["a", PEEK, "b"], { files });
    await cli.prompt("--sandbox", "Go");
    await cli.on("fork", "copy");
    await cli.run(["run", ...cli.flags.slice(2), "--session", "copy", "--yes", "Go"]);
    expect(cli.results()).toEqual([expect.stringContaining("No such")]);
  });

  test("comes from the settings file, protects an extension, and still asks for consent", async (context) => {
    const settings = { "../home/.belay/settings.json": '{ "sandbox": true }', "e.js": "export default () => {}" };
    const script = [bash("echo > e.js"), call("write", { path: "e.js", content: "" }), "Done"];
    const cli = await agentSandbox(context, script, { files: settings });
    expect((await cli.prompt("--extension", "e.js", "Go")).status).toBe(3);
    await cli.on("resume", "--extension", "e.js", "--yes");
    expect(cli.results()).toEqual([expect.stringContaining("Read-only"), expect.stringContaining("read-only")]);
  });

  test("confines a worker's sessions", async (context) => {
    const cli = await agentSandbox(context, [PEEK, "Done"], { files });
    await cli.start(["serve", "--port", "0", ...cli.flags.slice(2), "--sandbox", "--yes"]).until(/http:/);
    await cli.on("submit", "--wait", "Go");
    expect(cli.results()).toEqual([expect.stringContaining("No such")]);
  });

  test("is a parameter of session/open", async (context) => {
    const cli = await agentSandbox(context, [PEEK, "Done"], { files });
    const requests = [
      { method: "initialize", params: { protocolVersion: 1 } },
      { method: "session/open", params: { sessionId: "s", tools: ["bash"], sandbox: true } },
      { method: "lane/prompt", params: { sessionId: "s", input: "Go" } },
    ];
    const input = requests.map((request, id) => `${JSON.stringify({ jsonrpc: "2.0", id, ...request })}\n`).join("");
    const { stdout } = await cli.run(["rpc", "--framing", "lines", ...cli.flags], { input });
    expect(stdout).not.toContain('"error"');
    expect(cli.results()).toEqual([expect.stringContaining("No such")]);
  });

  test("is refused before any request if the store cannot be protected", async (context) => {
    const cli = await agentSandbox(context, ["Done"]);
    expect((await cli.prompt("--sandbox", "--store", "sqlite:a.db", "Go")).stderr).toContain("Move it out");
    expect(cli.server.requests).toHaveLength(0);
  });

  test("is an option of createAgentSession, but not beside an environment of the program's", async () => {
    const root = tempTree({ "project/a": "" });
    writeFileSync(join(root, "secret"), "the secret");
    const options = { storage: memoryStorage(), cwd: join(root, "project"), tools: ["bash"], sandbox: true };
    const model = scriptedModel([bash("cat ../secret"), "Done"]);
    const { session, harness } = await createAgentSession({ ...options, model });
    await session.prompt("Go");
    expect(JSON.stringify(await harness.session.entries())).toContain("No such");
    await session.close();
    await expect(createAgentSession({ ...options, model, env: memoryEnv() })).rejects.toThrow("own shell");
  });
});
