import { textOf } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import type { Mailbox } from "./backend.js";
import { waitingRequests } from "./reading.js";

/** A prompt that a pool has accepted and not yet finished with. */
export interface QueuedPrompt {
  lane: string;
  runId: string;
  /** On PostgreSQL the mailbox holds it, so without that it is empty. */
  text: string;
  /** When it is to start. */
  at?: number;
}

/** A session's queued prompts, oldest first. One whose abort is on its way is left out. */
export async function queuedPrompts(session: Session, mailbox?: Mailbox): Promise<QueuedPrompt[]> {
  const requests = await waitingRequests(session, mailbox);
  const aborted = new Set(requests.flatMap(({ kind, lane, runId }) => (kind === "abort" ? `${lane} ${runId}` : [])));
  return requests.flatMap((request) => {
    if (request.kind !== "prompt" || aborted.has(`${request.lane} ${request.runId}`)) return [];
    const { lane, runId, messages, at } = request;
    return { lane, runId, at, text: messages.map(({ content }) => textOf(content)).join("\n") };
  });
}
