import { expect, test } from "vitest";
import { reports } from "../../src/rpc/protocol/reports.js";
import { eventually } from "../support/cli.js";
import { connect, replies } from "./host.js";

/** A session whose one tool is `work`, which gets a function that sends its requests. */
async function start(work, tool = {}, script = [["work"], "Done"]) {
  const host = connect({
    ...replies(...script),
    "tool/execute": (call) =>
      work(
        (method, params) => host.connection.sendRequest(`tool/${method}`, { executionId: call.executionId, ...params }),
        call,
      ),
  });
  await host.open({ hostTools: [{ name: "work", parameters: { type: "object" }, replay: "steps", ...tool }] });
  return host;
}

async function step(ask, name, effect) {
  const state = await ask("step", { name });
  return (state.status === "run" ? await ask("stepResult", { stepId: state.stepId, result: effect() }) : state).result;
}

test("a tool's step runs once across a wait, and a signal that does not fit ends none", async () => {
  let labels = 0;
  const host = await start(async (ask, { context }) => {
    const label = await step(ask, "label", () => ++labels);
    const { value } = await ask("waitFor", { name: "parcel", schema: { type: "number" }, data: "Weigh it" });
    return `${label} ${value} ${context.user}`;
  });
  const waiting = await host.prompt({ context: { user: "u7" } });
  expect(waiting).toMatchObject({ reason: "signal", waiting: [{ name: "parcel", data: "Weigh it" }] });
  await host.call("lane/signal", { name: "parcel", value: "heavy" });
  expect((await host.call("lane/resume")).waiting[0].rejected).toContain("number");
  await host.call("lane/signal", { name: "parcel", value: 5, id: "hook" });
  expect(await host.call("lane/resume")).toMatchObject({ text: "Done" });
  expect(await host.results()).toEqual(["1 5 u7"]);
  for (const event of host.events) expect(reports().Event.parse(event)).toEqual(event);
});

test("a start of a tool that was stopped takes no step, even once its call is running again", async () => {
  const starts = [];
  const host = await start((ask) => new Promise(() => starts.push(ask)));
  const waiting = host.prompt();
  await eventually(() => expect(starts).toHaveLength(1));
  const stopped = { data: { code: "call_stopped" } };
  await expect(starts[0]("waitFor", { name: "parcel" })).rejects.toMatchObject(stopped);
  await waiting;
  await host.call("lane/signal", { name: "parcel" });
  host.call("lane/resume").catch(() => {});
  await eventually(() => expect(starts).toHaveLength(2));
  await expect(starts[0]("step", { name: "refund" })).rejects.toMatchObject(stopped);
  expect(await starts[1]("waitFor", { name: "parcel" })).toEqual({ value: null });
});

test("a step that its tool leaves unanswered is uncertain", async () => {
  const host = await start((ask) => ask("step", { name: "pay" }).then(() => "Paid"));
  await host.prompt();
  expect(await host.call("session/uncertainCalls")).toMatchObject([{ steps: ["pay"] }]);
});

test("a sleep suspends until its time", async () => {
  const until = Date.UTC(2100, 0);
  const host = await start((ask) => ask("sleep", { until }));
  expect(await host.prompt()).toMatchObject({ reason: "timer", wakeAt: until });
});

test("a background call waits for an approver's edit while its run completes", async () => {
  const tool = { background: true, needsApproval: true, approvalTimeoutMs: 3_600_000 };
  const host = await start((_, { args }) => `Paid ${args.cents}`, tool, [["work", { cents: 5000 }], "Soon", "Paid"]);
  const [{ callId }] = (await host.prompt()).background;
  await host.call("lane/waitForIdle");
  await host.call("lane/approve", { callId, args: { cents: 100 }, by: "ana" });
  await host.call("lane/resume");
  expect(host.asked("tool/execute").map(({ args }) => args)).toEqual([{ cents: 100 }]);
  expect(JSON.stringify(host.asked("model/generate").at(-1).request.messages.at(-1))).toContain("Paid 100");
  for (const event of host.events) expect(reports().Event.parse(event)).toEqual(event);
});
