import type { Usage } from "../ports/index.js";
import type { StartedCall } from "../session/facts.js";
import type {
  CallInfo,
  Intent,
  Outcome,
  PendingCall,
  QueueItem,
  StepKind,
  StoredArguments,
  Suspension,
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
  aborting: boolean;
  /** The step that has been attempted and has no result. */
  step?: { kind: StepKind; attempt: number };
  /** The last reply's calls that have no result. `replay` is there if the call has started. */
  calls: (CallInfo & { replay?: "never" | "safe" })[];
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
}

export function statusOf(lane: string, { leafId, queue, operation: op }: LaneState): LaneStatus {
  const operation = op && {
    runId: op.runId,
    kind: op.intent.kind,
    parentLane: parentLaneOf(op),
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
  return clone({ lane, leafId, queue, operation: operation ?? undefined });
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

/** The request for approval that stands, if there is one. */
export function approvalOf({ approval }: OpenCall): OpenCall["approval"] {
  return approval?.withdrawn ? undefined : approval;
}

export function pendingCall({ callId, toolName, args, approval }: OpenCall): PendingCall {
  const { number, reason, repeats } = approval ?? {};
  return { callId: number ? `${callId}-${number}` : callId, toolName, args: approval?.args ?? args, reason, repeats };
}

/** The arguments that a call was last shown or started with, or else the model's. */
export function storedArguments(call: OpenCall): StoredArguments {
  const { started } = call;
  return approvalOf(call) ?? (started ? { args: started.effectiveArgs, input: started.input } : call);
}

/** The start of a call that may have had an effect, if there was one. */
export function startedCall({ callId, toolName, started }: OpenCall): StartedCall | undefined {
  if (!started || started.readOnly) return undefined;
  const { effectiveArgs: args, input, idempotencyKey = callId } = started;
  return { callId, toolName, args, input, idempotencyKey };
}
