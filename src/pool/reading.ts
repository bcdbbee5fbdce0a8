import { SessionError, type Storage } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import type { LaneStatus } from "../core/state/status.js";
import type { Mailbox } from "./backend.js";
import { onRefusal } from "./deliver.js";
import type { Request } from "./request.js";
import { RequestQueue } from "./request-queue.js";

// Looking at a session without taking it.

/** Undefined if there is no such session. */
export async function readSession<T>(storage: Storage, id: string, look: (session: Session) => Promise<T>) {
  try {
    const session = await Session.open(storage, id, { readOnly: true });
    return await look(session).finally(() => session.close());
  } catch (error) {
    if (error instanceof SessionError && error.code === "session_not_found") return undefined;
    throw error;
  }
}

/** Where a lane stands. Undefined if it does not exist yet. */
export function laneStatus(session: Session, lane: string): Promise<LaneStatus | undefined> {
  return session.status(lane).catch(onRefusal(["lane_not_found"], () => undefined));
}

/**
 * The requests that have yet to have their effect, oldest first. A request passes from the mailbox to the queue and
 * on to its lane, so whoever reads in that order cannot miss it.
 */
export async function waitingRequests(session: Session, mailbox: Mailbox | undefined): Promise<Request[]> {
  const letters = (await mailbox?.read(session.id)) ?? [];
  const queue = await RequestQueue.of(session);
  const requests: Request[] = [...queue.lanes.values()].flatMap((lane) =>
    [...lane.requests].map(({ request }) => request),
  );
  for (const { request } of letters) if (!(await queue.knows(request).catch(() => true))) requests.push(request);
  return requests;
}
