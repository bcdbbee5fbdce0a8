import { childLane } from "../core/session/keys.js";
import { internalsOf, type Session } from "../core/session.js";
import { recoverLane } from "../core/state/checkpoint.js";
import { Journal } from "../core/state/journal.js";

/**
 * Tells the open operation of a lane, and those of its subagents, that their last writer only lost its lock. It writes
 * to the lanes directly, so it does nothing once a harness may have them in memory.
 */
export async function recordLostLock(session: Session, lane: string): Promise<void> {
  const { log, events } = internalsOf(session);
  const state = await recoverLane(log, lane);
  if (internalsOf(session).attached || !state?.operation || state.operation.suspension) return;
  new Journal(log, events, lane, state).record({ type: "lock_lost" });
  for (const { callId } of state.operation.calls) await recordLostLock(session, childLane(lane, callId));
}
