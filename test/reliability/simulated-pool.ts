// A run in a pool is woken, by its time or a signal, at about the moment that it is aborted or its session deleted.
import assert from "node:assert/strict";
import { AgentHarness, memoryStorage, ok, unwrap } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import fc from "fast-check";
// The public one loads the pool from disk, which takes no fixed number of ticks.
import { startPool } from "../../src/pool/start.js";
import { dice, onVirtualClock, TICK_MS, ticks } from "./clock.js";

/** The pool still holds a session after a short wait, and has let it go after a long one. `offset` is in ticks. */
export const poolRaces = fc.noBias(
  fc.record({
    seed: fc.noShrink(fc.integer()),
    wakesBy: fc.constantFrom("time", "signal"),
    rival: fc.constantFrom("abort", "deletion"),
    waitMs: fc.constantFrom(2000, 15_000),
    offset: fc.integer({ min: -15, max: 40 }),
  }),
);

/** Runs a race, and throws if a promise breaks. Adds who won to `tally`. */
export function simulatePoolRace({ seed, wakesBy, rival, waitMs, offset }, tally = {}) {
  return onVirtualClock(5000, async () => {
    const { dawdle } = dice(seed);
    const storage = memoryStorage();
    const wakeAt = Date.now() + waitMs;
    const until = (time) => ticks((time - Date.now()) / TICK_MS);
    const problems = [];
    let payments = 0;
    const pay = () => dawdle(payments++);
    const execute = async (_, ctx) => {
      await (wakesBy === "time" ? ctx.sleep(new Date(wakeAt)) : ctx.waitFor("bell"));
      await ctx.step("pay", pay);
    };
    const model = scriptedModel([{ toolCalls: [{ name: "pay" }] }, "Paid."]);
    const tools = [{ name: "pay", description: "", parameters: {}, replay: "steps", execute }];
    const pool = await startPool({
      store: slowed(storage, dawdle),
      harness: (session) => AgentHarness.create({ session, model, tools }),
      onProblem: (problem) => problems.push(problem),
    });
    try {
      const lane = pool.lane("s");
      const run = await lane.submit("go");
      const refusal = ({ code }) => assert.equal(code, "session_not_found");
      const signalled = until(wakeAt).then(() => wakesBy === "signal" && lane.signal("bell").catch(refusal));

      await until(wakeAt + offset * TICK_MS);
      const outcome = await (rival === "abort" ? (await lane.abort({ runId: run.runId })).wait() : pool.delete("s"));
      const paidBefore = payments;
      await signalled;
      await until(Date.now() + 3000);

      assert.ok(payments <= 1, "A step started twice.");
      assert.equal(payments, paidBefore, `A step started after the ${rival}.`);
      assert.deepEqual(problems, []);
      if (rival === "deletion") {
        assert.deepEqual(unwrap(await storage.list()), [], "A deleted session came back.");
        await run.wait().then(() => assert.fail("A run of a deleted session has an outcome."), refusal);
      } else {
        assert.deepEqual(await run.wait(), outcome, "A run has two outcomes.");
        assert.ok(outcome.status === "aborted" || (outcome.status === "completed" && payments === 1));
      }
      const winner = payments ? `wake-up beats ${rival}` : `${rival} beats wake-up`;
      tally[winner] = (tally[winner] ?? 0) + 1;
    } finally {
      await pool.close();
    }
  });
}

/** A store whose every call takes its time. */
function slowed(storage, dawdle) {
  const slow = (target, names) => {
    const slowly =
      (name) =>
      async (...args) => {
        await dawdle();
        return target[name](...args).finally(dawdle);
      };
    return Object.fromEntries(names.map((name) => [name, slowly(name)]));
  };
  const { open, ...rest } = slow(storage, ["open", "list", "catalogue", "delete"]);
  return {
    ...rest,
    async open(id, options) {
      const opened = await open(id, options);
      return opened.ok ? ok(slow(opened.value, ["append", "read", "latest", "close"])) : opened;
    },
  };
}
