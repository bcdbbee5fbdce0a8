import type { HarnessEvent } from "../core/session/events.js";
import type { Outcome } from "../core/session/records.js";
import type { LaneHead } from "./heads.js";

/** A place in the events of one hold on a session: `position` of them have been published. */
export interface Place {
  hold: string;
  position: number;
}

/** What the holder of a session tells those who wait or watch. Plain JSON of any size; a backend reads only `type`. */
export type Notice =
  // Something may have changed unannounced, so the log must be read.
  | { type: "changed" }
  // A run has ended or is suspended. `digest` is that of its prompt, where the holder knows it.
  | { type: "outcome"; lane: string; outcome: Outcome; digest?: string }
  // How the lanes stand at a place.
  | ({ type: "heads"; lanes: LaneHead[] } & Place)
  // The events that follow a place.
  | ({ type: "events"; events: HarnessEvent[] } & Place);
