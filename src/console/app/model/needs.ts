import type { PendingItem } from "../../../pool/queries.js";
import { MAIN, type SessionModel } from "./session-model.js";

/** A call that needs a person. `repeats` is the uncertain call that it would repeat. */
export type Need = Omit<PendingItem, "sessionId"> & { repeats?: string };

/** What needs a person in a session, on any lane. */
export function needsOf(model: SessionModel): Need[] {
  const needs: Need[] = [];
  for (const { callId, toolName, args, finalArgs = args, uncertainSteps, steps } of model.calls.uncertain) {
    const open = uncertainSteps?.filter((name) => (steps?.get(name) ?? "started") === "started");
    needs.push({ kind: "uncertain", lane: MAIN, callId, toolName, args: finalArgs, steps: open });
  }
  for (const { name, status } of model.lanes.values()) {
    const { operation, waits = [] } = status;
    // What a subagent waits for, its parent reports too.
    if (operation?.aborting || operation?.parentLane !== undefined) continue;
    for (const call of operation?.pending ?? [])
      needs.push({ kind: "approval", lane: operation?.ownerLane ?? name, ...call });
    for (const { wakeAt, ...wait } of waits) {
      if (wait.name !== undefined) needs.push({ ...wait, kind: "signal", lane: name, expiresAt: wakeAt });
    }
  }
  return needs;
}
