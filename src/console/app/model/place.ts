import type { LaneEntry } from "../../log-page.js";
import type { Lane } from "./lane.js";
import { MAIN, type SessionModel } from "./session-model.js";

/** What every pane shows: a lane, and a branch of the tree. */
export interface Place {
  lane: Lane;
  branch: LaneEntry[];
  /** Whether the branch is one that the lane has left. */
  isAside: boolean;
}

/** The lane's own branch or, if the entry or call `at` is elsewhere, the lane and the branch that have it. */
export function placeOf(model: SessionModel, laneName = MAIN, at?: string): Place {
  const lane = model.lanes.get(laneName) ?? model.lane(MAIN);
  const own = { lane, branch: model.branch(lane.leafId), isAside: false };
  const entry = at === undefined ? undefined : model.entries.get(model.calls.byId.get(at)?.entryId ?? at);
  if (!entry || own.branch.includes(entry)) return own;

  // Any lane whose leaf is below the entry has it, and the one that wrote it comes first.
  const below = new Set([entry]);
  for (const { id } of below) for (const child of model.children.get(id) ?? []) below.add(child);
  const writer = model.lane(entry.lane);
  const holder = [writer, ...model.lanes.values()].find(({ leafId }) =>
    below.has(model.entries.get(leafId ?? "") as LaneEntry),
  );
  if (holder) return { lane: holder, branch: model.branch(holder.leafId), isAside: false };
  const newest = [...below].reduce((best, other) => (other.seq > best.seq ? other : best));
  return { lane: writer, branch: model.branch(newest.id), isAside: true };
}
