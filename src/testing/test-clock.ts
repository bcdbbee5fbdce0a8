import { checkDuration } from "../core/ports/check.js";

/** A clock that moves only when it is told to. Give its `now` to a harness. */
export interface TestClock {
  now(): number;
  advance(ms: number): void;
  /** Moves on to a time, such as an outcome's `wakeAt`. One that is absent or past changes nothing. */
  advanceTo(time: number | undefined): void;
}

/** A clock for tests of runs that wait. It starts at `start`, by default the present. */
export function testClock(start = Date.now()): TestClock {
  let time = start;
  return {
    now: () => time,
    advance(ms) {
      checkDuration("The time to advance by", ms ?? null);
      time += ms;
    },
    advanceTo(later = time) {
      time = Math.max(time, later);
    },
  };
}
