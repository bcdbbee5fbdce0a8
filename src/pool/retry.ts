import type { Outcome } from "../core/session/records.js";
import { matchWait } from "../core/state/wait.js";
import { MAX_TRIES } from "./crash-isolation.js";
import type { Tries } from "./schedule.js";

/** A lane that is held up is tried again after a quarter of the time that this has lasted, within these bounds. */
const SHORTEST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 60_000;
/** With `MAX_TRIES`, this is how long a harness function may fail before its runs do. */
const FAILURE_DELAY_MS = 5000;

/** Why a try did not get the lane as far as it could go. Only `failed` counts against the run. */
export type RetryReason =
  // There is nothing to do until some time has passed.
  | { kind: "not_yet"; delayMs?: number }
  // The tries were spent on a background result. It is kept, for the next request to set going.
  | { kind: "parked"; problem: string }
  | { kind: "missing" | "failed"; problem: string };

/** Why, if at all, a run that is suspended needs another try. `isStuck` is whether resuming it left it as due as it was. */
export function retryReasonOf({ reason }: Outcome, isStuck: boolean, deferredPollMs: number): RetryReason | undefined {
  if (reason === undefined) return undefined;
  const timed = (): RetryReason | undefined => (isStuck ? { kind: "not_yet" } : undefined);
  return matchWait<RetryReason | undefined>(
    { reason },
    {
      approval: timed,
      signal: timed,
      budget: timed,
      timer: timed,
      outage: timed,
      deferred: () => ({ kind: "not_yet", delayMs: deferredPollMs }),
      manual: () => ({ kind: "failed", problem: "A pool's harness cannot be in manual drive." }),
    },
  );
}

/**
 * How a lane's tries stand after one that fell short, and what to report. `count` includes that try, and `upTo` is the
 * newest request that it saw. `before` is the delay that came before it.
 */
export function scheduleRetry(
  retryReason: RetryReason,
  { now, count, upTo, before }: { now: number; count: number; upTo: number; before: Tries["delay"] },
): { tries: Omit<Tries, "lane">; report?: string } {
  const since = before?.since ?? now;
  const delay = (ms: number) => ({ since, until: Math.round(now + ms), upTo: Math.max(upTo, before?.upTo ?? 0) });
  const backOffMs = Math.min(Math.max((now - since) / 4, SHORTEST_DELAY_MS), LONGEST_DELAY_MS);
  switch (retryReason.kind) {
    case "not_yet":
      return { tries: { count: 0, delay: delay(retryReason.delayMs ?? backOffMs) } };
    case "parked":
      return { tries: { count: 0, isParked: true }, report: retryReason.problem };
    case "missing": {
      const report = `A run stays open for a worker that can go on with it. ${retryReason.problem}`;
      return { tries: { count: count - 1, delay: delay(backOffMs) }, report };
    }
    case "failed": {
      const { problem } = retryReason;
      const delayMs = count === MAX_TRIES ? 0 : Math.max(FAILURE_DELAY_MS, backOffMs);
      const report = `Try ${Math.min(count, MAX_TRIES)} of ${MAX_TRIES} failed. ${problem}`;
      return { tries: { count, problem, delay: delay(delayMs) }, report };
    }
  }
}

/** The error of a run that has had all its tries. */
export function exhaustedError(tries: Tries | undefined) {
  const message = tries?.problem
    ? `The workers gave up after ${MAX_TRIES} tries. ${tries.problem}`
    : `The workers gave up on this run after ${MAX_TRIES} of them died on it. Look for a tool, a hook or a harness function that crashes, hangs or runs out of memory.`;
  return { name: "AgentHarnessError", code: "attempts_exhausted", message };
}
