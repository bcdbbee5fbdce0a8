import type { Json, Message, ModelRef, ThinkingLevel } from "../ports/index.js";

/** What the setting entries on a branch add up to. Whatever is absent is the harness's default. */
export interface Settings {
  model?: ModelRef;
  thinkingLevel?: ThinkingLevel;
  /** Null: every tool. */
  activeTools?: string[] | null;
}

/** What stands in for the messages that were summarised. The model sees `summary`, then `notes`. */
export interface Summary {
  summary: string;
  /** As much of the lists below, and of the skills' instructions, as there was room for. */
  notes: string;
  readFiles: string[];
  modifiedFiles: string[];
  skills: string[];
}

/** What an entry says. */
export type EntryData =
  | { type: "message"; message: Message }
  | { type: "model_change"; model: ModelRef }
  | { type: "thinking_level_change"; thinkingLevel: ThinkingLevel }
  | { type: "active_tools_change"; activeTools: string[] | null }
  // It repeats the settings, so that nothing before the first kept entry is ever read.
  | ({ type: "compaction"; firstKeptEntryId: string | null; tokensBefore: number; settings: Settings } & Summary)
  | ({ type: "branch_summary"; fromId: string | null } & Summary)
  | { type: "custom"; customType: string; data: Json };

/** A node of the session's tree. Entries are never changed or removed. */
export type Entry = EntryData & { id: string; parentId: string | null; seq: number; timestamp: number };

/** The entries of one type. */
export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;
