import fc from "fast-check";
import { expect, test } from "vitest";
import { poolRaces, simulatePoolRace } from "./simulated-pool.js";
import { histories, simulate } from "./simulation.js";

const RARE =
  `crash powerLoss writeFailure close tool_uncertain approval_answered child_usage wait_opened signal_received
  signal_rejected background_started background_spent step_returned step_deferred compaction branch_summary
  abort_requested write_deferred tool_settled side_usage`.split(/\s+/);
const RACES = [
  "once key is in progress",
  "signal beats timeout",
  "timeout beats signal",
  "answer beats deadline",
  "deadline beats answer",
  "abort meets wake-up",
];

test("random histories of calls, faults and crashes keep every promise", { timeout: 120_000 }, async () => {
  const tally = {};
  await fc.assert(
    fc.asyncProperty(histories, (history) => simulate(history, tally)),
    { seed: 1, numRuns: 600 },
  );
  // A simulation that no longer reaches these proves little.
  for (const name of RARE) expect(tally[name], name).toBeGreaterThan(3);
  for (const name of RACES) expect(tally[name], name).toBeGreaterThan(0);
});

test("in a pool, an abort or a deletion and the wake-up that it races have one winner", async () => {
  const tally = {};
  await fc.assert(
    fc.asyncProperty(poolRaces, (race) => simulatePoolRace(race, tally)),
    { seed: 1, numRuns: 60 },
  );
  const winners = ["abort beats wake-up", "deletion beats wake-up", "wake-up beats abort", "wake-up beats deletion"];
  expect(Object.keys(tally).sort()).toEqual(winners);
});

test("a history runs the same way each time, so a failure can be replayed", async () => {
  for (const history of fc.sample(histories, { seed: 2, numRuns: 15 })) {
    const [first, second] = [{}, {}];
    await simulate(history, first);
    await simulate(history, second);
    expect(second).toEqual(first);
  }
});
