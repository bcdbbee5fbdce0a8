import { check } from "./input.js";
import { clone, isObject, toJson } from "./json.js";
import { type JsonObject, type ModelReply, messageOf, type Usage } from "./ports/index.js";

/** A reply in short, for tests and for manual drive. */
export type ReplyInput = string | { text?: string; toolCalls?: { name: string; args?: JsonObject }[] } | ModelReply;

const STOP_REASONS: unknown[] = ["stop", "length", "refusal", "pause"];

function toCall({ args = {}, ...call }: Record<string, unknown>): ModelReply["content"][number] {
  const block = { ...clone(call), type: "toolCall", name: String(call.name ?? "") } as const;
  try {
    check(isObject(args), "They must be a JSON object.");
    return { ...block, args: toJson(args) as JsonObject };
  } catch (problem) {
    return { ...block, args: {}, argsError: messageOf(problem) };
  }
}

/** The content of a reply from outside, as blocks of our own. */
export function toReplyContent(content: unknown): ModelReply["content"] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  check(Array.isArray(content) && content.every(isObject), "A reply's content must be a string or a list of blocks.");
  return content.map((block) => {
    if (block.type === "toolCall") return toCall(block);
    const known = (block.type === "text" || block.type === "thinking") && typeof block.text === "string";
    check(known, "A reply's blocks must be text, thinking or toolCall.");
    return clone(block) as never;
  });
}

/** Usage from outside, with every count a number. */
export function toUsage(usage: Partial<Usage> | undefined): Usage | undefined {
  const count = (value: unknown) => (Number.isFinite(value) ? Math.max(0, value as number) : 0);
  if (!usage) return undefined;
  return {
    input: count(usage.input),
    output: count(usage.output),
    cacheRead: count(usage.cacheRead),
    cacheWrite: count(usage.cacheWrite),
    cost: Number.isFinite(usage.cost) ? count(usage.cost) : null,
  };
}

/** A reply from outside, whole or in short, as a reply of our own. */
export function toReply(input: ReplyInput): ModelReply {
  if (typeof input === "string") return toReply({ text: input });
  check(isObject(input), "A reply must be a string, { text, toolCalls } or { content, stopReason }.");
  const {
    text,
    toolCalls = [],
    content,
    stopReason = "stop",
    usage,
  } = input as Exclude<ReplyInput, string> & ModelReply & { text?: string; toolCalls?: JsonObject[] };
  check(STOP_REASONS.includes(stopReason), `A reply's stopReason must be one of ${STOP_REASONS.join(", ")}.`);
  return {
    content:
      content === undefined ? [...toReplyContent(text || []), ...toolCalls.map(toCall)] : toReplyContent(content),
    stopReason,
    usage: toUsage(usage),
  };
}
