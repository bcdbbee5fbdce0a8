import { Session, subagent, toolResult } from "belay-harness";
import { ReplayError, replay, scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, latch, never, rig, spyTool } from "../support/rig.js";

const hook = (name, handler) => ({ extensions: [(harness) => harness.hooks.on(name, handler)] });
const lookup = (options = {}) => spyTool("lookup", { readOnly: true, execute: () => "shipped", ...options });
const refund = (options = {}) => spyTool("refund", { execute: () => "refunded", ...options });

/** Records a session, and opens it for reading. */
async function record(script, options, use = (harness, _agent) => harness.prompt("Refund 1042", { runId: "r" })) {
  const agent = rig(script, options);
  await use(await agent.open(), agent);
  await agent.harness.close({ graceMs: 0 });
  return Session.open(agent.storage, "s", { readOnly: true });
}

const order = { order: "1042" };
const story = () => record([call("lookup", order), call("refund", order), "Done."], { tools: [lookup(), refund()] });

describe("replay", () => {
  test.each(["done", "not_run"])("passes the repeat of a call that a person settled as %s", async (status) => {
    const script = [call("refund", order), "Unsure.", call("refund", order), "Done."];
    let starts = 0;
    const tools = [refund({ execute: () => (starts++ ? "refunded" : Promise.reject(new Error("timeout"))) })];
    const session = await record(script, { tools }, async (harness) => {
      const { uncertain } = await harness.prompt("Refund 1042");
      await harness.settle(uncertain[0].callId, status === "done" ? { status, result: "re_7" } : { status });
      await harness.prompt("Go on");
    });
    expect(await replay(session, { tools: [refund()] })).toEqual({ runs: 2 });
  });

  test("passes an agent that is the same, and runs no tool that has an effect", async () => {
    const tools = [lookup(), refund()];
    expect(await replay(await story(), { tools })).toEqual({ runs: 1 });
    expect(tools.map(({ starts }) => starts.length)).toEqual([1, 0]);
  });

  test("names the first difference", async () => {
    const tools = [lookup({ execute: () => "lost" }), refund({ needsApproval: true })];
    const error = await replay(await story(), { tools }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ReplayError);
    expect(error.message).toMatchInlineSnapshot(`
      "The agent differs in run "r" on lane "main", reply 1, call 1 (lookup).
        then: it gets the result "shipped"
        now:  it gets the result "lost""
    `);
  });

  test.each([
    ["a tool that is gone", { tools: [lookup()] }, /call 1 \(refund\).*now: .*no tool named/s],
    ["a stricter schema", { tools: [lookup({ parameters: z.object({ id: z.number() }) })] }, /do not fit/],
    ["a new approval", { tools: [lookup(), refund({ needsApproval: true })] }, /now: +it waits for approval/],
    ["a hook that blocks", hook("before_tool", () => ({ block: { reason: "No." } })), /now: .*blocked/],
    ["changed arguments", hook("before_tool", () => ({ args: { order: "7" } })), /now: .*starts with {"order":"7"}/],
    ["an earlier end", { shouldStopAfterTurn: () => true }, /after reply 1.*now: +the run completes/s],
    ["a later end", hook("before_run_end", () => ({ followUp: "Sure?" })), /after reply 3.*now: .*says "Sure\?"/s],
    [
      "another result of a tool that it is told to run",
      { tools: [lookup(), refund({ execute: () => "declined" })], execute: ["refund"] },
      /now: .*"declined"/,
    ],
  ])("finds %s", async (_, changes, message) => {
    await expect(replay(await story(), { tools: [lookup(), refund()], ...changes })).rejects.toThrow(message);
  });

  test("finds an approval that is no longer asked for", async () => {
    const session = await record([call("refund")], { tools: [refund({ needsApproval: true })] });
    await replay(session, { tools: [refund({ needsApproval: true })] });
    await expect(replay(session, { tools: [refund()] })).rejects.toThrow("it needs no approval");
  });

  test("does not apply a hook twice to what it has changed already", async () => {
    const extension = ({ hooks }) => {
      hooks.on("before_run", ({ prompt }) => ({ messages: [...prompt, { role: "user", content: "Be brief." }] }));
      hooks.on("after_tool", ({ content }) => ({ content: [...content, { type: "text", text: "!" }] }));
    };
    const agent = { tools: [lookup(), refund()], extensions: [extension] };
    const session = await record([calls(["lookup"], ["refund"]), "Done."], agent);
    expect(await replay(session, agent)).toEqual({ runs: 1 });
  });

  test("follows answers, queued input, lanes, compaction, navigation and a tool that ends the run", async () => {
    const slow = latch();
    const tools = [
      spyTool("slow", { execute: () => slow.opened }),
      spyTool("finish", { execute: () => toolResult({ content: "bye", terminate: true }) }),
      refund({ needsApproval: true, once: ({ order }) => order }),
    ];
    const script = ({ step, messages }) => {
      const text = messages.at(-1).role === "user" && messages.at(-1).content[0].text;
      return step === "assistant" && tools.some(({ name }) => name === text) ? call(text, order) : "Done.";
    };
    const session = await record(script, { tools }, async (harness, agent) => {
      const { run } = await agent.promptUntil("tool_start", "slow");
      await Promise.all([harness.steer("Hurry."), harness.followUp("finish"), harness.nextRun("By the way.")]);
      slow.open("ok");
      await run;
      await harness.deny((await harness.prompt("refund")).pending[0].callId, "Not yet.");
      await harness.compact();
      await harness.approve((await harness.prompt("refund")).pending[0].callId);
      await harness.navigateTree(null, { summarize: true });
      await (await harness.createLane("side")).prompt("refund");
    });
    expect(await replay(session, { tools })).toEqual({ runs: 4 });
  });

  test("follows a crash, an abort and a failure", async () => {
    const tools = [refund({ execute: never })];
    const session = await record([call("refund"), call("refund")], { tools }, async (_, agent) => {
      await agent.promptUntil("tool_start");
      const harness = await agent.crash();
      expect((await harness.resume()).reason).toBe("approval");
      await harness.abort();
      expect((await harness.prompt("Again")).status).toBe("failed");
    });
    expect(await replay(session, { tools, execute: ["refund"] })).toEqual({ runs: 2 });
  });

  test("asks no subagent's model", async () => {
    const clerk = (script) => subagent({ name: "clerk", description: "", model: scriptedModel(script) });
    const session = await record([call("clerk", { task: "Go" }), "Done."], { tools: [clerk(["Went."])] });
    expect(await replay(session, { tools: [clerk([])], execute: ["clerk"] })).toEqual({ runs: 1 });
  });

  test("refuses to pass without testing anything", async () => {
    await expect(replay(await (await story()).fork({ id: "copy" }))).rejects.toThrow("no run to replay");
    await expect(replay(await story(), { execute: ["refnud"] })).rejects.toThrow("no such tool");
  });
});

test("a run that waited, had an edited approval and a background call is replayed without waiting", async () => {
  const tools = [
    spyTool("listen", { readOnly: true, execute: (_, ctx) => ctx.waitFor("bell") }),
    spyTool("pay", { needsApproval: true }),
    spyTool("ship", { background: true, needsApproval: true }),
  ];
  const harness = await rig([call("listen"), call("pay"), call("ship"), "Soon.", "Shipped."], { tools }).open();
  await harness.prompt("go");
  await harness.signal("bell", "ding");
  const { background } = await harness.approve((await harness.resume()).pending[0].callId, { args: { order: "7" } });
  await harness.waitForIdle();
  await harness.approve(background[0].callId);
  await harness.resume();
  expect(await replay(harness.session, { tools })).toEqual({ runs: 2 });
});
