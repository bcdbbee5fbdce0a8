import type { Usage } from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";

// What the command hands to the page.

/** How something stands, which the page shows as a colour and a sign. */
export type Tone = "good" | "warn" | "bad" | "open";

/** What a reader looks for first. */
export type Mark = "retry" | "crash" | "uncertain";

/** One line of the timeline. A `gap` is time in which no process worked on the run. */
export interface Activity {
  seq: number;
  lane: string;
  kind: "run" | "step" | "tool" | "gap" | "note";
  title: string;
  detail?: string;
  tone: Tone;
  mark?: Mark;
  start: number;
  /** Absent if the end was not seen. */
  end?: number;
  /** Where it is in the transcript. */
  entryId?: string;
  usage?: Usage;
  /** Whether a step gave a reply, whose entry holds the same usage. */
  replied?: boolean;
}

/** Where a lane stands, and what resuming it would do. */
export interface Outlook {
  state: string;
  tone: Tone;
  steps: string[];
}

/** A lane. `parent` is there for a subagent's. */
export interface LaneReport {
  name: string;
  parent?: string;
  leafId: string | null;
  outlook: Outlook;
}

/** An entry, with the lane that wrote it. */
export type ShownEntry = Entry & { lane: string; label?: string };

/** One piece of a report. Each is a block of its own in the file, so that no string grows with the session. */
export type Piece =
  | { type: "session"; id: string; name?: string; madeAt: number }
  | { type: "lane"; lane: LaneReport }
  | { type: "entries"; entries: ShownEntry[] }
  | { type: "activities"; activities: Activity[] };
