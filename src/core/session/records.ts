import type { Json, JsonObject, ModelRef, ModelRequest, StopReason, Usage, UserMessage } from "../ports/index.js";
import type { EntryData } from "./entries.js";

/** Limits on one run, with its retries, summaries and subagents. At a limit the run suspends. */
export interface Budget {
  turns?: number;
  tokens?: number;
  dollars?: number;
}

/** A tool call, as the host sees it. */
export interface CallInfo {
  callId: string;
  toolName: string;
  args: JsonObject;
}

/**
 * A request to approve a call. Its `callId` names this one request: a second request for the same call has the call's
 * id followed by `-2`, and so on, so that an old answer cannot reach it.
 */
export interface PendingCall extends CallInfo {
  reason?: string;
  /** The uncertain call that this one would repeat. */
  repeats?: string;
}

/** The arguments that a tool gets, as JSON. */
export interface StoredArguments {
  args: JsonObject;
  /** What the schema made them from. There only if it transforms them, so that `args` cannot be parsed again. */
  input?: JsonObject;
}

/** Input that waits for its turn. */
export interface QueueItem {
  id: string;
  queue: "steer" | "followUp" | "nextRun";
  messages: UserMessage[];
}

/** One of the six errors, as plain data. */
export interface ErrorInfo {
  name: string;
  code: string;
  message: string;
}

/** Why an operation waits. */
export interface Suspension {
  reason: "deferred" | "approval" | "budget" | "manual";
  pending?: PendingCall[];
  /** Why a deferred request could not be checked, or why the run could not go on after a denial. */
  error?: ErrorInfo;
}

/** How an operation ended or, with `suspended`, where it stands. */
export interface Outcome<Output = unknown> extends Partial<Suspension> {
  status: "completed" | "failed" | "aborted" | "declined" | "suspended";
  runId: string;
  /** The text of the last reply. */
  text: string;
  /** Failed attempts, summaries and subagents included. */
  usage: Usage;
  /** There when the last reply was cut off or refused. */
  stopReason?: StopReason;
  /** The validated answer of a run that was given an `outputSchema`. */
  output?: Output;
  /** Why it failed. */
  error?: ErrorInfo;
  /** Calls that may or may not have taken effect. */
  uncertain?: CallInfo[];
  /** Queued input that an abort dropped. */
  unconsumed?: QueueItem[];
}

/** What an operation was accepted to do. */
export type Intent =
  | {
      kind: "run";
      /** Of the input, to recognise it when its `runId` comes again. */
      digest: string;
      /** The harness's budget at the time. */
      budget: Budget;
      deferred?: boolean;
      outputSchema?: JsonObject;
      /** The lane whose tool call started this run. That call's id is this run's `runId`. */
      parentLane?: string;
    }
  | { kind: "compaction"; instructions?: string }
  | { kind: "navigation"; targetId: string | null; summarize: boolean; instructions?: string };

/** What a step produces. */
export type StepKind = ModelRequest["step"];

/** What follows from a failed attempt. */
export type Remedy =
  | { remedy: "retry"; retryAt: number; contextWindow?: number }
  | { remedy: "compact"; contextWindow?: number }
  | { remedy: "shed_images"; shedImages: number }
  | { remedy: "give_up" };

/** The intent to start a tool. A call's result is the entry whose id is its `callId`. */
export interface ToolStart extends Pick<StoredArguments, "input"> {
  effectiveArgs: JsonObject;
  replay: "never" | "safe";
  readOnly?: boolean;
  /** There when it is not the call's own id. */
  idempotencyKey?: string;
}

/** The request to approve a call with exactly these arguments. */
export interface ApprovalRequest extends StoredArguments {
  /** There from the call's second request on. */
  number?: number;
  reason?: string;
  /** The uncertain call that this one would repeat. */
  repeats?: string;
}

/** What a record says about the lane's open operation. */
export type OperationRecordData =
  | { type: "operation_suspended"; suspension: Suspension }
  | { type: "operation_resumed" }
  | { type: "operation_finished"; outcome: Outcome; digest?: string }
  | { type: "budget_changed"; budget: Budget }
  | { type: "abort_requested"; error?: ErrorInfo }
  | { type: "stop_requested" }
  | { type: "step_attempt"; step: StepKind; attempt: number; resultEntryId: string }
  | ({ type: "step_failed"; error: ErrorInfo; usage?: Usage } & Remedy)
  | { type: "step_deferred"; model: ModelRef; handle: Json }
  // The summary of the first `offset` characters of a transcript.
  | { type: "summary_progress"; text: string; offset: number; usage?: Usage }
  | ({ type: "tool_started"; callId: string; toolName: string } & ToolStart)
  | { type: "tool_uncertain"; call: CallInfo }
  | { type: "tool_settled"; callId: string; status: "done" | "not_run"; by?: string }
  | ({ type: "approval_requested"; callId: string } & ApprovalRequest)
  | { type: "approval_answered"; callId: string; approved: boolean; reason?: string }
  | { type: "child_usage"; callId: string; turns: number; usage?: Usage }
  | { type: "output_rejected" }
  | { type: "write_deferred"; entryId: string; entry: EntryData }
  | { type: "leaf_moved"; leafId: string | null };

/** What a record says. */
export type RecordData =
  | { type: "operation_started"; runId: string; sourceLeafId: string | null; intent: Intent }
  | (OperationRecordData & { runId: string })
  | { type: "message_queued"; item: QueueItem }
  | { type: "message_dequeued"; itemId: string; consumed: boolean };

/** A line of a lane's operation log. Records describe execution, and never reach a model. */
export type LaneRecord = RecordData & { id: string; seq: number; lane: string; timestamp: number };

export function errorInfo({ name, code, message }: ErrorInfo): ErrorInfo {
  return { name, code, message };
}
