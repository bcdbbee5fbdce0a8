import { memoryStorage } from "../../adapters/storage/memory.js";
import type { AgentHarness } from "../../core/harness.js";
import type { Lane } from "../../core/lane/lane.js";
import { checkFields } from "../../core/ports/check.js";
import { messageOf, type Storage } from "../../core/ports/index.js";
import { type TestClock, testClock } from "../test-clock.js";
import { type Agent, boot } from "./boot.js";
import { Disk } from "./disk.js";
import { Process, within } from "./process.js";
import { describeEffect, describeTrace, type Trace } from "./trace.js";

/** An agent, the work that it is given, and what must be true afterwards. */
export interface Scenario<Result = unknown> {
  /** The options of `AgentHarness.create`, without the session. A function is called at each start of the process. */
  agent: Agent | (() => Agent);
  /** What your process does when it starts. It is called again after each crash, so give each prompt a `runId`.
   * `clock` is the one by which its runs wait, and keeps its time through a crash. */
  run(harness: AgentHarness, suspended: Lane[], clock: TestClock): Result | Promise<Result>;
  /** The invariant: it throws, or returns false, if something is wrong. It gets what the last `run` returned. */
  check(result: Result, harness: AgentHarness): unknown;
}

/** Which crashes to try. */
export interface CrashTestOptions {
  /** Also crashes a second time, at every point of every recovery. */
  pairs?: boolean;
  /** Also tries each crash as a loss of power, which takes all that was written since the last sync. */
  powerLoss?: boolean;
  /** Runs just one history, as a failure names it. */
  only?: string;
  /** Where the sessions go. Each is deleted afterwards. Default: in memory. */
  storage?: Storage;
  /** How long one start of the process may take. Default: 10,000. */
  timeoutMs?: number;
}

/** A history that broke the invariant. The message holds its trace, and `cause` what was thrown. */
export class CrashTestError extends Error {
  override readonly name = "CrashTestError";
  /** Pass it as the option `only` to run this history alone. */
  readonly only: string;

  constructor(only: string, trace: Trace, cause: unknown) {
    const when = only === NO_CRASH ? "with no crash at all" : "after a crash";
    const hint =
      (cause as { code?: unknown })?.code === "lane_busy"
        ? "\n`run` is called again after a crash: give its prompt a runId, or resume the suspended lanes first."
        : "";
    const replay = `Run this history alone with { only: ${JSON.stringify(only)} }.`;
    super(`The scenario failed ${when}: ${messageOf(cause)}${hint}\n\n${describeTrace(trace)}\n\n${replay}`, { cause });
    this.only = only;
  }
}

/** The crash of one process. Points count from 1, and each effect has two: before it, and after it. */
interface Crash {
  point: number;
  power: boolean;
}

const NO_CRASH = "no crash";

/**
 * Runs a scenario once with no crash, and then once for each point before and after a write, a request, a tool call, a step
 * or a hook: it kills the process there, starts it again and checks the invariant. `scenario` is called for each of
 * these histories, so what it creates stands for the outside world. Rejects with the first history that fails.
 */
export async function crashTest<Result>(
  scenario: () => Scenario<Result> | Promise<Scenario<Result>>,
  options: CrashTestOptions = {},
): Promise<{ histories: number }> {
  const {
    pairs,
    powerLoss,
    only,
    storage = memoryStorage(),
    timeoutMs = 10_000,
  } = checkFields("crashTest", options, ["pairs", "powerLoss", "only", "storage", "timeoutMs"]);
  if (typeof scenario !== "function") throw new TypeError("crashTest takes a function that returns the scenario.");
  let histories = 0;

  async function explore(crashes: Crash[], more: number): Promise<boolean> {
    const disk = new Disk(storage, `crash-test-${crypto.randomUUID()}`);
    const { points, unsynced } = await live(await scenario(), disk, crashes, timeoutMs, only !== undefined);
    histories++;
    for (let point = 1; more > 0 && point <= points; point++) {
      const hadUnsynced = await explore([...crashes, { point, power: false }], more - 1);
      // With everything synced, a loss of power is the history that just ran.
      if (powerLoss && hadUnsynced) await explore([...crashes, { point, power: true }], more - 1);
    }
    return unsynced;
  }

  await (only === undefined ? explore([], pairs ? 2 : 1) : explore(parseCrashes(only), 0));
  return { histories };
}

/** Lives one history. Says how many points its last process passed, and whether its last crash left writes unsynced. */
async function live<Result>(
  scenario: Scenario<Result>,
  disk: Disk,
  crashes: Crash[],
  timeoutMs: number,
  strict: boolean,
) {
  const trace: Trace = [];
  const clock = testClock();
  let unsynced = false;
  try {
    for (let start = 0; ; start++) {
      const crash = crashes[start];
      let points = 0;
      let done = false;
      const process = new Process((side, effect) => {
        if (done) return false;
        const dies = ++points === crash?.point;
        if (side === "before" && !dies) trace.push(effect);
        if (dies) trace.push(`${crash.power ? "POWER LOSS" : "CRASH"} ${side} ${describeEffect(effect)}`);
        return dies;
      });
      const work = async () => {
        const agent = typeof scenario.agent === "function" ? scenario.agent() : scenario.agent;
        const { harness, suspended } = await boot(process, disk, { now: clock.now, ...agent });
        const result = await scenario.run(harness, suspended, clock);
        if (process.dead) return;
        done = true;
        if ((await scenario.check(result, harness)) === false) throw new Error("check returned false.");
        await harness.close({ graceMs: 0 });
      };
      try {
        await within(timeoutMs, Promise.race([process.died, work()]), () => {
          throw new Error(`It did not finish in ${timeoutMs} ms. If it is just slow, raise timeoutMs.`);
        });
      } finally {
        process.kill();
        await process.settled();
        await disk.release();
      }
      if (done && crash && strict) throw new Error(`There is no point ${crash.point}: this process passed ${points}.`);
      if (done) return { points, unsynced };
      unsynced = disk.batches.slice(disk.synced).some((batch) => batch.length > 0);
      trace.push(crash?.power ? `restart, without ${await disk.losePower()} unsynced items` : "restart");
    }
  } catch (cause) {
    const name = crashes.map(({ point, power }) => `${power ? "power" : "crash"} ${point}`).join(", ");
    throw new CrashTestError(name || NO_CRASH, trace, cause);
  } finally {
    await disk.storage.delete(disk.id);
  }
}

function parseCrashes(only: string): Crash[] {
  if (only === NO_CRASH) return [];
  return only.split(",").map((part) => {
    const [, kind, point] = /^\s*(crash|power) (\d+)\s*$/.exec(part) ?? [];
    if (!point) throw new TypeError(`only is ${JSON.stringify(only)}. Copy it from a failure, as in "crash 7".`);
    return { point: Number(point), power: kind === "power" };
  });
}
