// Races that are too rare for the quick simulation to meet, each as a story.
import { subagent } from "belay-harness";
import { crashTest, scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { call, calls, latch, rig, spyTool } from "../support/rig.js";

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
