import type { Budget, Outcome } from "../../../core/session/records.js";
import type { LaneStatus } from "../../../core/state/status.js";
import type { Call } from "./calls.js";
import type { Timeline } from "./timeline.js";

export interface Lane {
  name: string;
  /** Its name or, for a subagent or a background call, its tool's, with a number from the second on. */
  title: string;
  /** The call that it works for, and that call's lane. */
  call?: Call;
  parent?: Lane;
  status: LaneStatus;
  /** The status may be ahead of the entries that have been read. This is always among them. */
  leafId: string | null;
  lastOutcome?: Outcome;
  /** The limits of its latest operation. */
  budget?: Budget;
  timeline: Timeline;
}
