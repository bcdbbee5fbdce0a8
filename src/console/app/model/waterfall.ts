import type { Tone } from "./labels.js";
import type { Lane } from "./lane.js";
import type { SessionModel } from "./session-model.js";
import type { Activity } from "./timeline.js";

/** An activity as it is drawn. `bar` is its share of the time in which its run was worked on, from 0 to 1. */
export interface Line {
  activity: Activity;
  title: string;
  tone: Tone;
  /** What became of a call, if that is more than its tone says. */
  tag?: string;
  depth: number;
  bar?: { from: number; to: number };
}

export const FILTERS = ["all", "problems", "slowest"] as const;
export type Filter = (typeof FILTERS)[number];

const TAGS = { open: "uncertain", settled: "settled", recovered: "settled", repeated: "repeated" };

/** A lane's timeline, with each subagent's and background call's under the call that started it. */
export function linesOf(model: SessionModel, lane: Lane, filter: Filter): Line[] {
  const lines: Line[] = [];
  collect(model, lane, 0, lines);
  if (filter === "problems")
    return flat(lines.filter(({ tone, tag, activity }) => tag || (tone === "bad" && activity.kind !== "run")));
  if (filter === "slowest") return slowest(lines);
  let run: Line[] = [];
  for (const line of lines) {
    if (line.depth === 0 && line.activity.kind === "run") {
      drawBars(run);
      run = [];
    }
    run.push(line);
  }
  drawBars(run);
  return lines;
}

export const durationOf = ({ start, end = start }: Activity) => end - start;

function collect(model: SessionModel, lane: Lane, depth: number, lines: Line[]): void {
  const shown = new Set<Lane>();
  for (const activity of lane.timeline.activities) {
    const { kind, at = "" } = activity;
    if (kind === "run" && depth > 0) continue;
    const isCall = kind === "tool" || kind === "remark";
    const child = isCall ? model.laneUnder({ lane: lane.name, callId: at }) : undefined;
    const uncertainty = kind === "tool" ? model.calls.byId.get(at)?.uncertainty : undefined;
    const tone = uncertainty ? (uncertainty === "open" ? "bad" : "neutral") : activity.tone;
    const title = child && activity.title === child.call?.toolName ? child.title : activity.title;
    lines.push({ activity, title, tone, tag: uncertainty && TAGS[uncertainty], depth });
    if (child && !shown.has(child)) collect(model, child, depth + 1, lines);
    if (child) shown.add(child);
  }
}

const flat = (lines: Line[]) => lines.map((line) => ({ ...line, depth: 0 }));
const isWork = ({ activity }: Line) => activity.kind === "model" || activity.kind === "tool";

function slowest(lines: Line[]): Line[] {
  const work = flat(lines.filter(isWork)).sort((a, b) => durationOf(b.activity) - durationOf(a.activity));
  const longest = (work[0] && durationOf(work[0].activity)) || 1;
  for (const line of work) line.bar = { from: 0, to: durationOf(line.activity) / longest };
  return work;
}

/** Leaves out the time in which nothing was worked on, so that a day's wait does not shrink every bar to nothing. */
function drawBars(run: Line[]): void {
  const work = run.filter(isWork).sort((a, b) => a.activity.start - b.activity.start);
  let reached = 0;
  let skipped = 0;
  const spans = work.map((line) => {
    const { start, end = start } = line.activity;
    skipped += Math.max(0, start - reached);
    reached = Math.max(reached, end);
    return { line, from: start - skipped, to: end - skipped };
  });
  const total = reached - skipped || 1;
  for (const { line, from, to } of spans) line.bar = { from: from / total, to: to / total };
}
