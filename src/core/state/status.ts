import type { Usage } from "../ports/index.js";
import type { StartedCall } from "../session/facts.js";
import type {
  BackgroundCall,
  CallInfo,
  Intent,
  Outcome,
  PendingCall,
  QueueItem,
  StepKind,
  StoredArguments,
  Suspension,
  ToolStart,
  Wait,
} from "../session/records.js";
import { clone } from "../values/json.js";
import type { LaneState, OpenCall, Operation } from "./state.js";

// Views of a lane's state for those outside the harness.

/** An operation that has not finished. */
export interface OperationStatus extends Partial<Suspension> {
  runId: string;
  kind: Intent["kind"];
  /** For a subagent, the lane whose call started it. */
  parentLane?: string;
  /** For a background call, the lane whose run made it. */
  ownerLane?: string;
  aborting: boolean;
  /** The step that has been attempted and has no result. */
  step?: { kind: StepKind; attempt: number };
  /** The last reply's calls that have no result. `replay` is there if the call has started. */
  calls: (CallInfo & { replay?: ToolStart["replay"] })[];
  uncertain: CallInfo[];
  /** How many entries wait for the end of the step. */
  deferredWrites: number;
  turns: number;
  usage: Usage;
}

/** What storage says of a lane. An operation without a `reason` is being worked on, or was cut off by a crash. */
export interface LaneStatus {
  lane: string;
  leafId: string | null;
  queue: QueueItem[];
  operation?: OperationStatus;
  /** What the lane's calls wait for, with those of its subagents and background calls. Absent if there is none. */
  waits?: Omit<Wait, "key">[];
  background?: BackgroundCall[];
}

export function statusOf(lane: string, state: LaneState): LaneStatus {
  const { leafId, queue, operation: op } = state;
  const operation = op && {
    runId: op.runId,
    kind: op.intent.kind,
    parentLane: parentLaneOf(op),
    ownerLane: ownerLaneOf(op),
    aborting: op.aborting,
    ...op.suspension,
    step: op.step ? { kind: op.step.kind, attempt: op.step.attempt } : undefined,
    calls: op.calls.map(({ callId, toolName, args, started }) => {
      return { callId, toolName, args: started?.effectiveArgs ?? args, replay: started?.replay };
    }),
    uncertain: op.uncertain,
    deferredWrites: op.writes.length,
    turns: op.turns,
    usage: op.usage,
  };
  const waits = state.waits.length > 0 ? state.waits.map(({ key: _, ...wait }) => wait) : undefined;
  return clone({ lane, leafId, queue, operation: operation ?? undefined, waits, background: backgroundOf(state) });
}

/** A lane's open background calls, or with `runId` those that a run made or caused. Undefined if there is none. */
export function backgroundOf({ background }: LaneState, runId?: string): BackgroundCall[] | undefined {
  const calls = background.filter((call) => runId === undefined || call.runId === runId || call.causedBy === runId);
  return calls.length > 0
    ? calls.map(({ callId, toolName, args, lane }) => ({ callId, toolName, args, lane }))
    : undefined;
}

export function outcomeOf(op: Operation, status: Outcome["status"], details?: Partial<Outcome>): Outcome {
  const { text = "", stopReason = "stop" } = op.lastReply ?? {};
  return clone({
    status,
    runId: op.runId,
    text,
    usage: op.usage,
    stopReason: stopReason === "stop" ? undefined : stopReason,
    uncertain: op.uncertain.length > 0 ? op.uncertain : undefined,
    ...details,
  });
}

export function parentLaneOf(op: Operation | null): string | undefined {
  return op?.intent.kind === "run" ? op.intent.parentLane : undefined;
}

export function ownerLaneOf(op: Operation | null): string | undefined {
  return op?.intent.kind === "call" ? op.intent.ownerLane : undefined;
}

/** The request for approval that stands, if there is one. */
export function approvalOf({ approval }: OpenCall): OpenCall["approval"] {
  return approval?.withdrawn ? undefined : approval;
}

export function pendingCall({ callId, toolName, args, approval }: OpenCall): PendingCall {
  const { number, reason, repeats, expiresAt } = approval ?? {};
  return {
    callId: number ? `${callId}-${number}` : callId,
    toolName,
    args: approval?.args ?? args,
    reason,
    repeats,
    expiresAt,
  };
}

export function awaitApproval(call: OpenCall): Suspension {
  return { reason: "approval", pending: [pendingCall(call)], wakeAt: call.approval?.expiresAt };
}

/** The arguments that a call was last shown or started with, or else the model's. */
export function storedArguments(call: OpenCall): StoredArguments {
  const { started } = call;
  const approval = approvalOf(call);
  return (
    approval?.answer?.edited ?? approval ?? (started ? { args: started.effectiveArgs, input: started.input } : call)
  );
}

/** The start of a call that may have had an effect, if there was one. */
export function startedCall({ callId, toolName, started }: OpenCall): StartedCall | undefined {
  if (!started || started.readOnly) return undefined;
  const { effectiveArgs: args, input, idempotencyKey = callId } = started;
  return { callId, toolName, args, input, idempotencyKey };
}
