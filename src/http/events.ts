import type { PoolEvent } from "../pool/watch.js";
import type { Call } from "./call.js";
import { EventStream, frame } from "./event-stream.js";
import { servedEvent } from "./without-context.js";

/** How many characters of events may wait for a reader, besides the newest. */
const MAX_BACKLOG = 2 ** 18;

/** A session's snapshot, and then its events. A reader that falls behind misses some, and gets a new snapshot. */
export async function sessionEvents(
  { pool, connection, request, sessionId }: Call,
  messages: boolean,
): Promise<Response> {
  const stream = new EventStream(request);
  let unsubscribe: (() => void) | undefined;
  let snapshot = "";
  let backlog = "";

  function leave(): void {
    unsubscribe?.();
    unsubscribe = undefined;
    snapshot = backlog = "";
  }

  function hear(event: PoolEvent): void {
    if (backlog.length > MAX_BACKLOG) leave();
    else backlog += frame(servedEvent(event));
    if (event.type === "message_update" && backlog.length < MAX_BACKLOG / 8) stream.announceSoon();
    else stream.announce();
  }

  async function join(): Promise<void> {
    const joined = await pool.watch(sessionId, hear, { messages });
    unsubscribe = joined.unsubscribe;
    snapshot = frame(servedEvent({ type: "snapshot", snapshot: joined.snapshot }));
    if (stream.signal.aborted) leave();
  }

  await join();
  stream.onEnd(leave);
  // A browser connects again after any end, so this one need not be an error.
  stream.onEnd(connection.onClose(stream.finish));
  let greeting = "retry: 1000\n\n";
  return stream.respond(async () => {
    if (!unsubscribe && !connection.isClosed) await join();
    const text = greeting + snapshot + backlog;
    greeting = snapshot = backlog = "";
    return text;
  });
}
