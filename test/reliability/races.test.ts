// Races that are too rare for the quick simulation to meet, each as a story.
import { memoryStorage, ok, subagent, unwrap } from "belay-harness";
import { crashTest, scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { call, calls, latch, lines, never, rig, spyTool, transient } from "../support/rig.js";

test("an answer that comes while another call is still running is not asked for again", async () => {
  const slow = latch();
  const tools = [spyTool("slow", { execute: () => slow.opened }), spyTool("refund", { needsApproval: true })];
  const agent = rig([calls(["slow"], ["refund"]), "Done."], { tools });
  const harness = await agent.open();
  const { run } = await agent.promptUntil("tool_start");
  const approval = harness.approve((await harness.snapshot()).operation.calls[1].callId);
  while (!(await harness.session.records()).some(({ type }) => type === "approval_answered"));
  slow.open("ok");
  expect([(await run).status, (await approval).status]).toEqual(["completed", "completed"]);
  expect(agent.types()).not.toContain("run_suspend");
});

test("no crash leaves a run waiting for an answer that its subagent has", async () => {
  const scenario = () => {
    const tools = [spyTool("refund", { needsApproval: true })];
    const clerk = subagent({ name: "clerk", description: "", tools, model: scriptedModel([call("refund"), "Sent."]) });
    return {
      agent: { model: scriptedModel([call("clerk", { task: "Refund" }), "Done."]), tools: [clerk] },
      async run(harness) {
        const answered = (await harness.session.records()).some(({ type }) => type === "approval_answered");
        if (answered) expect((await harness.session.status()).operation?.reason).toBeUndefined();
        const outcome = await harness.prompt("go", { runId: "go" });
        return outcome.pending ? harness.approve(outcome.pending[0].callId) : outcome;
      },
      check: (outcome) => expect(outcome.status).toBe("completed"),
    };
  };
  await crashTest(scenario);
});

test("a lane stays in memory while it works, however many others are used meanwhile", async () => {
  const slow = latch();
  const agent = rig([call("slow"), "Done."], { tools: [spyTool("slow", { execute: () => slow.opened })] });
  const harness = await agent.open();
  const { run } = await agent.promptUntil("tool_start");
  await Promise.all(Array.from({ length: 600 }, (_, index) => harness.createLane(`lane ${index}`)));
  await harness.steer("Hurry.");
  slow.open("ok");
  await run;
  expect((await agent.transcript()).slice(2)).toEqual(["result: ok", "user: Hurry.", "assistant: Done."]);
});

test("a parked call that is let go while an abort is being stored does not start", async () => {
  const refund = spyTool("refund");
  const harness = await rig([call("refund")], { tools: [refund], drive: "manual" }).open();
  await harness.prompt("go");
  await harness.executeAction();
  const [outcome] = await Promise.all([harness.abort(), harness.executeAction()]);
  expect([outcome.status, outcome.uncertain, refund.starts]).toEqual(["aborted", undefined, []]);
});

const clerkWith = (script, tools = []) =>
  subagent({ name: "clerk", description: "", tools, model: scriptedModel(script) });
const ASK_CLERK = [call("clerk", { task: "Refund" }), "Done."];

test.each([false, true])(
  "a run goes on when the subagent that it waits for is aborted, background: %s",
  async (background) => {
    const clerk = clerkWith([call("refund")], [spyTool("refund", { needsApproval: true })]);
    const harness = await rig(ASK_CLERK, { tools: [{ ...clerk, background }] }).open();
    await harness.prompt("go");
    await harness.waitForIdle();
    const [waiter, child] = harness.lanes().slice(-2);
    await harness.lane(child).abort();
    expect((await harness.session.status(waiter)).operation.reason).toBeUndefined();
    expect((await harness.resume()).status).toBe("completed");
  },
);

test("a prompt displaces a run whose subagent waits for its provider", async () => {
  const tools = [clerkWith([transient({ retryAfterMs: 600_000 })])];
  const harness = await rig(({ messages }) => ASK_CLERK[Math.min(messages.length - 1, 1)], { tools }).open();
  expect((await harness.prompt("go", { runId: "first" })).reason).toBe("outage");
  expect((await harness.prompt("Never mind.")).status).toBe("completed");
  expect((await harness.session.getOutcome("first")).status).toBe("failed");
});

test("a prompt on the lane of a subagent that ends meanwhile keeps its own waits", async () => {
  const [reply, lookUp] = [latch(), latch()];
  const storage = memoryStorage();
  const store = {
    ...storage,
    async open(...args) {
      const handle = unwrap(await storage.open(...args));
      const latest = async (key) => (key.includes("mine") && (await lookUp.opened)) || handle.latest(key);
      return ok({
        append: handle.append.bind(handle),
        read: handle.read.bind(handle),
        close: () => handle.close(),
        latest,
      });
    },
  };
  const listen = spyTool("listen", { readOnly: true, execute: (_, ctx) => ctx.waitFor("bell") });
  const script = ({ messages }) =>
    lines(messages).at(-1) === "user: Listen." ? call("listen") : ASK_CLERK[Math.min(messages.length - 1, 1)];
  const agent = rig(script, { store, tools: [clerkWith(() => reply.opened), listen] });
  await agent.open();
  // A session that is new would know that it has no such run, and not ask the store.
  const harness = await agent.crash();
  const { run, event } = await agent.promptUntil("lane_created");
  const child = harness.lane(event.lane);
  const mine = child.prompt("Listen.", { runId: "mine" });
  reply.open("Sent.");
  await run;
  lookUp.open();
  expect((await mine).reason).toBe("signal");
  expect((await child.snapshot()).waits).toHaveLength(1);
  expect((await harness.snapshot()).waits).toBeUndefined();
});

test("a run does not go on to wait for a subagent that was aborted while another call was at work", async () => {
  const slow = latch();
  const listen = spyTool("listen", { readOnly: true, execute: (_, ctx) => ctx.waitFor("bell") });
  const tools = [clerkWith([call("listen")], [listen]), spyTool("slow", { execute: () => slow.opened })];
  const agent = rig([calls(["clerk", { task: "Listen" }], ["slow"]), "Done."], { tools });
  const harness = await agent.open();
  const { run, event } = await agent.promptUntil("run_suspend");
  await harness.lane(event.lane).abort();
  slow.open("ok");
  expect((await run).status).toBe("completed");
});

test("in manual drive, a subagent that resumes and needs the once key of a parked call lets that call go first", async () => {
  const refund = spyTool("refund", { once: () => "order", replay: "safe" });
  const reply = latch();
  const clerk = clerkWith(({ messages }) => (messages.length > 1 ? "Sent." : reply.opened), [refund]);
  const tools = [clerk, { ...refund, execute: never }];
  const agent = rig([calls(["clerk", { task: "Refund" }], ["refund"]), "Done."], { tools });
  await agent.open();
  await agent.promptUntil("lane_created");
  const replied = agent.next("message_end");
  reply.open(call("refund"));
  await replied;
  const harness = await agent.crash({ tools: [clerk, refund], drive: "manual" });
  await harness.resume();
  while (await harness.peekAction()) await harness.executeAction();
  expect((await harness.snapshot()).status).toBe("idle");
  expect(refund.starts).toHaveLength(1);
});
