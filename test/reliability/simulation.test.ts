import fc from "fast-check";
import { expect, test } from "vitest";
import { histories, simulate } from "./simulation.js";

test("random histories of calls, faults and crashes keep every promise", { timeout: 120_000 }, async () => {
  const tally = {};
  await fc.assert(
    fc.asyncProperty(histories, (history) => simulate(history, tally)),
    { seed: 1, numRuns: 600 },
  );
  // A simulation that no longer reaches these proves little.
  const rare = ["crash", "powerLoss", "writeFailure", "close", "tool_uncertain", "approval_answered", "child_usage"];
  rare.push(
    "wait_opened",
    "signal_received",
    "signal_rejected",
    "background_started",
    "background_spent",
    "step_returned",
  );
  for (const name of [
    ...rare,
    "step_deferred",
    "compaction",
    "branch_summary",
    "abort_requested",
    "write_deferred",
    "tool_settled",
  ]) {
    expect(tally[name], name).toBeGreaterThan(10);
  }
});

test("a history runs the same way each time, so a failure can be replayed", async () => {
  for (const history of fc.sample(histories, { seed: 2, numRuns: 15 })) {
    const [first, second] = [{}, {}];
    await simulate(history, first);
    await simulate(history, second);
    expect(second).toEqual(first);
  }
});
