// Steps, signals, approvals and the pool. Each figure is the time of one of `size`.
import assert from "node:assert/strict";
import { startPool } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { scriptedModel } from "belay-harness/testing";
import { harnessOn, openHarness, sessionOf, sessionsOf, storeFile, times } from "./inputs.mjs";

const CALL = { name: "work", args: {} };
const tool = (fields) => ({ name: "work", description: "", parameters: { type: "object" }, ...fields });

/** An agent whose model makes these calls for each prompt, and then says "done". */
function agent(fields, toolCalls = [CALL]) {
  const reply = ({ messages }) => {
    const { role, resultOf } = messages.at(-1);
    return role === "user" && !resultOf ? { toolCalls } : "done";
  };
  return { model: scriptedModel(reply, { contextWindow: 1e9 }), tools: [tool(fields)] };
}

const PARCEL = agent({
  replay: "steps",
  async execute(_, ctx) {
    await ctx.step("label", () => "sent");
    await ctx.waitFor("parcel");
    return ctx.step("refund", () => "paid");
  },
});

/** Times `work` on a harness or a pool that `open` makes. */
const timed = (sizes, open, work, prepare) => ({
  sizes,
  prepare,
  async measure({ size, dir, time }) {
    const subject = await open(dir, size);
    const ms = await time(() => work(subject, size), prepare ? 1 : size);
    await subject.close();
    return ms;
  },
});
const harnessOf = (optionsOf) => (dir, size) => openHarness(dir, optionsOf(size), `s${process.pid}`);
const poolOf = (options) => (dir) =>
  startPool({ store: `sqlite:${storeFile(dir)}`, harness: (session) => harnessOn(session, options) });
const completes = async (outcome) => assert.equal((await outcome).status, "completed");

async function inTurn(count, work) {
  for (let n = 0; n < count; n++) await work(n);
}

export default {
  "Library: a step (in one call)": timed(
    [10, 10_000],
    harnessOf((size) =>
      agent({ replay: "steps", execute: (_, ctx) => inTurn(size, (n) => ctx.step(`${n}`, () => n)).then(String) }),
    ),
    (harness) => completes(harness.prompt("go")),
  ),
  "Library: a signal and its wake-up (in one call)": timed(
    [10, 300],
    harnessOf((size) =>
      agent({ replay: "steps", execute: (_, ctx) => inTurn(size, () => ctx.waitFor("next")).then(String) }),
    ),
    async (harness, size) => {
      let outcome = await harness.prompt("go");
      await inTurn(size, async (n) => {
        await harness.signal("next", n);
        outcome = await harness.resume();
      });
      await completes(outcome);
    },
  ),
  "Library: a signal that comes early (on one lane)": timed(
    [10, 1000],
    harnessOf(() => ({})),
    (harness, size) => inTurn(size, (n) => harness.signal(`${n}`, n)),
  ),
  "Library: a background call (in one reply)": timed(
    [10, 100],
    harnessOf((size) => agent({ background: true, execute: () => "ok" }, Array(size).fill(CALL))),
    (harness) => completes(harness.prompt("go")),
  ),
  "Pool: a run with two steps and a signal (at once)": timed([10, 1000], poolOf(PARCEL), (pool, size) =>
    times(size, async (id) => {
      const run = await pool.lane(id).submit("go");
      assert.equal((await run.wait()).reason, "signal");
      await pool.lane(id).signal("parcel");
      await completes(run.wait());
    }),
  ),
  "HTTP, with no socket: the same (at once)": timed([10, 1000], poolOf(PARCEL), (pool, size) => {
    const handler = httpHandler({ pool, authorize: () => true });
    async function send(path, body) {
      const init = body && { method: "POST", body: JSON.stringify(body) };
      return (await handler(new Request(`http://localhost/sessions/${path}`, init))).json();
    }
    return times(size, async (id) => {
      const { runId } = await send(`${id}/prompt`, { prompt: "go" });
      assert.equal((await send(`${id}/runs/${runId}?wait`)).reason, "signal");
      await send(`${id}/signal`, { name: "parcel" });
      await completes(send(`${id}/runs/${runId}?wait`));
    });
  }),
  "Pool: a queued prompt (on one lane)": timed([10, 1000], poolOf({}), async (pool, size) => {
    const runs = await times(size, () => pool.lane(`s${process.pid}`).submit("go"));
    await Promise.all(runs.map((run) => completes(run.wait())));
  }),
  "Pool: a scheduled prompt (on one lane)": timed([10, 1000], poolOf({}), (pool, size) =>
    inTurn(size, (n) => pool.lane(`s${process.pid}`).submit("go", { at: Date.now() + 86_400_000 + n })),
  ),
  "Pool: a run with an approval (entries before it)": timed(
    [100, 10_000],
    poolOf(agent({ needsApproval: true, execute: () => "ok" })),
    async (pool) => {
      const { pending } = await (await pool.lane("s").submit("go")).wait();
      await completes((await pool.lane("s").approve(pending[0].callId)).wait());
    },
    sessionOf,
  ),
  "Pool: make and delete a session (others in the store)": timed(
    [100, 10_000],
    poolOf({}),
    async (pool) => {
      await completes((await pool.lane("new").submit("go")).wait());
      assert.ok(await pool.delete("new"));
    },
    sessionsOf,
  ),
  "Pool: make and prune a session (at once)": timed([10, 1000], poolOf({}), async (pool, size) => {
    await times(size, async (id) => completes((await pool.lane(id).submit("go")).wait()));
    assert.deepEqual(await pool.prune({ idleForMs: 0 }), { deleted: size });
  }),
};
