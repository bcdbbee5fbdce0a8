import { subagent } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { Drafts } from "../../../src/console/app/model/drafts.js";
import { needsOf } from "../../../src/console/app/model/needs.js";
import { SessionModel } from "../../../src/console/app/model/session-model.js";
import { callStanding, ifResumed, laneStanding } from "../../../src/console/app/model/standing.js";
import { totalsOf } from "../../../src/console/app/model/totals.js";
import { linesOf } from "../../../src/console/app/model/waterfall.js";
import { dataOf } from "../../../src/console/app/model/words.js";
import { readLog } from "../../../src/console/log.js";
import { call, calls, never, rig, spyTool, transient } from "../../support/rig.js";

async function look(session) {
  const model = new SessionModel();
  model.add(JSON.parse(JSON.stringify(await readLog(session))));
  const lane = model.lane("main");
  const lines = linesOf(model, lane, "all");
  return {
    model,
    lines,
    state: laneStanding(lane, false).label,
    outlook: lane.status.operation && ifResumed(lane.status.operation).join("\n"),
    timeline: lines.map(({ title, tone, tag, activity }) => `${title}: ${tag ?? activity.mark ?? tone}`),
    calls: Array.from(model.calls.byId.values(), (one) => callStanding(one, undefined, false).label),
    ...totalsOf(model, false),
  };
}

test("a crash is told from a wait, and each call's fate is foretold", async () => {
  const tools = [spyTool("pay", { execute: never }), spyTool("mail", { needsApproval: true })];
  const t = rig([calls(["pay"], ["mail"]), "done"], { tools, toolExecution: "sequential" });
  await t.open();
  await t.promptUntil("tool_start");
  const cutOff = await look(t.harness.session);
  expect(cutOff.state).toBe("Running, or cut off");
  expect(cutOff.outlook).toMatch(/^pay .* may have taken effect.*\nmail has not started/);

  const { pending } = await (await t.crash()).resume();
  expect(needsOf((await look(t.harness.session)).model).map(({ kind }) => kind)).toEqual(["uncertain", "approval"]);
  await (await t.crash()).deny(pending[0].callId, undefined, { by: "dana" });
  expect((await look(t.harness.session)).timeline).toEqual([
    ...["Run completed: good", "Model: good", "pay: uncertain", "Crash or shutdown: crash"],
    ...["Waiting for approval: neutral", "Denied by dana: neutral", "Model: good"],
  ]);
});

test("a safe call that was cut off is shown once for each start", async () => {
  const tool = spyTool("look", { readOnly: true, execute: (_args, _ctx, count) => (count > 1 ? "ok" : never()) });
  const t = rig([call("look"), "done"], { tools: [tool] });
  await t.open();
  await t.promptUntil("tool_start");
  expect((await look(t.harness.session)).outlook).toContain("Resuming runs it again.");
  await (await t.crash()).resume();
  expect((await look(t.harness.session)).timeline.slice(2, 5)).toEqual([
    "look: bad",
    "Crash or shutdown: crash",
    "look: good",
  ]);
});

test("retries, failures, aborts, deferred replies and summaries each have their line", async () => {
  const replies = [transient, () => ({ failure: { kind: "fatal", message: "No." } }), never];
  const t = rig(() => (replies.length > 0 ? replies.shift()() : "word ".repeat(99)));
  const harness = await t.open();
  await harness.prompt("one");
  await t.promptUntil("message_start");
  expect((await look(harness.session)).outlook).toContain("as attempt 2");
  await harness.abort();
  await harness.prompt("three", { deferred: true });
  expect((await look(harness.session)).state).toBe("Waiting for the provider");
  await harness.resume();
  await harness.compact();
  expect((await look(harness.session)).timeline).toEqual([
    ...["Run failed: bad", "Model: retry", "Model, attempt 2: bad", "Failed: failure"],
    ...["Run aborted: neutral", "Model: neutral", "Abort requested: neutral"],
    ...["Run completed: good", "Model: neutral", "Waiting for the provider: neutral", "Model: good"],
    ...["Compaction completed: good", "Summary: good"],
  ]);
});

test("a kill and then an abort is one crash, and the downtime is not the tool's time", async () => {
  const t = rig([call("pay")], { tools: [spyTool("pay", { execute: never })] });
  await t.open();
  await t.promptUntil("tool_start");
  await (await t.crash()).abort();
  const { crashes, lines } = await look(t.harness.session);
  expect(crashes).toHaveLength(1);
  expect(lines.find(({ title }) => title === "pay").activity.end).toBeUndefined();
});

test("a crash in a subagent counts once", async () => {
  const inner = spyTool("look", { readOnly: true, execute: (_args, _ctx, count) => (count > 1 ? "ok" : never()) });
  const child = subagent({ name: "ask", description: "x", tools: [inner], model: scriptedModel([call("look"), "ok"]) });
  const t = rig([call("ask", { task: "x" }), "done"], { tools: [child] });
  (await t.open()).prompt("go").catch(() => {});
  await t.next("tool_start", ({ toolName }) => toolName === "look");
  await new Promise(setImmediate);
  await (await t.crash()).resume();
  expect((await look(t.harness.session)).crashes).toHaveLength(1);
});

test("an uncertain call counts in a copy of its session, until it is settled", async () => {
  const t = rig([call("pay"), "done"], { tools: [spyTool("pay", { execute: () => Promise.reject(new Error("?")) })] });
  const harness = await t.open();
  const { uncertain } = await harness.prompt("go");
  const copy = await harness.session.fork();
  expect((await look(copy)).model.calls.uncertain.size).toBe(1);
  await copy.close();

  await harness.settle(uncertain[0].callId, { status: "done" }, { by: "ops" });
  const settled = await look(harness.session);
  expect(settled.model.calls.uncertain.size).toBe(0);
  expect(settled.timeline).toEqual(expect.arrayContaining(["pay: settled", "Settled as done by ops: good"]));
});

test("a call that recover settled is not red, whether it was cut off or had thrown", async () => {
  const recover = () => ({ status: "done", result: "paid" });
  const cutOff = rig([call("pay"), "done"], { tools: [spyTool("pay", { execute: never, recover })] });
  await cutOff.open();
  await cutOff.promptUntil("tool_start");
  await (await cutOff.crash()).resume();
  const execute = () => Promise.reject(new Error("?"));
  const threw = rig([call("pay"), call("pay"), "done"], { tools: [spyTool("pay", { execute, recover })] });
  await (await threw.open()).prompt("go");
  for (const { harness } of [cutOff, threw]) {
    const { timeline, calls, model } = await look(harness.session);
    expect(timeline).toContain("pay: settled");
    expect(calls[0]).toBe("Settled");
    expect(model.calls.uncertain.size).toBe(0);
  }
});

test("usage is exact until a request is cut off, and never in a fork", async () => {
  const usage = { input: 1000, output: 10, cost: 0.5 };
  const replies = [
    () => transient({ usage: { ...usage, cacheRead: 0, cacheWrite: 0 } }),
    () => ({ text: "a", usage }),
    never,
  ];
  const t = rig(() => replies.shift()?.() ?? "b");
  const harness = await t.open();
  await harness.prompt("one");
  const exact = await look(harness.session);
  expect(exact.model.usage).toMatchObject({ input: 2000, cost: 1 });
  expect(exact.isPartial).toBe(false);
  const fork = await harness.session.fork();
  expect((await look(fork)).isPartial).toBe(true);
  await fork.close();
  await t.promptUntil("message_start");
  await (await t.crash()).resume();
  expect((await look(t.harness.session)).isPartial).toBe(true);
});

test("a draft shows after the entry that it follows, however far behind the log is, and a retry voids it", () => {
  const drafts = new Drafts();
  const write = (delta) =>
    drafts.hear({ type: "message_update", lane: "main", assistantMessageEvent: { type: "text_delta", delta } });
  drafts.hear({ type: "snapshot", snapshot: { lanes: [{ lane: "main", leafId: "prompt", streaming: "Hel" }] } });
  write("lo");
  for (const id of ["reply", "result"]) drafts.hear({ type: "entry_added", lane: "main", entry: { id } });
  write("Wrong");
  drafts.hear({ type: "retry", lane: "main" });
  write("Right");
  expect(drafts.after("main", "prompt").text).toBe("Hello");
  expect(drafts.after("main", "result").text).toBe("Right");
});

test("a result with a 64-bit number stays text, so that it is not rounded", () => {
  expect(dataOf('{"id":9007199254740993}')).toBeUndefined();
  expect(dataOf('{"id":"9007199254740993"}')).toEqual({ id: "9007199254740993" });
});
