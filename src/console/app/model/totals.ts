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
  const totals: Totals = { isPartial: false, crashes: [], retries: [] };
  for (const { timeline, status } of model.lanes.values()) {
    if (timeline.hasUncounted || (!isDriven && status.operation?.step)) totals.isPartial = true;
    for (const activity of timeline.activities) {
      // One crash cuts off a subagent along with its parent.
      if (
        activity.mark === "crash" &&
        !model.lanes.get(activity.lane)?.parent?.timeline.activities.some(isSame(activity))
      ) {
        totals.crashes.push(activity);
      }
      if (activity.mark === "retry") totals.retries.push(activity);
    }
  }
  return totals;
}

const isSame = (crash: Activity) => (other: Activity) =>
  other.mark === "crash" && other.start <= (crash.end ?? 0) && crash.start <= (other.end ?? 0);
