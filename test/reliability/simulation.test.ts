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

const config = { hooks: false, wordy: false, sequential: false, liked: [], maxAttempts: 3, turns: 200 };
const stepsOf = (text) => text.split(", ").map((step) => step.split(" ").map((part, at) => (at ? +part : part)));

test.each([
  [
    "a waiting subagent of a background call is aborted",
    1986776252,
    true,
    "prompt 0 1, crowd 0 0, prompt 0 0, createLane 0 0, prompt 0 0, prompt 0 13, close 0 0, abort 133 0",
  ],
  [
    "a prompt displaces a run whose subagent waits",
    -1400651969,
    false,
    "createLane 0 0, prompt 0 13, prompt 188 2, prompt 0 8, prompt 0 13, outage 3 0, prompt 0 21, prompt 0 0",
  ],
])("every promise is kept when %s", async (_name, seed, wordy, steps) => {
  const tally = {};
  await simulate({ seed, config: { ...config, wordy }, steps: stepsOf(steps) }, tally);
  expect(tally.abort_requested).toBeGreaterThan(0);
});

test("a prompt on the lane of a subagent that has just ended keeps its own waits", async () => {
  const tally = {};
  const steps = stepsOf("signal 0 8, prompt 0 3, prompt 0 8, signal 0 0, prompt 113 13, prompt 0 0, createLane 326 2");
  await simulate({ seed: 824902356, config: { ...config, liked: ["send", "aside"], turns: 2 }, steps }, tally);
  expect(tally.wait_opened).toBeGreaterThan(0);
});
