import { check } from "../ports/check.js";
import { type JsonObject, type ModelReply, messageOf, type ToolCallBlock, textOf, type Usage } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { clone, toJson } from "./json.js";

type ShortReply = { text?: string; toolCalls?: { name: string; args?: JsonObject }[] };

/** A reply, whole or in short, as tests and manual drive give it. */
export type ReplyInput = string | ShortReply | ModelReply;

const STOP_REASONS: unknown[] = ["stop", "length", "refusal", "pause"];

function toCall(call: Record<string, unknown>): ModelReply["content"][number] {
  const { args = {}, providerCallId, argsError, providerData } = call as Partial<ToolCallBlock>;
  const block: Omit<ToolCallBlock, "callId"> & { callId?: unknown } = {
    type: "toolCall",
    name: String(call.name ?? ""),
    args: {},
  };
  if (call.callId !== undefined) block.callId = call.callId;
  if (providerCallId) block.providerCallId = String(providerCallId);
  if (providerData) block.providerData = clone(providerData);
  if (argsError) block.argsError = String(argsError);
  try {
    check(isObject(args), "They must be a JSON object.");
    block.args = toJson(args) as JsonObject;
  } catch (problem) {
    block.argsError = messageOf(problem);
  }
  return block;
}

/** The content of a reply from outside, as blocks of our own. */
export function toReplyContent(content: unknown): ModelReply["content"] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  check(Array.isArray(content) && content.every(isObject), "A reply's content must be a string or a list of blocks.");
  return content.map((block) => {
    if (block.type === "toolCall") return toCall(block);
    const known = ["text", "thinking", "providerTool"].includes(block.type as string) && typeof block.text === "string";
    check(known, "A reply's blocks must be text, thinking, toolCall or providerTool.");
    return clone(block) as never;
  });
}

/** The text of a reply, without its remarks on the work if it has anything else. */
export function answerOf(content: ModelReply["content"]): string {
  return textOf(content.filter((block) => block.type === "text" && block.phase !== "commentary")) || textOf(content);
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
    explanation,
    model,
  } = input as Partial<ModelReply> & ShortReply;
  check(STOP_REASONS.includes(stopReason), "A reply's stopReason must be stop, length, refusal or pause.");
  return {
    content:
      content === undefined ? [...toReplyContent(text || []), ...toolCalls.map(toCall)] : toReplyContent(content),
    stopReason,
    usage: toUsage(usage),
    ...(explanation && { explanation: String(explanation) }),
    ...(model && { model: { provider: String(model.provider), id: String(model.id) } }),
  };
}
