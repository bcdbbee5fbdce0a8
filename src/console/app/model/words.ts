import { type ContentBlock, type Json, textOf } from "../../../core/ports/index.js";
import type { Entry } from "../../../core/session/entries.js";
import type { Call } from "./calls.js";

// Entries and calls as the plain text that a reader sees, for search and for summaries of a line.

/** A tool's text as data, if it is a JSON object or list. One with a long number stays text, which cannot round it. */
export function dataOf(text: string): Json | undefined {
  if (!/^[[{]/.test(text) || /(?<![\w".])\d{16}/.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A value without JSON's quotes and escapes. */
export function plain(value: Json | undefined): string {
  if (typeof value !== "object" || value === null) return value === undefined ? "" : String(value);
  if (Array.isArray(value)) return value.map(plain).join(", ");
  return Object.entries(value)
    .map(([name, inner]) => `${name}: ${plain(inner)}`)
    .join(" · ");
}

/** The start of a text, on one line. */
export const brief = (text: string) => text.slice(0, 200).replace(/\s+/g, " ").toWellFormed();

/** What an entry says, apart from its calls. */
export function entryWords(entry: Entry): string {
  switch (entry.type) {
    case "message":
      return entry.message.content.map((block) => ("text" in block ? block.text : nameOf(block))).join(" ");
    case "compaction":
    case "branch_summary":
      return `${entry.summary}\n\n${entry.notes}`.trim();
    case "model_change":
      return `${entry.model.provider}/${entry.model.id}`;
    case "thinking_level_change":
      return entry.thinkingLevel;
    case "active_tools_change":
      return entry.activeTools ? entry.activeTools.join(", ") || "none" : "all";
    case "custom":
      return `${entry.customType} ${plain(entry.data)}`;
  }
}

export function callWords({ callId, toolName, args, finalArgs, result }: Call): string {
  const text = textOf(result?.content ?? []);
  return [callId, toolName, plain(args), plain(finalArgs), plain(dataOf(text) ?? text)].join("\n");
}

const nameOf = (block: ContentBlock | { type: "toolCall" }) => (block.type === "file" && block.name) || "";
