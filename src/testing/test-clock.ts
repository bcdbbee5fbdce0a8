import { checkDuration } from "../core/ports/check.js";

/** A clock that moves only when it is told to. Give it to a pool as `clock`, or its `now` to a harness. */
export interface TestClock {
  now(): number;
  advance(ms: number): void;
  /** Moves on to a time, such as an outcome's `wakeAt`. One that is absent or past changes nothing. */
  advanceTo(time: number | undefined): void;
  /** Calls `listener` each time that it moves, until the returned function is called. */
  onAdvance(listener: () => void): () => void;
}

/** A clock for tests of runs that wait. It starts at `start`, by default the present. */
export function testClock(start = Date.now()): TestClock {
  let time = start;
  const listeners = new Set<() => void>();
  function advanceTo(later = time): void {
    time = Math.max(time, later);
    for (const listener of listeners) listener();
  }
  return {
    now: () => time,
    advance(ms) {
      checkDuration("The time to advance by", ms ?? null);
      advanceTo(time + ms);
    },
    advanceTo,
    onAdvance(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}
