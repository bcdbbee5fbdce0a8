import { internalsOf, type Session } from "../core/session.js";

/** The time by which a pool's runs wait. `testClock` gives one. */
export interface Clock {
  /** In Unix milliseconds. */
  now(): number;
  /** Calls `listener` each time that the clock jumps, until the returned function is called. */
  onAdvance(listener: () => void): () => void;
}

export const REAL_CLOCK: Clock = { now: () => Date.now(), onAdvance: () => () => {} };

/** Has a session, and so its queue and its harness, tell the time by a pool's clock. */
export function withClock(session: Session, clock: Clock): Session {
  internalsOf(session).now = () => clock.now();
  return session;
}

export const nowOf = (session: Session) => internalsOf(session).now();
