import { SessionError, type Storage } from "../core/ports/index.js";
import type { Wait } from "../core/session/records.js";
import { internalsOf, Session } from "../core/session.js";
import { recoverLane } from "../core/state/checkpoint.js";
import type { LaneState } from "../core/state/state.js";
import { matchSignals } from "../core/state/wait.js";
import type { Mailbox } from "./backend.js";
import { onRefusal } from "./deliver.js";
import type { Request } from "./request.js";
import { RequestQueue } from "./request-queue.js";

// Looking at a session without taking it.

/** Undefined if there is no such session. */
export async function readSession<T>(storage: Storage, id: string, look: (session: Session) => Promise<T>) {
  for (let isFirst = true; ; isFirst = false) {
    try {
      const session = await Session.open(storage, id, { readOnly: true });
      return await look(session).finally(() => session.close());
    } catch (error) {
      const code = error instanceof SessionError && error.code;
      if (code === "session_not_found") return undefined;
      // A session that is deleted while it is read looks damaged, until it is opened again.
      if (!isFirst || (code !== "session_corrupt" && code !== "entry_not_found")) throw error;
    }
  }
}

/** A lane as it is stored. Undefined if it does not exist yet. */
export function laneState(session: Session, lane: string): Promise<LaneState | undefined> {
  return recoverLane(internalsOf(session).log, lane);
}

/** The waits of a lane that are for a signal, and that neither a signal nor their deadline has ended. */
export function openWaits(state: LaneState, now: number): Wait[] {
  const matched = matchSignals(state);
  return state.waits.filter(
    ({ callId, name, wakeAt = Infinity }) => name !== undefined && !matched.has(callId) && now < wakeAt,
  );
}

/**
 * The requests that have yet to have their effect, oldest first. A request passes from the mailbox to the queue and
 * on to its lane, so whoever reads in that order cannot miss it.
 */
export async function waitingRequests(session: Session, mailbox: Mailbox | undefined): Promise<Request[]> {
  const rows = (await mailbox?.read(session.id)) ?? [];
  const queue = await RequestQueue.of(session);
  // The log keeps a prompt without its text, which stays in the mailbox.
  const whole = new Map(rows.map(({ id, request }) => [id, request]));
  const requests = queue.requests.map((request) => whole.get(queue.find(request)?.mailboxId ?? "") ?? request);
  const willBeRefused = onRefusal(["id_conflict"], () => true);
  for (const { request } of rows) if (!(await queue.knows(request).catch(willBeRefused))) requests.push(request);
  return requests;
}
