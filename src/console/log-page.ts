import type { Entry } from "../core/session/entries.js";
import type { Progress, UncertainCall } from "../core/session/facts.js";
import type { LaneRecord } from "../core/session/records.js";
import type { LaneStatus } from "../core/state/status.js";
import type { QueuedPrompt } from "../pool/queued-prompts.js";

// What the console is given, by a server or in a file.

/** An entry, with the lane that wrote it. */
export type LaneEntry = Entry & { lane: string };

/** A change to one of the facts that the console shows. Null removes it. */
export type LogFact = { type: "fact"; seq: number; timestamp: number; name: string } & (
  | { kind: "name" | "label"; value: string | null }
  | { kind: "uncertain"; value: UncertainCall | null }
  | { kind: "step"; value: Progress | null }
);

export type LogItem = LaneEntry | LaneRecord | LogFact;

/** A stretch of a session's log. */
export interface LogPage {
  /** When the log began, which tells a session from a deleted one of the same id. */
  createdAt: number;
  /** Whether a pool looks after the session, and so goes on with a run that was cut off. */
  isPooled: boolean;
  items: LogItem[];
  /** The lanes that this stretch touches, as they stand now. */
  lanes: LaneStatus[];
  /** Where the next page starts. */
  after: number;
  /** The log's length when this page was read. */
  end: number;
  /** On the last page. */
  queued?: QueuedPrompt[];
}

/** How a page is set up. */
export interface ConsoleSettings {
  /** A line above every view, such as the name of an environment. */
  notice?: string;
  /** Prompts that an empty conversation offers. */
  suggestions?: string[];
}

/** The first JSON block of a page. In a file, the pages of that session's log follow it. */
export interface PageSetup extends ConsoleSettings {
  file?: { sessionId: string; madeAt: number };
}
