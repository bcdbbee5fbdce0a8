import { stepMeant } from "../core/lane/settle.js";
import { checkSignalFits } from "../core/lane/signal.js";
import { refusal } from "../core/lane/slot.js";
import { childLane } from "../core/session/keys.js";
import type { PendingCall } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { idleAt, type LaneState, type Operation } from "../core/state/state.js";
import { approvalOf, ownerLaneOf, parentLaneOf, pendingCall } from "../core/state/status.js";
import type { Mailbox } from "./backend.js";
import { nowOf } from "./clock.js";
import { laneState, waitingRequests } from "./reading.js";
import { digestOf, isStart, type Request } from "./request.js";
import { RequestQueue } from "./request-queue.js";
import { startsAt } from "./schedule.js";

// What a client reads before it sends a request: which run is meant, and whether the lane would refuse it.

/** A lane that requests can be sent to. Undefined if it does not exist yet. */
async function targetLane(session: Session, lane: string): Promise<LaneState | undefined> {
  const state = await laneState(session, lane);
  const parent = parentLaneOf(state?.operation ?? null);
  if (parent === undefined) return state;
  throw refusal(lane, "invalid_argument", `is a subagent's. Send this to ${JSON.stringify(parent)}.`);
}

/** A lane's open operation, and then those of its background calls. */
export async function openOperations(session: Session, lane: string): Promise<{ lane: string; op: Operation }[]> {
  const state = await targetLane(session, lane);
  const below = await Promise.all((state?.background ?? []).map((call) => openOperations(session, call.lane)));
  return [...(state?.operation ? [{ lane, op: state.operation }] : []), ...below.flat()];
}

/** The lane's open run or, without one, the first that waits only for its turn. */
export async function currentRun(session: Session, lane: string, mailbox: Mailbox | undefined) {
  const isNext = (request: Request) =>
    request.lane === lane && isStart(request) && startsAt({ request }) <= nowOf(session);
  const next = (await waitingRequests(session, mailbox)).find(isNext);
  return ((await targetLane(session, lane))?.operation ?? next)?.runId;
}

/** The operation that an answer is for: the lane's own, or a background call's. */
export async function findOperationAwaiting(session: Session, lane: string, callId: string) {
  for (const { lane: name, op } of await openOperations(session, lane)) {
    // An operation that is at work lists nothing as pending, though one of its calls may have asked already.
    const pending = op.suspension?.pending ?? (await unanswered(session, name, op));
    const call = pending.find((other) => other.callId === callId);
    if (call && nowOf(session) < (call.expiresAt ?? Infinity)) return { lane: name, runId: op.runId };
  }
  return undefined;
}

/** The standing requests for approval of an operation's calls, and of their subagents. */
async function unanswered(session: Session, lane: string, { calls }: Operation): Promise<PendingCall[]> {
  const found = calls.map(async (call) => {
    const below = childLane(lane, call.callId);
    const child = (await laneState(session, below))?.operation;
    return [
      ...(approvalOf(call) ? [pendingCall(call)] : []),
      ...(child ? await unanswered(session, below, child) : []),
    ];
  });
  return (await Promise.all(found)).flat();
}

/** Whether a session has had this very request. Throws `id_conflict` if its log has another of that identity. */
export async function hasBeenSent(session: Session, request: Request, mailbox: Mailbox | undefined): Promise<boolean> {
  const digest = digestOf(request);
  const isOnItsWay = (await mailbox?.read(session.id))?.some((row) => digestOf(row.request) === digest);
  return isOnItsWay || (await RequestQueue.of(session)).knows(request);
}

export async function checkSettle(session: Session, { lane, callId, step }: Request & { kind: "settle" }) {
  const call = (await session.uncertainCalls()).find((other) => other.callId === callId);
  if (!call) throw refusal(lane, "call_not_uncertain", `has no uncertain call ${JSON.stringify(callId)}.`);
  if (step !== undefined || call.steps?.length) stepMeant(call.steps ?? [], step);
}

export async function checkSignal(session: Session, request: Request & { kind: "signal" }, mailbox?: Mailbox) {
  const { lane, id } = request;
  const waiting = (await waitingRequests(session, mailbox)).filter((other) => other.lane === lane);
  const own = await targetLane(session, lane);
  if (!own && waiting.length === 0) throw refusal(lane, "lane_not_found", "does not exist. A prompt creates it.");
  const owner = ownerLaneOf(own?.operation ?? null);
  const state = (owner === undefined ? own : await laneState(session, owner)) ?? idleAt(null);
  // The signals that are on their way take their waits first.
  const sent = waiting.flatMap((other) => (other.kind === "signal" && other.id !== id ? other : []));
  const signals = [...state.signals, ...sent.map((other) => ({ ...other, at: other.sentAt ?? 0 }))];
  checkSignalFits(lane, { ...state, signals }, { ...request, at: nowOf(session) });
}
