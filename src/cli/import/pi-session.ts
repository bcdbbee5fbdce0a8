import type { AssistantMessage, Message, ToolCallBlock } from "../../core/ports/index.js";
import type { EntryData } from "../../core/session/entries.js";
import type { Exported } from "../../core/transfer/transfer.js";
import { READ_ONLY_TOOL_NAMES } from "../../tools/index.js";
import { dataOf, type PiData, type PiEntry } from "./pi-file.js";

type Of<Kind> = Extract<PiData, { kind: Kind }>;

/** How a branch stands after an entry of pi. */
interface Place {
  /** Our entry for it or, if it has none, for its nearest ancestor. */
  id: string | null;
  /** Whether the model sees it. */
  visible: boolean;
  /** The last reply's calls that have no result yet, with pi's ids for them, which repeat. */
  open: readonly { piId: string; call: ToolCallBlock }[];
}

/** By pi's id. */
type Places = Map<string | null | undefined, Place>;

const ROOT: Place = { id: null, visible: false, open: [] };
/** Pi leaves these replies out of its requests. */
const UNFINISHED = ["error", "pending", "deferred"];

/** A session of pi as an export of ours. What has no meaning here is kept as custom entries, which no model sees. */
export function* fromPi(entries: readonly PiEntry[]): Generator<Exported> {
  yield { type: "session", format: 1, id: "pi" };
  const places: Places = new Map();
  const unanswered = new Set<ToolCallBlock>();
  for (const entry of entries) {
    const { id, timestamp } = entry;
    const before = places.get(entry.parent?.id) ?? ROOT;
    const data = dataOf(entry);
    // A system message holds pi's directory and tools.
    if (data.kind === "system" || data.kind === "label" || data.kind === "session_info") {
      places.set(id, { ...before, visible: false });
      const target = data.kind === "label" && places.get(data.targetId)?.id;
      if (target) yield { type: "fact", kind: "label", name: target, value: data.label || null };
      if (data.kind === "session_info") yield { type: "fact", kind: "name", name: "", value: data.name || null };
      continue;
    }

    const place = { ...before, id };
    const converted = convert(entry, data, place, places, unanswered);
    const ours = (entry.edit !== null && converted) || asCustom(entry);
    places.set(id, { ...place, visible: ours.type === "message" || ours.type === "branch_summary" });
    yield { type: "entry", lane: "main", entry: { id, parentId: before.id, timestamp, ...ours } };
  }
  for (const { callId, name: toolName, args } of unanswered) {
    if ((READ_ONLY_TOOL_NAMES as readonly string[]).includes(toolName)) continue;
    yield { type: "fact", kind: "uncertain", name: callId, value: { callId, toolName, args, idempotencyKey: callId } };
  }
  yield { type: "lane", name: "main", leafId: places.get(entries.at(-1)?.id)?.id ?? null };
}

/** Our entry for one of pi's, if there is one. It brings `place.open` and `unanswered` up to date. */
function convert(
  entry: PiEntry,
  data: PiData,
  place: Place,
  places: Places,
  unanswered: Set<ToolCallBlock>,
): EntryData | undefined {
  const said = (message: Message) => ({ type: "message", message }) as const;
  switch (data.kind) {
    case "user":
      return said({ role: "user", content: data.content });
    case "bashExecution":
      return data.excludeFromContext
        ? undefined
        : said({ role: "user", content: [{ type: "text", text: bashText(data) }] });
    case "assistant": {
      if (UNFINISHED.includes(data.stopReason)) return undefined;
      const { message, calls } = replyOf(data, entry.index);
      place.open = calls;
      if (data.stopReason !== "length" && entry.edit !== null) for (const { call } of calls) unanswered.add(call);
      return said(message);
    }
    case "toolResult": {
      const { call } = place.open.find(({ piId }) => piId === data.toolCallId) ?? {};
      if (!call) return undefined;
      place.open = place.open.filter((other) => other.call !== call);
      unanswered.delete(call);
      const { content, isError } = data;
      return said({ role: "toolResult", callId: call.callId, toolName: call.name, content, isError });
    }
    case "compaction": {
      const firstKeptEntryId = firstKept(entry, data.firstKeptEntryId, places);
      return {
        type: "compaction",
        ...summaryOf(data),
        firstKeptEntryId,
        tokensBefore: data.tokensBefore,
        settings: {},
      };
    }
    case "branch_summary":
      return data.summary
        ? { type: "branch_summary", ...summaryOf(data), fromId: places.get(data.fromId)?.id ?? null }
        : undefined;
    default:
      return undefined;
  }
}

/** Pi's kept part may start at an entry that the model does not see, and ours may not. */
function firstKept(compaction: PiEntry, piId: string | null | undefined, places: Places): string | null {
  let first = null;
  for (let entry: PiEntry | undefined = compaction; entry; entry = entry.parent) {
    if (places.get(entry.id)?.visible) first = entry.id;
    if (entry.id === piId) return first;
  }
  return null;
}

/** Changes of model are among these: as settings they could name a model that Belay cannot reach. */
function asCustom({ raw }: PiEntry): EntryData {
  const { type, id: _, parentId: __, timestamp: ___, ...data } = raw;
  return { type: "custom", customType: `pi.${type}`, data };
}

/** Pi's summaries list their files themselves, so they need no notes. */
function summaryOf({ summary, details }: Of<"compaction" | "branch_summary">) {
  return { summary, notes: "", skills: [], ...details };
}

/** Signatures are left behind, so the thinking can be read and is never sent. */
function replyOf({ content, provider, model, stopReason, usage }: Of<"assistant">, entryIndex: number) {
  const stop = stopReason === "length" || stopReason === "aborted" ? stopReason : "stop";
  const message: AssistantMessage = {
    role: "assistant",
    content: [],
    stopReason: stop,
    model: { provider, id: model },
  };
  const calls = [];
  for (const [index, block] of content.entries()) {
    if (block.type === "text") message.content.push(block);
    else if (block.type === "thinking") message.content.push({ type: "thinking", text: block.thinking });
    // The calls of an aborted reply are half written, and never ran.
    else if (stop !== "aborted") {
      const call = {
        type: "toolCall",
        callId: `pi${entryIndex}c${index}`,
        name: block.name,
        args: block.arguments,
      } as const;
      message.content.push(call);
      calls.push({ piId: block.id, call });
    }
  }
  // Pi writes zeros for what it does not know, which here would mean an empty context or a free reply.
  if (usage && usage.input + usage.cacheRead + usage.cacheWrite > 0) {
    message.usage = { ...usage, cost: usage.cost?.total || null };
  }
  return { message, calls };
}

function bashText({ command, output, exitCode, cancelled, truncated }: Of<"bashExecution">): string {
  const ending = cancelled ? "I cancelled it." : exitCode ? `Its exit status was ${exitCode}.` : "";
  const parts = [
    `I ran this in the shell:\n$ ${command}`,
    output,
    truncated && "(Part of the output is missing.)",
    ending,
  ];
  return parts.filter(Boolean).join("\n");
}
