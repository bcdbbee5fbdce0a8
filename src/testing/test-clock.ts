import { check, checkDuration } from "../core/ports/check.js";

/** A clock that moves only when it is told to. Give it to a pool as `clock`, or its `now` to a harness. */
export interface TestClock {
  now(): number;
  advance(ms: number): void;
  /** Moves on to a time, such as an outcome's `wakeAt`. One that is absent or past changes nothing. */
  advanceTo(time: Date | number | undefined): void;
  /** Calls `listener` each time that it moves, until the returned function is called. */
  onAdvance(listener: () => void): () => void;
}

/** A clock for tests of runs that wait. It starts at `start`, by default the present. */
export function testClock(start: Date | number = Date.now()): TestClock {
  let time = timeOf(start);
  const listeners = new Set<() => void>();
  function advanceTo(later: Date | number = time): void {
    time = Math.max(time, timeOf(later));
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

function timeOf(given: Date | number): number {
  const time = given instanceof Date ? given.getTime() : given;
  check(Number.isFinite(time), "A test clock takes a Date, or a time in Unix milliseconds.");
  return time;
}
