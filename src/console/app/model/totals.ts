import type { Lane } from "./lane.js";
import type { SessionModel } from "./session-model.js";
import type { Activity } from "./timeline.js";

/** What a session adds up to, on all its lanes. */
export interface Totals {
  /** Whether requests were made that the usage does not count. */
  isPartial: boolean;
  crashes: Activity[];
  retries: Activity[];
}

export function totalsOf(model: SessionModel, isDriven: boolean): Totals {
  const lanes = [...model.lanes.values()];
  // One crash cuts off a subagent along with its parent.
  const ownCrashes = (lane: Lane) =>
    marked(lane, "crash").filter((crash) => !marked(lane.parent, "crash").some((other) => overlap(crash, other)));
  return {
    isPartial: lanes.some(({ timeline, status }) => timeline.hasUncounted || (!isDriven && status.operation?.step)),
    crashes: lanes.flatMap(ownCrashes),
    retries: lanes.flatMap((lane) => marked(lane, "retry")),
  };
}

const marked = (lane: Lane | undefined, mark: Activity["mark"]) =>
  lane?.timeline.activities.filter((activity) => activity.mark === mark) ?? [];
const overlap = (a: Activity, b: Activity) => b.start <= (a.end ?? 0) && a.start <= (b.end ?? 0);
