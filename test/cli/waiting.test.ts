import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { AgentHarness, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { agentSandbox, bash, call, offered } from "../support/cli-agent.js";
import { scratchDir, spyTool } from "../support/rig.js";

const TOOLS = `export default (harness) => {
  const add = (name, execute, more) =>
    harness.addTool({ name, description: name, parameters: { type: "object" }, replay: "safe", execute, ...more });
  add("nap", ({ ms }, ctx) => ctx.sleep(ms).then(() => "Rested"));
  add("parcel", (_, ctx) => ctx.waitFor("parcel", { timeoutMs: 86_400_000 }));
  add("refund", (_, ctx) => new Promise((done) => setTimeout(done, 300, "Refunded " + ctx.context.user)), {
    background: true,
    needsApproval: true,
  });
};`;
const files = { "tools.mjs": TOOLS };
const EXTENSION = ["--extension", "tools.mjs"];

describe.concurrent("runs that wait", { timeout: 120_000 }, () => {
  test("a signal is stored without the tool, and --wait stays through a timer", async (context) => {
    const cli = await agentSandbox(context, [call("parcel"), call("nap", { ms: 300 }), "Done."], { files });
    expect((await cli.prompt("Go", ...EXTENSION)).status).toBe(3);
    expect((await cli.run(["sessions"])).stdout).toMatch(/waits for the signal parcel, until \d{4}-/);
    const signalled = await cli.on("signal", "parcel", '{"intact":true}');
    expect(signalled).toMatchObject({ status: 3, stderr: expect.stringContaining('the extension "tools"') });
    expect(await cli.on("resume", "--wait", ...EXTENSION)).toMatchObject({ status: 0, stdout: "Done.\n" });
    expect(cli.results()).toEqual(['{"intact":true}', "Rested"]);
  });

  test("the offered command answers a question, as text", async (context) => {
    const cli = await agentSandbox(context, [call("ask_user", { question: "Which order?" }), "Thanks."]);
    const { stderr } = await cli.prompt("Go", "--tools", "ask_user");
    expect(stderr).toContain("It waits for an answer: Which order?");
    const answer = offered(stderr, "signal")[0].map((word) => (word === "VALUE" ? "1042" : word));
    expect(await cli.run(answer)).toMatchObject({ status: 0, stdout: "Thanks.\n" });
    expect(cli.results()).toEqual(["1042"]);
  });

  test("a background call outlives its run, and the model hears its result", async (context) => {
    const cli = await agentSandbox(context, [call("refund"), "It is on its way.", "It is paid."], { files });
    const asked = await cli.prompt("Go", "--context", '{"user":"u7"}', ...EXTENSION);
    expect(asked).toMatchObject({ status: 3, stdout: "It is on its way.\n" });
    expect(await cli.run(offered(asked.stderr, "approve")[0])).toMatchObject({ status: 0, stdout: "It is paid.\n" });
    expect(cli.server.requests.at(-1).messages.at(-1).text).toContain("Refunded u7");
  });

  test("approve runs a call with other arguments", async (context) => {
    const cli = await agentSandbox(context, [bash("touch asked"), "Done."]);
    await cli.prompt("Go");
    expect((await cli.on("approve", "--args", '{"command":"touch edited"}', "--by", "dana")).status).toBe(0);
    expect(cli.read("asked")).toBeUndefined();
    expect(cli.read("edited")).toBe("");
  });

  test("a worker on the default store finishes what is submitted, through a timer and a signal", async (context) => {
    const cli = await agentSandbox(context, [call("nap", { ms: 300 }), call("parcel"), "Done."], { files });
    cli.start(["worker", ...cli.flags.slice(2), ...EXTENSION]);
    const { status, stderr } = await cli.on("submit", "Go", "--wait");
    expect(status).toBe(3);
    const [signal] = offered(stderr, "submit");
    expect(await cli.run([...signal, "--wait"])).toMatchObject({ status: 0, stdout: "Done.\n" });
    expect(cli.results()).toEqual(["Rested", "VALUE"]);
  });
});

test("a denial at the terminal does not carry on a run that a program's own harness began", async (context) => {
  const cli = await agentSandbox(context, ["Taken over."]);
  const store = join(scratchDir(), "own.db");
  const session = await Session.open(sqliteStorage(store), "own");
  const model = scriptedModel([{ toolCalls: [{ name: "refund" }] }]);
  const { harness } = await AgentHarness.create({
    session,
    model,
    tools: [spyTool("refund", { needsApproval: true })],
  });
  await harness.prompt("Refund it.");
  await harness.close();
  cli.env.BELAY_HOME = scratchDir();
  const settings = { model: "openai-compatible/test", baseUrl: cli.server.baseURL };
  writeFileSync(join(cli.env.BELAY_HOME, "settings.json"), JSON.stringify(settings));
  const denied = await cli.run(["deny", "--store", `sqlite:${store}`, "--session", "own"]);
  expect(cli.server.requests).toEqual([]);
  expect(denied.stderr).toContain("a program's own harness");
  expect(denied.status).toBe(3);
});
