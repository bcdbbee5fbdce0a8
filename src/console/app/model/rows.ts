import type { EntryOf } from "../../../core/session/entries.js";
import type { LaneEntry } from "../../log-page.js";
import type { Call } from "./calls.js";
import type { Place } from "./place.js";
import type { SessionModel } from "./session-model.js";
import type { Activity } from "./timeline.js";

/** One row of the conversation. An entry's or a call's `key` is its id. */
export type Row = { key: string; isReplaced?: boolean } & (
  | { type: "day"; timestamp: number }
  | { type: "entry"; entry: LaneEntry }
  // `replaced` is what the summary stands in for.
  | {
      type: "compaction";
      entry: EntryOf<"compaction">;
      replaced: { count: number; first?: LaneEntry; last?: LaneEntry };
    }
  | { type: "call"; call: Call }
  | { type: "incident"; activity: Activity }
  | { type: "tail" }
);

/** A branch as rows. A call's row holds its result, and the last row holds what is under way. */
export function rowsOf(model: SessionModel, { lane, branch }: Place): Row[] {
  const mishaps = lane.timeline.activities.filter(({ mark }) => mark === "crash" || mark === "failure");
  const incidents = Map.groupBy(mishaps, ({ at }) => at);
  const kept = firstKeptIndexes(branch);
  const replacedBefore = [...kept.values()].at(-1) ?? 0;
  const rows: Row[] = [];
  const day = { start: 0, end: 0 };
  for (const [index, entry] of branch.entries()) {
    const { id: key, timestamp } = entry;
    const isReplaced = index < replacedBefore;
    if (timestamp < day.start || timestamp >= day.end) {
      day.start = new Date(timestamp).setHours(0, 0, 0, 0);
      day.end = new Date(timestamp).setHours(24, 0, 0, 0);
      rows.push({ type: "day", key: `day ${key}`, timestamp });
    }
    if (entry.type === "compaction") {
      const count = kept.get(key) ?? 0;
      const replaced = { count, first: branch[0], last: branch[count - 1] };
      rows.push({ type: "compaction", key, entry, replaced, isReplaced });
    } else if (hasOwnRow(model, entry)) rows.push({ type: "entry", key, entry, isReplaced });
    for (const call of callsIn(model, entry)) rows.push({ type: "call", key: call.callId, call, isReplaced });
    for (const activity of incidents.get(key) ?? []) rows.push({ type: "incident", key: `${activity.seq} `, activity });
  }
  rows.push({ type: "tail", key: "tail " });
  return rows;
}

/** Whether an entry is more than the result of a call. */
export function hasOwnRow(model: SessionModel, entry: LaneEntry): boolean {
  return entry.type !== "message" || entry.message.role !== "toolResult" || !model.calls.byId.has(entry.message.callId);
}

export function callsIn(model: SessionModel, entry: LaneEntry): Call[] {
  if (entry.type !== "message") return [];
  return entry.message.content.flatMap(
    (block) => (block.type === "toolCall" && model.calls.byId.get(block.callId)) || [],
  );
}

/** The key of the row that shows an entry or a call. */
export function rowKeyOf(model: SessionModel, id: string): string {
  const entry = model.entries.get(id);
  return entry?.type === "message" && entry.message.role === "toolResult" ? entry.message.callId : id;
}

/** For each compaction, where in the branch the entries that it kept begin. */
function firstKeptIndexes(branch: LaneEntry[]): Map<string, number> {
  const kept = new Map<string, number>();
  for (const [index, entry] of branch.entries()) {
    if (entry.type !== "compaction") continue;
    let first = entry.firstKeptEntryId === null ? index : index - 1;
    while (first > 0 && first < index && branch[first]?.id !== entry.firstKeptEntryId) first--;
    kept.set(entry.id, first);
  }
  return kept;
}
