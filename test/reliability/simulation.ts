// Random histories of calls, faults and crashes on one session, checked against the promises as they run.
import assert from "node:assert/strict";
import { BelayError, err, memoryStorage, ok, SessionError, textOf, unwrap } from "belay-harness";
import fc from "fast-check";
import { dueAt } from "../../src/core/state/wait.js";
import { compileSchema } from "../../src/core/values/schema.js";
import { boot } from "../../src/testing/crash/boot.js";
import { Disk } from "../../src/testing/crash/disk.js";
import { Process } from "../../src/testing/crash/process.js";
import { describeTrace } from "../../src/testing/crash/trace.js";
import { auditLog, decode, fold, resultIdOf, withoutCheckpoints } from "./audit.js";
import { dice, onVirtualClock, TICK_MS, ticks } from "./clock.js";
import { simulatedAgent } from "./simulated-agent.js";
import { CALLS, outcome } from "./simulated-host.js";
import { auditWaits } from "./simulated-waits.js";

// The validator loads on first use, in real time, which would make the first history differ from its replay.
await compileSchema({}, "A schema").parse({});

const WEIGHTS = {
  ...Object.fromEntries(Object.keys(CALLS).map((name) => [name, 10])),
  ...{
    prompt: 70,
    resume: 40,
    approve: 60,
    settle: 25,
    signal: 50,
    skipTime: 20,
    raceDeadline: 25,
    outage: 5,
    abort: 20,
    steer: 20,
    snapshot: 20,
    createLane: 20,
    setFact: 3,
    intrude: 3,
    crowd: 1,
    churn: 1,
  },
  ...{ crash: 25, powerLoss: 25, writeFailure: 8, close: 12 },
};
const NAMES = Object.entries(WEIGHTS).flatMap(([name, weight]) => Array(weight).fill(name));
const TOOLS = "send ship pay wire put drop ask dig nap listen parcel trip later hurry aside".split(" ");

/** Each step is a call or a mishap, a random number for it, and how many ticks pass before the next. */
export const histories = fc.record({
  seed: fc.noBias(fc.noShrink(fc.integer())),
  config: fc.record({
    hooks: fc.boolean(),
    wordy: fc.boolean(),
    picky: fc.constantFrom(false, false, false, true),
    sequential: fc.constantFrom(false, false, true),
    pauseAt: fc.noBias(fc.constantFrom(undefined, undefined, undefined, undefined, "calls", "all")),
    liked: fc.noBias(
      fc.oneof(
        { arbitrary: fc.subarray(TOOLS, { maxLength: 3 }), weight: 4 },
        fc.constantFrom(["parcel"], ["listen", "hurry"], ["nap", "parcel", "put", "ask"]),
      ),
    ),
    maxAttempts: fc.constantFrom(3, 2),
    turns: fc.constantFrom(200, 200, 2),
  }),
  steps: fc.array(
    fc.noBias(fc.tuple(fc.constantFrom(...NAMES), fc.nat(359), fc.constantFrom(0, 0, 0, 1, 1, 2, 3, 5, 8, 13, 21))),
    { maxLength: 50, size: "max" },
  ),
});

/** Runs a history, and throws with its trace if a promise breaks. Adds what happened in it to `tally`. */
export async function simulate(history, tally = {}) {
  const world = new World(history);
  try {
    await onVirtualClock(20_000, () => world.live(history.steps));
  } catch (thrown) {
    world.problems.push(thrown);
  }
  world.process.kill();
  const [cause] = world.problems;
  if (cause) throw new Error(`${cause.message}\n${describeTrace(world.trace)}`, { cause });
  for (const name of [...world.mishaps, ...world.races, ...world.log.map(({ type }) => type)])
    tally[name] = (tally[name] ?? 0) + 1;
}

class World {
  /** What storage holds now, decoded. */
  log = [];
  problems = [];
  trace = [];
  mishaps = [];
  /** The close races that came about, so that a test can tell that each still does. */
  races = [];
  starts = [];
  prompts = [];
  queued = [];
  appended = [];
  answeredInTime = new Set();
  /** Whether models, tools and hooks misbehave. At the end they stop, so that all work can be finished. */
  faulty = true;
  faulted = false;
  /** How far the clock of waits is ahead, and until when the provider is down by it. */
  skipped = 0;
  downUntil = 0;
  #startedAt = 0;
  #texts = 0;
  #pending = new Set();
  #doom;
  #failingWrite;

  now = () => Date.now() + this.skipped;

  constructor({ seed, config }) {
    this.dice = dice(seed);
    this.agent = simulatedAgent(this, config);
    this.disk = new Disk(this.#slowStorage(memoryStorage()), "s");
  }

  newText = () => `input ${++this.#texts}`;
  syncedSeq = () => this.disk.batches.slice(0, this.disk.synced).flat().length;

  /** Notes a broken promise, out of reach of the harness, which would take a throw for a tool's or a model's. */
  check(assertion) {
    try {
      assertion();
    } catch (problem) {
      if (this.problems.push(problem) === 1) this.trace.push(`BROKEN: ${problem.message}`);
    }
  }

  /** Promise 1: what the host has been told is stored would survive a loss of power at this very moment. */
  acknowledged(matches) {
    const item = this.log.find(matches);
    this.check(() => assert.ok(item?.seq <= this.syncedSeq(), `Acknowledged before it was synced: ${matches}`));
    return item;
  }

  async live(steps) {
    await this.#start();
    for (const [name, n, pause] of steps) {
      if (this.problems.length > 0) return;
      if (name in CALLS) this.#call(name, n);
      else await this.#mishap(name, n);
      if (pause > 0) await ticks(pause);
      if (this.process.dead || this.#failingWrite === "failed") await this.#restart();
    }
    this.faulty = false;
    this.#doom = undefined;
    if (this.#failingWrite !== "failed") this.#failingWrite = undefined;
    await ticks(1);
    if (this.process.dead || this.#failingWrite) await this.#restart();
    await Promise.all(this.#pending);
    await this.#finishAllWork();
    this.check(() => auditLog(this.log, this.starts));
    this.check(() => this.#auditInput());
    this.check(() => auditWaits(this.log, this.races));
  }

  #call(name, n, laneName = undefined) {
    const { harness } = this;
    const lanes = harness.lanes().filter((lane) => !lane.startsWith("crowd"));
    const lane = harness.lane(laneName ?? (n % 5 < 3 ? "main" : lanes[(n >> 2) % lanes.length]));
    const call = `${name}(${n}) on ${lane.name}`;
    this.trace.push(call);
    const done = (async () => CALLS[name](this, harness, lane, n))().catch((error) => {
      this.trace.push(`${call} rejects with ${error?.code}`);
      this.#refused(error);
    });
    this.#pending.add(done);
  }

  async #mishap(name, n) {
    if (name === "writeFailure") this.#failingWrite ??= n % 2 ? "lost" : "stored";
    else if (name !== "close")
      this.#doom = { name, ...(n % 5 < 2 ? { at: "tool", points: n % 4 } : { points: n % 12 }), spared: n % 3 };
    else {
      this.trace.push(`close(${n % 3})`);
      this.mishaps.push(name);
      const { harness } = this;
      this.harness = undefined;
      await Promise.race([this.process.died, harness.close({ graceMs: [0, 2, 400][n % 3] * TICK_MS })]);
      if (n % 3 === 2 && !this.process.dead && !this.faulted && !this.agent.drive) this.check(() => this.#auditClose());
      await this.#restart();
    }
  }

  async #restart() {
    // No call may be left hanging by a close or a fault.
    const { harness } = this;
    this.harness = undefined;
    await Promise.race([this.process.died, Promise.all([harness?.close(), ...this.#pending])]);
    const doom = this.process.dead && this.#doom;
    this.#doom = this.#failingWrite = undefined;
    this.#pending.clear();
    this.process.kill();
    await this.process.settled();
    await this.disk.release();
    if (doom) this.mishaps.push(doom.name);
    if (doom?.name === "powerLoss") {
      const { log } = this;
      const lost = await this.disk.losePower(doom.spared);
      this.log = log.slice(0, this.disk.batches.flat().length);
      this.trace.push(`power loss takes ${lost} items`);
    }
    await this.#start();
  }

  async #start() {
    this.trace.push("start");
    this.faulted = false;
    this.#startedAt = this.log.length;
    this.process = new Process((side, effect) => {
      const doom = this.#doom;
      const dies = doom !== undefined && (doom.at ?? effect.type) === effect.type && doom.points-- === 0;
      if (side === "before" && !dies) this.trace.push(effect);
      if (dies) this.trace.push(`CRASH ${side} a ${effect.type}`);
      return dies;
    });
    const { harness, suspended } = await boot(this.process, this.disk, this.agent);
    this.harness = harness;
    const open = [...fold(this.log)].filter(([, { operation }]) => operation && !operation.intent.parentLane);
    this.check(() => assert.deepEqual(suspended.map(({ name }) => name).sort(), open.map(([name]) => name).sort()));
    if (this.agent.drive === "manual") void this.#turnTheCrank(harness, this.process);
    harness.subscribe(({ type, lane, runId, entry, outcome: given }) => {
      if (type === "fault") this.faulted = true;
      if (type === "run_start") this.acknowledged((item) => item.lane === lane && item.runId === runId);
      if (type === "entry_added") this.check(() => assert.equal(this.log[entry.seq - 1]?.id, entry.id));
      // Where every write parks, a reader may commit the last one before the lane has asked for its sync.
      if (type === "run_end" && this.agent.pauseAt !== "all") outcome(this, given);
    });
    for (const { name } of suspended) if (!this.dice.oneIn(3)) this.#call("resume", 0, name);
  }

  /** In manual drive, executes the actions of each lane, now and then. */
  async #turnTheCrank(harness, process) {
    const busy = new Set();
    for (; !process.dead; await ticks(1)) {
      for (const name of harness.lanes().filter((lane) => !busy.has(lane) && !lane.startsWith("crowd"))) {
        if (this.dice.oneIn(4)) continue;
        busy.add(name);
        const lane = harness.lane(name);
        const turn = lane.peekAction().then((action) => action && lane.executeAction());
        turn.catch((error) => this.#refused(error)).finally(() => busy.delete(name));
      }
    }
  }

  #refused(error) {
    if (!(error instanceof BelayError) || error.code === "session_corrupt") this.problems.push(error ?? new Error());
  }

  /** Does what a pool and its people would: resumes a lane only when its last checkpoint says that it is due. */
  async #finishAllWork() {
    for (let round = 0; round < 300 && this.problems.length === 0; round++) {
      for (const name of this.harness.lanes()) await this.harness.lane(name).waitForIdle();
      const lanes = [...fold(this.log)].filter(([, { operation }]) => !operation?.intent.parentLane);
      const stored = (name) => this.log.findLast(({ type, lane }) => type === "checkpoint" && lane === name)?.state;
      const due = lanes
        .map(([name, state]) => ({ name, at: dueAt(stored(name) ?? state) }))
        .filter(({ at }) => at !== undefined);
      const [name, { operation } = {}] =
        due.length > 0 ? [due.sort((a, b) => a.at - b.at)[0].name] : (lanes.find(([, state]) => state.operation) ?? []);
      if (name === undefined) return CALLS.snapshot(this, this.harness, this.harness);
      const lane = this.harness.lane(name);
      this.trace.push(`finishing ${name}`);
      this.skipped += Math.max(0, (due[0]?.at ?? 0) - this.now());
      const { pending, waiting } = operation?.suspension ?? {};
      if (pending) await lane[this.dice.oneIn(3) ? "deny" : "approve"](pending[0].callId);
      else if (waiting) await lane.signal(waiting[0].name, "ding", { callId: waiting[0].callId });
      else await lane.resume({ budget: { turns: 1000 } }).catch((error) => assert.equal(error.code, "lane_idle"));
    }
  }

  /** A close that waits long enough leaves no call of its process uncertain. */
  #auditClose() {
    const log = this.log.slice(this.#startedAt);
    for (const { type, callId, replay, runId } of log) {
      if (type !== "tool_started" || replay !== "never") continue;
      const aborted = log.some((item) => item.type === "abort_requested" && item.runId === runId);
      assert.ok(
        aborted || log.some((item) => resultIdOf(item) === callId),
        "A graceful close left a call without its result.",
      );
    }
  }

  /** Promise 1: each input that was stored ends up in exactly one place, and nothing else is said. */
  #auditInput() {
    const accepted = [];
    const placed = [];
    const said = (messages) => messages.map(({ content }) => textOf(content)).filter((text) => /^input /.test(text));
    const queued = new Map();
    const log = withoutCheckpoints(this.log);
    for (const [at, item] of log.entries()) {
      // A prompt that is aborted in `before_run` is never accepted, though its run has an outcome.
      const isScreenedOut = log[at + 1]?.type === "stop_requested";
      if (item.type === "operation_started" && /^input /.test(item.runId) && !isScreenedOut) accepted.push(item.runId);
      if (item.type === "message_queued") {
        queued.set(item.item.id, item.item.messages);
        // What was queued for a run that gives way to a new prompt is queued again.
        const isRequeued = log[at - 1]?.itemId === item.item.id;
        if (isRequeued) placed.splice(-said(item.item.messages).length || placed.length);
        else accepted.push(...said(item.item.messages));
      }
      if (item.message?.role === "user") placed.push(...said([item.message]));
      if (item.consumed === false) placed.push(...said(queued.get(item.itemId)));
      for (const dropped of item.outcome?.unconsumed ?? []) {
        assert.equal(item.outcome.status, "aborted", "Only an abort may drop input.");
        placed.push(...said(dropped.messages));
      }
    }
    for (const { queue } of fold(this.log).values()) placed.push(...queue.flatMap(({ messages }) => said(messages)));
    assert.equal(new Set(accepted).size, accepted.length, "Input was accepted twice.");
    assert.deepEqual(placed.sort(), accepted.sort(), "Input was lost or doubled.");
    for (const id of this.appended) assert.equal(this.log.filter((item) => item.id === id).length, 1);
  }

  /** A store that takes its time, fails when told to, and keeps `log` up to date. */
  #slowStorage(storage) {
    const slowly = async (work) => {
      await this.dice.dawdle();
      const result = await work();
      await this.dice.dawdle();
      return result;
    };
    const append = async (handle, items, options) => {
      await this.dice.dawdle();
      const failure = this.#failingWrite;
      if (failure !== "lost") unwrap(await handle.append(items, options));
      if (failure !== "lost") for (const item of items) this.log[item.seq - 1] ??= decode(item);
      if (!failure) return ok();
      if (failure === "stored") this.disk.batches.push(items);
      this.#failingWrite = "failed";
      this.mishaps.push("writeFailure");
      this.trace.push(`the write fails, and is ${failure}`);
      return err(new SessionError("storage_failed", "The disk is full."));
    };
    const open = async (id, options) => {
      const opened = await storage.open(id, options);
      if (!opened.ok) return opened;
      const handle = opened.value;
      return ok({
        append: (items, how) => append(handle, items, how),
        read: (query) => slowly(() => handle.read(query)),
        latest: (prefix) => slowly(() => handle.latest(prefix)),
        close: () => handle.close(),
      });
    };
    return { ...storage, open };
  }
}
