import type { Activity } from "../report.js";
import { el } from "./element.js";
import { duration, usageText } from "./format.js";
import type { SessionData } from "./session-data.js";

/** An activity, placed in its run. Time in gaps is left out, or an approval's hour would hide every step. */
export interface Placed {
  activity: Activity;
  /** How many subagents down it is. */
  depth: number;
  offset: number;
  run: { length: number };
}

const lengthOf = ({ start, end = start }: Activity) => Math.max(0, end - start);

/** The activities of a lane and its subagents. */
export function place(data: SessionData, lane: string): Placed[] {
  const depths = new Map([...data.lanes.keys()].map((name) => [name, data.lineage(name).indexOf(lane)]));
  const placed: Placed[] = [];
  let run = { length: 1 };
  let origin = 0;
  for (const activity of data.activities) {
    const depth = depths.get(activity.lane) ?? -1;
    const { kind, start } = activity;
    // A subagent waits and crashes with its parent.
    if (depth < 0 || (depth > 0 && kind === "gap")) continue;
    if (depth === 0 && kind === "run") [run, origin] = [{ length: 1 }, start];
    if (kind === "gap") origin += lengthOf(activity);
    placed.push({ activity, depth, offset: start - origin, run });
    if (kind === "step" || kind === "tool") run.length = Math.max(run.length, start - origin + lengthOf(activity));
  }
  return placed;
}

/** Draws one line of the timeline. */
export function activityRow({ activity, depth, offset, run }: Placed): HTMLElement {
  const { kind, tone, mark, title, detail, end, usage } = activity;
  const bar = (kind === "step" || kind === "tool") && el("i", "");
  if (bar) {
    bar.style.left = `${(100 * Math.max(0, offset)) / run.length}%`;
    bar.style.width = `${(100 * lengthOf(activity)) / run.length}%`;
  }
  const unfinished = tone === "bad" ? "cut off" : "open";
  const name = el(
    "div",
    "name",
    el("b", "", depth > 0 && kind === "run" ? `Subagent ${title.toLowerCase()}` : title),
    mark && mark !== "crash" && el("span", "tag bad", mark),
    el("span", "dim", (kind === "run" && depth === 0 && usageText(usage)) || detail || ""),
  );
  name.style.paddingLeft = `${depth + (kind === "run" ? 0 : 1)}em`;
  const row = el(
    "div",
    `activity ${kind} ${tone}${depth > 0 ? " nested" : ""}`,
    name,
    bar && el("div", "track", bar),
    el("span", "dim took", kind !== "note" && (end === undefined ? unfinished : duration(lengthOf(activity)))),
  );
  row.title = [title, detail, usageText(usage), new Date(activity.start).toLocaleString()].filter(Boolean).join("\n");
  return row;
}
