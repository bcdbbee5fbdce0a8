// Tools that have steps, wait and go to the background, and the promises that belong to them.
import assert from "node:assert/strict";
import { ToolError, textOf } from "belay-harness";
import { matchSignals } from "../../src/core/state/wait.js";
import { contentOf, fold, resultIdOf } from "./audit.js";
import { TICK_MS, ticks } from "./clock.js";

/** A value of "bad" does not fit. */
const schema = {
  "~standard": {
    validate: (value) => (value.startsWith("bad") ? { issues: [{ message: "It is bad." }] } : { value }),
    jsonSchema: { input: () => ({}) },
  },
};

/** `tool` makes one that checks its own start, and `unlucky` is true now and then. */
export function waitingTools(world, tool, unlucky) {
  const { dice } = world;
  /** By step key, what became of its last start. */
  const steps = new Map();
  const stored = (matches) => world.log.findLast(matches);

  function step(ctx, name, options = {}) {
    const factName = `${ctx.idempotencyKey} step ${name}`;
    const recover = async () => {
      const status = dice.pick(["done", "not_run", "unknown"]);
      if (status === "not_run") steps.delete(factName);
      return { status, result: "recovered" };
    };
    async function work() {
      world.check(() => {
        const facts = world.log.filter((item) => item.kind === "step" && item.name === factName);
        const intent = facts.at(-1);
        assert.equal(intent?.value?.status, "started", "A step started with no intent.");
        assert.ok(intent.seq <= world.syncedSeq(), "A step started before its intent was synced.");
        assert.ok(!facts.some(({ value }) => value?.status === "done"), "A step that has a result started again.");
        const aborted = stored(
          ({ type, lane, runId }) => type === "abort_requested" && lane === ctx.lane && runId === ctx.runId,
        );
        assert.ok(!aborted, "A step started after its run was aborted.");
        const request = stored((item) => item.type === "approval_requested" && item.callId === ctx.callId);
        const earlier = steps.get(factName);
        const isVouchedFor = facts.at(-2)?.value === null || (request?.repeats && earlier !== ctx.callId);
        assert.ok(!earlier || isVouchedFor, "A step started twice.");
      });
      steps.set(factName, ctx.callId);
      await dice.dawdle();
      if (unlucky(30)) await ticks(8);
      if (unlucky(10)) throw new Error("It broke.");
      if (!unlucky(10)) return name;
      // A result that a loss of power takes leaves the step uncertain all the same.
      steps.delete(factName);
      throw new ToolError("Nothing happened.");
    }
    return ctx.step(name, work, options.recovers ? { recover } : {});
  }

  function listen(ctx, n) {
    return ctx.waitFor(`bell ${n}`, { schema, timeoutMs: n ? 12 * TICK_MS : undefined });
  }

  async function parcel({ n }, ctx) {
    await Promise.all([step(ctx, "label"), step(ctx, "note", { recovers: true })]);
    await listen(ctx, n);
    await dice.dawdle();
    return `done ${await step(ctx, "refund")}`;
  }

  /** While a call is open it owns its once key, and a step that it has taken binds every later call with that key. */
  function checkOnceKey({ n }, { callId, idempotencyKey }) {
    const isTwin = (item) => item.type === "tool_started" && item.toolName === "parcel" && item.effectiveArgs.n === n;
    for (const twin of world.log.filter((item) => isTwin(item) && item.callId !== callId)) {
      assert.ok(
        stored((item) => resultIdOf(item) === twin.callId),
        "Two open calls have one once key.",
      );
      const key = twin.idempotencyKey ?? twin.callId;
      const done = stored(({ name, value }) => name?.startsWith(`${key} step `) && value?.status === "done");
      assert.ok(!done || key === idempotencyKey, "A call with a once key did not inherit the steps of the last.");
    }
  }

  const once = ({ n }) => String(n);
  return [
    tool("nap", { readOnly: true }, ({ n }, ctx) => ctx.sleep(n * 6 * TICK_MS)),
    tool("listen", { readOnly: true }, ({ n }, ctx) => listen(ctx, n)),
    tool("parcel", { replay: "steps", once }, (args, ctx) => {
      world.check(() => checkOnceKey(args, ctx));
      return parcel(args, ctx);
    }),
    tool("trip", { replay: "steps", background: true }, parcel),
    tool("later", { background: true, needsApproval: true, approvalTimeoutMs: 12 * TICK_MS }),
    tool("hurry", { needsApproval: true, approvalTimeoutMs: 6 * TICK_MS }),
  ];
}

/** Each race has one winner, no signal is lost or used twice, and each background result is delivered once. */
export function auditWaits(log, races) {
  const signals = new Map();
  const requests = new Map();
  const results = new Map();
  const before = new Map();
  const lanes = fold(log, (item, state) => {
    const { waits = [], matches } = before.get(item.lane) ?? {};
    const wait = waits.find(({ callId }) => callId === item.callId);
    if (item.type === "signal_received") {
      const { id, name, at } = item.signal;
      signals.set(item.lane + id, { ...item.signal, fates: 0 });
      for (const open of state.waits.filter((other) => other.name === name && other.wakeAt))
        races.push(at > open.wakeAt ? "timeout beats signal" : "signal beats timeout");
    }
    if (item.type === "abort_requested" && state.waits.some(({ wakeAt }) => wakeAt <= item.timestamp))
      races.push("abort meets wake-up");
    if (resultIdOf(item) && /still in progress/.test(textOf(contentOf(item)))) races.push("once key is in progress");
    if (item.signalId) {
      const signal = signals.get(item.lane + item.signalId);
      assert.equal(++signal.fates, 1, "A signal was used twice.");
      assert.equal(signal.name, wait.name, "A signal ended a wait for another.");
      assert.ok(signal.at <= (wait.wakeAt ?? signal.at), "A signal that came after the deadline won.");
    } else if (item.type === "wait_closed" && !item.willReopen) {
      const answer = log[item.seq - 2];
      const hasTimedOut = answer.kind === "step" && answer.value?.status === "done" && answer.name.endsWith(wait.key);
      assert.ok(!hasTimedOut || !matches.has(item.callId), "A wait timed out though its signal had come.");
    }
    if (item.type === "approval_requested") requests.set(item.callId, item);
    if (item.type === "approval_answered") assert.ok(requests.delete(item.callId), "A request has two answers.");
    if (item.type === "background_started") results.set(item.call.callId, 0);
    const resultOf = item.message?.resultOf?.callId ?? (item.consumed === false && item.itemId);
    if (results.has(resultOf)) results.set(resultOf, results.get(resultOf) + 1);
    if (wait || state.waits.length > 0)
      before.set(item.lane, { waits: [...state.waits], matches: matchSignals(state) });
  });

  for (const [lane, state] of lanes) {
    assert.deepEqual(state.waits, [], "A wait outlived its call.");
    assert.deepEqual(state.background, [], "A background call outlived its lane's operation.");
    for (const { id } of state.signals) signals.get(lane + id).fates++;
    for (const { id } of state.queue) if (results.has(id)) results.set(id, results.get(id) + 1);
  }
  // One that named its call goes with that call.
  for (const { fates, callId } of signals.values())
    assert.ok(fates === 1 || (callId && fates === 0), "A signal was lost.");
  for (const count of results.values()) assert.equal(count, 1, "A background result was lost or doubled.");
}
