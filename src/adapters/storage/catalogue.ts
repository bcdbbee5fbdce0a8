import { type CataloguePage, type CatalogueQuery, SessionError } from "../../core/ports/index.js";
import { MAX_SEQ } from "./log-storage.js";

/** What a catalogue holds of one session. */
export type Entry = CataloguePage["sessions"][number];

/** Where a page ended: the time that orders its sessions, and a number that tells apart those of one time. */
export type Position = [time: number, number: number];

/** How many sessions a page may hold. */
export const sizeOf = ({ limit }: CatalogueQuery) => Math.max(1, Math.min(Math.trunc(limit), MAX_SEQ));

/** `end` is there if the page is full. */
export const pageOf = (sessions: Entry[], end: Position | undefined): CataloguePage =>
  end ? { sessions, cursor: end.join("_") } : { sessions };

export function positionOf(cursor: string): Position {
  const position = cursor.split("_").map((part) => Number(part || Number.NaN));
  if (position.length === 2 && position.every(Number.isFinite)) return position as Position;
  throw new SessionError("invalid_argument", "That is not a cursor of this store. Pass the one from the last page.");
}

/** Whether a query asks for a session, on any of its pages. */
export function matches(
  { id, summary }: Entry,
  { state, prefix = "", dueBy, needsPerson, unsummarised }: CatalogueQuery,
) {
  return (
    id.startsWith(prefix) &&
    (!state || summary?.state === state) &&
    (dueBy === undefined || (summary?.dueAt ?? Number.NaN) <= dueBy) &&
    (!needsPerson || summary?.needsPerson === true) &&
    (!unsummarised || !summary)
  );
}
