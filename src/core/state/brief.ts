import type { LaneBrief } from "../session/summary.js";
import type { LaneState } from "./state.js";
import { ownerLaneOf, parentLaneOf } from "./status.js";
import { canAskAgain, dueAt, isAtBudget, matchSignals, rankOf } from "./wait.js";

/** What the session's summary needs of a lane. Undefined if the lane has no work of its own. */
export function briefOf(state: LaneState): LaneBrief | undefined {
  const { operation: op, background } = state;
  if (parentLaneOf(op) !== undefined || (!op && background.length === 0 && dueAt(state) === undefined))
    return undefined;

  const suspension = op?.suspension ?? undefined;
  const run = op?.intent.kind === "run" ? op.intent : undefined;
  const operation = op && {
    runId: op.runId,
    digest: run?.digest,
    wait: suspension && { reason: suspension.reason, rank: rankOf(suspension) },
    // Nobody asked for a run that answers a background result, so nobody is there to raise its budget.
    yields: run?.causedBy !== undefined && isAtBudget(op),
    usage: { ...op.usage },
  };
  return {
    operation: operation ?? undefined,
    ownerLane: ownerLaneOf(op),
    dueAt: suspension && canAskAgain(suspension) ? 0 : dueAt({ ...state, signals: [] }),
    waitingCalls: suspension?.waiting?.map(({ callId }) => callId) ?? [],
    signalledCalls: [...matchSignals(state).keys()],
    needsPerson: Boolean(suspension?.pending?.length || suspension?.waiting?.some(({ name }) => name !== undefined)),
  };
}
