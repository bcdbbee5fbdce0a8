import { ASK_USER } from "../../agent/ask-user.js";
import { check } from "../../core/ports/check.js";
import type { ContentBlock } from "../../core/ports/index.js";
import { internalsOf, type Session } from "../../core/session.js";
import { MAIN } from "../../core/state/checkpoint.js";
import { digest } from "../../core/values/json.js";
import { waitingRequests } from "../../pool/reading.js";
import type { Request } from "../../pool/request.js";
import { Wakeup } from "../../pool/wakeup.js";
import { type Call, isOn, wholeNumber } from "../call.js";
import { jsonResponse, PRIVATE } from "../errors.js";
import { type Reply, toUiMessage, toUserParts, type UserTurn } from "./messages.js";
import { ChatReader, lastSeq } from "./reader.js";
import { messageIdOf } from "./transcript.js";

/** How long `?wait` holds a request. Proxies allow 30 seconds or more. */
const WAIT_MS = 25_000;
const NO_SESSION = '"none"';

/** A session as `useChat`'s messages. With `?wait`, it first waits for them to differ from `If-None-Match`. */
export async function history(call: Call): Promise<Response> {
  const query = call.query(["limit", "wait"]);
  await call.authorize({ action: "read", lane: MAIN });
  const limit = wholeNumber("limit", query.limit);
  check(limit !== 0, "limit must be 1 or more.");
  // A proxy that compresses marks the tag as weak.
  const known = call.request.headers.get("if-none-match")?.replace(/^W\//, "");
  const respond = async () => {
    const { etag = NO_SESSION, messages = [] } =
      (await call.readIfAny((session) => read(call, session, known, limit))) ?? {};
    return etag === known ? undefined : jsonResponse(messages, 200, { etag });
  };
  const response = await (known !== undefined && isOn(query.wait) ? afterChange(call, respond) : respond());
  return response ?? new Response(null, { status: 304, headers: { ...PRIVATE, etag: known as string } });
}

async function read(call: Call, session: Session, known: string | undefined, limit: number | undefined) {
  const { log } = internalsOf(session);
  // Read before the messages, so that these are never older than their tag.
  const seq = await lastSeq(log);
  const queued = (await waitingRequests(session, call.connection.backend.mailbox)).flatMap(inputOf);
  const etag = `"${digest([seq, log.header?.timestamp ?? 0, queued.map(({ id }) => id)])}"`;
  if (etag === known) return { etag };
  const { transcript } = await new ChatReader(limit).read(session);
  const toCome = queued
    .filter(({ id }) => transcript.indexOf(id) < 0)
    .map(({ id, content }) => ({ id, role: "user", metadata: { status: "queued" }, parts: toUserParts(content) }));
  return { etag, messages: [...transcript.turns.filter(isWorthShowing).map(toUiMessage), ...toCome] };
}

const isWorthShowing = (turn: UserTurn | Reply) =>
  turn.role === "user" || turn.steps.length > 0 || turn.run.status !== "completed";

/** What the user says in a request that has yet to reach the conversation. */
function inputOf(request: Request): { id: string; content: ContentBlock[] }[] {
  if (request.lane !== MAIN) return [];
  if (request.kind === "prompt" && request.at === undefined) {
    return [{ id: messageIdOf(request.runId), content: request.messages.flatMap(({ content }) => content) }];
  }
  if (request.kind !== "signal" || request.name !== ASK_USER || typeof request.value !== "string") return [];
  return [{ id: request.id, content: [{ type: "text", text: request.value }] }];
}

/** Tries `respond` now, and whenever the session has changed. Undefined if it has given nothing in time. */
async function afterChange(call: Call, respond: () => Promise<Response | undefined>) {
  const { signal } = call.request;
  const change = new Wakeup();
  const wake = () => change.signal();
  const watch = await call.pool.watch(call.sessionId, ({ type }) => type !== "message_update" && wake(), {
    messages: false,
  });
  const forget = call.connection.onClose(wake);
  signal.addEventListener("abort", wake);
  try {
    for (const deadline = performance.now() + WAIT_MS; ; await change.wait(deadline - performance.now())) {
      const response = signal.aborted ? undefined : await respond();
      if (response || signal.aborted || performance.now() >= deadline) return response;
    }
  } finally {
    signal.removeEventListener("abort", wake);
    forget();
    watch.unsubscribe();
  }
}
