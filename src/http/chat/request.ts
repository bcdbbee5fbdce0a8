import { check } from "../../core/ports/check.js";
import type { ContentBlock } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";
import { checkName } from "../../core/values/input.js";
import type { HeldParts } from "./chunks.js";
import { toContent } from "./messages.js";

/** A person's answer to a request for approval, in the message that holds it. */
export interface Verdict {
  approvalId: string;
  approved: boolean;
  reason?: string;
}

/** All that is taken from a request of `useChat`. The history that it sends is not the conversation: the store's is. */
export interface ChatRequest {
  sessionId: string;
  verdicts: Verdict[];
  /** The last message, if it is the user's. `replaces` is for one that is to be answered anew. */
  said?: { id: string; content: ContentBlock[]; replaces?: "reply" | "message" };
  /** Otherwise, the assistant's message that the stream is to go on with. */
  continued?: { id: string; parts: HeldParts };
}

export function parseChatRequest(body: unknown): ChatRequest {
  check(isObject(body), "The body must be what useChat sends: an object with `id` and `messages`.");
  const { id: sessionId, trigger, messageId } = body;
  checkName(sessionId, "id");
  // Apps that send only the newest message name it so.
  const given = body.messages ?? [body.message];
  check(Array.isArray(given) && given.every(isMessage), "`messages` must be a list of { id, role, parts }.");
  const last = given.at(-1);
  check(last, "`messages` is empty.");
  const verdicts = given.flatMap(({ role, parts }) => (role === "assistant" ? parts.flatMap(verdictOf) : []));
  const named = given.find(({ id }) => id === messageId);
  const continued = named?.role === "assistant" ? named : last;
  if (continued.role === "assistant") return { sessionId, verdicts, continued };
  check(last.role === "user", "The last message must be the user's or the assistant's.");
  const replaces = trigger === "regenerate-message" ? "reply" : named === last ? "message" : undefined;
  return { sessionId, verdicts, said: { id: last.id, content: toContent(last.parts), replaces } };
}

function isMessage(value: unknown): value is { id: string; role: unknown; parts: HeldParts } {
  if (!isObject(value) || typeof value.id !== "string" || value.id === "") return false;
  return Array.isArray(value.parts) && value.parts.every(isObject);
}

function verdictOf({ state, approval }: Record<string, unknown>): Verdict[] {
  if (state !== "approval-responded") return [];
  const { id, approved, reason } = isObject(approval) ? approval : ({} as Record<string, unknown>);
  check(
    typeof id === "string" && typeof approved === "boolean",
    "A verdict needs an `id`, and `approved` as true or false.",
  );
  return [{ approvalId: id, approved, reason: typeof reason === "string" ? reason : undefined }];
}
