import type { LaneEntry } from "../../log-page.js";
import type { Lane } from "./lane.js";
import type { SessionModel } from "./session-model.js";

/** A run of entries with no fork, label or lane's leaf inside it. */
export interface Stretch {
  type: "stretch";
  /** The entry that it is known by: its first prompt, if it has one. */
  lead: LaneEntry;
  last: LaneEntry;
  length: number;
  /** How many forks lie above it. */
  depth: number;
  /** The lanes that end here. */
  lanes: string[];
}

export interface LaneLine {
  type: "lane";
  lane: Lane;
  depth: number;
}

/** Every lane, with subagents and background calls under their parent. */
export function laneLinesOf(model: SessionModel): LaneLine[] {
  const below = Map.groupBy(model.lanes.values(), ({ parent }) => parent);
  const linesUnder = (parent: Lane | undefined, depth: number): LaneLine[] =>
    (below.get(parent) ?? []).flatMap((lane) => [{ type: "lane", lane, depth }, ...linesUnder(lane, depth + 1)]);
  return linesUnder(undefined, 0);
}

/** The tree from top to bottom, without the conversations of subagents. */
export function stretchesOf(model: SessionModel): Stretch[] {
  const leaves = Map.groupBy(model.lanes.values(), ({ leafId }) => leafId);
  const isPrompt = (entry: LaneEntry) => entry.type === "message" && entry.message.role === "user";
  const roots = model.children.get(null)?.filter(({ lane }) => !model.lanes.get(lane)?.call) ?? [];
  const ahead = roots.map((first) => ({ first, depth: 0 })).reverse();
  const stretches: Stretch[] = [];
  for (let next = ahead.pop(); next; next = ahead.pop()) {
    const { first, depth } = next;
    let [lead, last, length] = [first, first, 1];
    let children = model.children.get(first.id) ?? [];
    while (children[0] && !children[1] && !model.labels.has(last.id) && !leaves.has(last.id)) {
      last = children[0];
      length++;
      if (!isPrompt(lead) && isPrompt(last)) lead = last;
      children = model.children.get(last.id) ?? [];
    }
    const lanes = leaves.get(last.id)?.map(({ title }) => title) ?? [];
    stretches.push({ type: "stretch", lead, last, length, depth, lanes });
    for (const child of children.toReversed()) ahead.push({ first: child, depth: depth + (children[1] ? 1 : 0) });
  }
  return stretches;
}
