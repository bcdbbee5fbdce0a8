import { childLane } from "../session/keys.js";
import type { ApprovalAnswer } from "../session/records.js";
import type { Journal } from "../state/journal.js";
import type { OpenCall } from "../state/state.js";
import { approvalOf, pendingCall } from "../state/status.js";
import type { LaneSlot } from "./slot.js";

// A request for approval is stored on the lane of its call, which may be a subagent's or a background call's.

/** The calls that can still be answered. */
const openCalls = ({ state: { operation } }: Journal) => (operation && !operation.aborting ? operation.calls : []);

/** The lanes directly below one: its subagents'. */
function subagentsOf(slot: LaneSlot, journal: Journal): LaneSlot[] {
  return openCalls(journal).flatMap(({ callId }) => slot.shared.lanes.find(childLane(slot.name, callId)) ?? []);
}

/** The call of a lane whose standing request has this id. */
export function findRequest(journal: Journal, id: string): OpenCall | undefined {
  return openCalls(journal).find((call) => approvalOf(call) && pendingCall(call).callId === id);
}

/** The lane, at or below this one, that has a request. */
export async function laneOfRequest(slot: LaneSlot, id: string): Promise<LaneSlot | undefined> {
  const below = await slot.inTurn((journal) => {
    if (findRequest(journal, id)) return undefined;
    return [...subagentsOf(slot, journal), ...journal.state.background.map(({ lane }) => slot.shared.lanes.get(lane))];
  });
  if (!below) return slot;
  // A background call's lane is named after the call, which spares loading the others.
  const named = below.filter(({ name }) => id.startsWith(name.slice(name.lastIndexOf("/") + 1)));
  for (const lane of [...named, ...below]) {
    const found = await laneOfRequest(lane, id);
    if (found) return found;
  }
  return undefined;
}

export function recordAnswer(journal: Journal, { callId }: OpenCall, answer: ApprovalAnswer): void {
  journal.record({ type: "approval_answered", callId, ...answer });
  journal.checkpoint();
}

/** Shows that an operation can go on, since something that it waited for in a subagent has come. */
function liftSuspension(journal: Journal): void {
  if (!journal.state.operation?.suspension) return;
  journal.record({ type: "suspension_lifted" });
  journal.checkpoint();
}

/** Tells a run, at work or suspended, that its subagent has had an answer or needs none any more. */
export function stopWaiting(top: LaneSlot): Promise<void> {
  return top.inTurn((journal) => {
    top.noteAnswer();
    liftSuspension(journal);
  });
}

/** Denies the requests, of a lane and its subagents, that are past their deadline. */
export async function expireApprovals(slot: LaneSlot, journal: Journal): Promise<void> {
  const now = slot.shared.options.now();
  const isPast = ({ expiresAt = Number.POSITIVE_INFINITY }) => now >= expiresAt;
  for (const call of openCalls(journal)) {
    const request = approvalOf(call);
    if (!request || request.answer || !isPast(request)) continue;
    recordAnswer(journal, call, { approved: false, expired: true, reason: "Nobody answered in time." });
  }
  if (!journal.state.operation?.suspension?.pending?.some(isPast)) return;
  for (const child of subagentsOf(slot, journal)) await child.inTurn((own) => expireApprovals(child, own));
  liftSuspension(journal);
}
