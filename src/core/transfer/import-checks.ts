import { check } from "../ports/check.js";
import { type Message, THINKING_LEVELS } from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import type { Entry, Settings, Summary } from "../session/entries.js";
import type { Claim, Fact, Progress, UncertainCall } from "../session/facts.js";
import { checkName, toBlocks } from "../values/input.js";
import { toJson } from "../values/json.js";
import { toReplyContent, toUsage } from "../values/reply.js";

// A bad entry that got in would be sent with every later request, so an import takes only what the harness could use.

const isText = (value: unknown) => typeof value === "string";
const isTextList = (value: unknown) => Array.isArray(value) && value.every(isText);

function validSettings({ model, thinkingLevel, activeTools }: Settings): boolean {
  return (
    (model === undefined || (isText(model?.provider) && isText(model.id))) &&
    (thinkingLevel === undefined || THINKING_LEVELS.includes(thinkingLevel)) &&
    isTextList(activeTools ?? [])
  );
}

function validSummary({ summary, notes, readFiles, modifiedFiles, skills }: Summary): boolean {
  return isText(summary) && isText(notes) && [readFiles, modifiedFiles, skills].every(isTextList);
}

function validMessage(message: Message): boolean {
  if (!isObject(message) || !Array.isArray(message.content)) return false;
  if (message.role !== "assistant") {
    message.content = toBlocks(message.content);
    return (
      message.role === "user" || (message.role === "toolResult" && isText(message.callId) && isText(message.toolName))
    );
  }
  message.content = toReplyContent(message.content) as typeof message.content;
  message.usage = toUsage(message.usage);
  return validSettings(message) && message.content.every((block) => block.type !== "toolCall" || isText(block.callId));
}

function validData(entry: Entry): boolean {
  switch (entry.type) {
    case "message":
      return validMessage(entry.message);
    case "model_change":
    case "thinking_level_change":
    case "active_tools_change":
      return validSettings(entry) && ("model" in entry || "thinkingLevel" in entry || "activeTools" in entry);
    case "compaction":
      return validSummary(entry) && isObject(entry.settings) && validSettings(entry.settings);
    case "branch_summary":
      return validSummary(entry);
    case "custom":
      return isText(entry.customType);
  }
}

export function checkEntry(given: unknown): Omit<Entry, "seq"> {
  check(isObject(given), "An entry must be an object.");
  // A few levels are the entry's own, above what a user may nest.
  const entry = toJson(given, -8) as unknown as Entry;
  checkName(entry.id, "An entry's id");
  check(Number.isFinite(entry.timestamp) && validData(entry), `Entry ${entry.id} lacks a field, or has a wrong one.`);
  const { seq: _, ...stored } = entry;
  return stored;
}

export function checkFact({ kind, name, value }: Fact): Fact {
  const call = value as Claim & UncertainCall;
  const isCall = () => isTextList([call.callId, call.toolName, call.idempotencyKey]) && isObject(call.args);
  const isValid = () => {
    if (kind === "name" || kind === "label") return value === null || isText(value);
    if (kind === "step") return value === null || ["started", "done", "failed"].includes((value as Progress).status);
    return kind === "once" || kind === "uncertain" ? value === null || isCall() : kind === "app";
  };
  check(isText(name) && value !== undefined && isValid(), "A fact has a wrong kind, name or value.");
  for (const content of [call?.content, call?.settled?.content]) if (kind !== "app" && content) toBlocks(content);
  // In a copy, no call is open.
  return { kind, name, value: toJson(kind === "once" && call ? { ...call, lane: undefined } : value, -8) };
}
