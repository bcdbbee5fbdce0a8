import type { LaneBrief } from "../session/summary.js";
import type { LaneState } from "./state.js";
import { parentLaneOf } from "./status.js";
import { waitsForCaller } from "./wait.js";

/** What the session's summary needs of a lane. Undefined if the lane has no work of its own. */
export function briefOf({ operation: op }: LaneState): LaneBrief | undefined {
  if (!op || parentLaneOf(op) !== undefined) return undefined;
  const { runId, intent, suspension } = op;
  const digest = intent.kind === "run" ? intent.digest : undefined;
  return {
    operation: { runId, digest, isSuspended: suspension !== null, usage: { ...op.usage } },
    dueAt: suspension && waitsForCaller(suspension) ? undefined : 0,
    needsPerson: Boolean(suspension?.pending?.length),
  };
}
