import { childLane } from "../session/keys.js";
import type { Suspension } from "../session/records.js";
import type { LaneBrief } from "../session/summary.js";
import type { LaneState } from "./state.js";
import { ownerLaneOf, parentLaneOf } from "./status.js";
import { dueAt, matchSignals, matchWait } from "./wait.js";

/** What the session's summary needs of a lane. Undefined if the lane has no work of its own. */
export function briefOf(state: LaneState): LaneBrief | undefined {
  const { operation: op, waits, background } = state;
  if (parentLaneOf(op) !== undefined || (!op && background.length === 0 && dueAt(state) === undefined))
    return undefined;

  // A signal for a background call is kept here, but it is that call's lane which can go on.
  const matched = matchSignals(state);
  const signalled = waits.flatMap(({ callId, lane }) => (matched.has(callId) ? lane : []));
  const holders = signalled.map((lane) => background.find((call) => `${lane}/`.startsWith(childLane(call.lane, ""))));
  const suspension = op?.suspension;
  const canGoOn = holders.includes(undefined) || (suspension && canAskAgain(suspension));
  const digest = op?.intent.kind === "run" ? op.intent.digest : undefined;
  return {
    operation: op ? { runId: op.runId, digest, isSuspended: Boolean(suspension), usage: { ...op.usage } } : undefined,
    ownerLane: ownerLaneOf(op),
    dueAt: canGoOn ? 0 : dueAt({ ...state, signals: [] }),
    signalledLanes: holders.flatMap((call) => call?.lane ?? []),
    needsPerson: Boolean(suspension?.pending?.length || suspension?.waiting?.some(({ name }) => name !== undefined)),
  };
}

/** Whether nothing says when the wait is over, so that only resuming can find out. */
function canAskAgain(suspension: Suspension): boolean {
  const [yes, no] = [() => true, () => false];
  return matchWait(suspension, {
    deferred: yes,
    manual: yes,
    approval: no,
    signal: no,
    budget: no,
    timer: no,
    outage: no,
  });
}
