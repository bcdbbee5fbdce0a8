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
  // The event that follows a place.
  | ({ type: "event"; event: HarnessEvent } & Place);

export const CHANGED: Notice = { type: "changed" };

export const isForWatchers = ({ type }: Notice) => type === "heads" || type === "event";

/** Carries notices within this process. A backend whose pool spans processes extends it. */
export class Notices {
  /** Set by this process's worker: if it holds the session, it publishes how that stands, and then its events. */
  show: ((session: string) => void) | undefined;
  readonly #listeners = new Map<string, Set<{ hear(notice: Notice): void; watch: boolean }>>();

  /** The sessions that are listened to in this process. */
  get sessions(): string[] {
    return [...this.#listeners.keys()];
  }

  /** Whether anyone watches a session. For those in other processes, it is right once the mailbox has been read. */
  isWatched(session: string): boolean {
    return [...(this.#listeners.get(session) ?? [])].some(({ watch }) => watch);
  }

  /** Sends a notice to the session's listeners, in order. If one may be lost, they later get `CHANGED`. */
  publish(session: string, notice: Notice): void {
    for (const { hear, watch } of this.#listeners.get(session) ?? []) if (watch || !isForWatchers(notice)) hear(notice);
  }

  /** Hears every later notice, until the returned function is called. Only those who `watch` get heads and events. */
  listen(session: string, hear: (notice: Notice) => void, watch = false): () => void {
    const listener = { hear, watch };
    const all = this.#listeners.get(session) ?? new Set();
    this.#listeners.set(session, all.add(listener));
    if (watch) this.askToShow(session);
    return () => void (all.delete(listener) && all.size === 0 && this.#listeners.delete(session));
  }

  askToShow(session: string): void {
    this.show?.(session);
  }
}
