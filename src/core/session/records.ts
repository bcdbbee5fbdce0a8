import type {
  ContentBlock,
  Json,
  JsonObject,
  ModelRef,
  ModelRequest,
  StopReason,
  Usage,
  UserMessage,
} from "../ports/index.js";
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
  /** When it is denied, in Unix milliseconds, if nobody has answered by then. */
  expiresAt?: number;
}

/** A call that sleeps or, with a `name`, waits for that signal. */
export interface WaitingCall {
  callId: string;
  name?: string;
  /** What the tool gave for whoever must answer. */
  data?: Json;
  /** Why the last value that was sent did not fit. */
  rejected?: string;
}

/** An open wait. It is kept on the lane that receives signals, whichever `lane` its call is on. */
export interface Wait extends WaitingCall, CallInfo {
  lane: string;
  /** Which of the call's waits it is. */
  key: string;
  openedAt: number;
  wakeAt?: number;
}

/** A signal that no wait has consumed. `at` is when it was accepted, and `callId` the only wait that it may end. */
export interface Signal {
  id: string;
  name: string;
  at: number;
  callId?: string;
}

/** A call that goes on beside the conversation, as the only operation of its own lane. */
export interface BackgroundCall extends CallInfo {
  lane: string;
}

/** The arguments that a tool gets, as JSON. */
export interface StoredArguments {
  args: JsonObject;
  /** What the schema made them from. There only if it transforms them, so that `args` cannot be parsed again. */
  input?: JsonObject;
}

/** Input that waits for its turn. The queue `background` holds the results of background calls. */
export interface QueueItem {
  id: string;
  queue: "steer" | "followUp" | "nextRun" | "background";
  messages: UserMessage[];
  /** With one, it joins only a run that has the same. Null stands for a run that has none. */
  context?: Json;
  /** For a background result, the run whose budget is spent on answering it. */
  causedBy?: string;
}

/** One of the six errors, as plain data. */
export interface ErrorInfo {
  name: string;
  code: string;
  message: string;
}

/** Why an operation waits. */
export interface Suspension {
  reason: "deferred" | "approval" | "budget" | "manual" | "timer" | "signal" | "outage";
  pending?: PendingCall[];
  waiting?: WaitingCall[];
  /** When time alone lets it go on, in Unix milliseconds: a sleep's end, a timeout, a deadline, or the next try. */
  wakeAt?: number;
  /** What is wrong: an outage, a deferred request that could not be checked, or what was missing after a denial. */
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
  /** The run's background calls that are still open. */
  background?: BackgroundCall[];
}

/** What an operation was accepted to do. */
export type Intent = {
  /** Its harness had no `missing`, so nothing stored says which tools and guards the operation requires. */
  isByOwnHarness?: true;
} & (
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
      context?: Json;
      /** For a run that answers a background result, the run whose budget it spends. */
      causedBy?: string;
    }
  // A background call. Its id is the operation's `runId`.
  | { kind: "call"; call: CallInfo; ownerLane: string; budget: Budget; context?: Json; causedBy: string }
  | { kind: "compaction"; instructions?: string }
  | { kind: "navigation"; targetId: string | null; summarize: boolean; instructions?: string }
);

/** What a step produces. */
export type StepKind = ModelRequest["step"];

/** What follows from a failed attempt. */
export type Remedy =
  | { remedy: "retry"; retryAt: number; contextWindow?: number }
  | { remedy: "compact"; contextWindow?: number }
  // An entry before it says what is left out.
  | { remedy: "omit" }
  | { remedy: "wait"; at: number; wakeAt: number }
  | { remedy: "give_up" };

/** The intent to start a tool. A call's result is the entry whose id is its `callId`. */
export interface ToolStart extends Pick<StoredArguments, "input"> {
  effectiveArgs: JsonObject;
  replay: "never" | "safe" | "steps";
  readOnly?: boolean;
  /** There when it is not the call's own id. */
  idempotencyKey?: string;
  onceKey?: string;
  /** The arguments of the call that this one repeats, if they differ. */
  firstArgs?: JsonObject;
}

/** The request to approve a call with exactly these arguments. */
export interface ApprovalRequest extends StoredArguments {
  /** There from the call's second request on. */
  number?: number;
  reason?: string;
  /** The uncertain call that this one would repeat. */
  repeats?: string;
  expiresAt?: number;
}

/** The answer to a request for approval. With `edited`, the call is to run with those arguments instead. */
export interface ApprovalAnswer {
  approved: boolean;
  reason?: string;
  by?: string;
  edited?: StoredArguments;
  /** Nobody answered in time. */
  expired?: true;
}

/** What a record says about the lane's open operation. */
export type OperationRecordData =
  | { type: "operation_suspended"; suspension: Suspension }
  | { type: "operation_resumed" }
  // What a subagent below waited for has come.
  | { type: "suspension_lifted" }
  | { type: "operation_finished"; outcome: Outcome; digest?: string }
  | { type: "budget_changed"; budget: Budget }
  // `cutOff` says that the operation was neither suspended nor being worked on.
  | { type: "abort_requested"; error?: ErrorInfo; cutOff?: true }
  | { type: "stop_requested" }
  | { type: "step_attempt"; step: StepKind; attempt: number; resultEntryId: string }
  | ({ type: "step_failed"; error: ErrorInfo; usage?: Usage } & Remedy)
  // A graceful close cut the last attempt, or the running calls, short, so it does not count.
  | { type: "step_returned" }
  // The last writer lost its lock and did not crash, so the attempt and the starts that this cut short do not count.
  | { type: "lock_lost" }
  | { type: "step_deferred"; model: ModelRef; handle: Json }
  // The summary of the first `offset` characters of a transcript.
  | { type: "summary_progress"; text: string; offset: number; usage?: Usage }
  | ({ type: "tool_started"; callId: string; toolName: string } & ToolStart)
  | { type: "tool_uncertain"; call: CallInfo }
  | { type: "tool_settled"; callId: string; status: "done" | "not_run"; by?: string }
  | ({ type: "approval_requested"; callId: string } & ApprovalRequest)
  | ({ type: "approval_answered"; callId: string } & ApprovalAnswer)
  // The result of a background call, which is no entry of its own lane.
  | { type: "call_finished"; callId: string; content: ContentBlock[]; isError: boolean }
  | { type: "background_started"; call: BackgroundCall }
  // What a request cost that only tested what a model accepts, or that another model then answered.
  | { type: "side_usage"; usage: Usage }
  | { type: "child_usage"; callId: string; turns: number; usage?: Usage }
  | { type: "output_rejected" }
  | { type: "write_deferred"; entryId: string; entry: EntryData }
  | { type: "leaf_moved"; leafId: string | null };

/** What a record says about the lane itself, whether or not an operation is open. */
export type LaneRecordData =
  | { type: "message_queued"; item: QueueItem }
  | { type: "message_dequeued"; itemId: string; consumed: boolean }
  | { type: "wait_opened"; wait: Wait }
  | { type: "wait_closed"; callId: string; signalId?: string; willReopen?: true }
  | { type: "signal_received"; signal: Signal; value: Json; by?: string }
  | { type: "signal_rejected"; callId: string; signalId: string; problem: string }
  | { type: "background_spent"; causedBy: string; turns: number; usage?: Usage }
  | { type: "background_ended"; callId: string };

/** What a record says. */
export type RecordData =
  | { type: "operation_started"; runId: string; sourceLeafId: string | null; intent: Intent }
  | (OperationRecordData & { runId: string })
  | LaneRecordData;

/** A line of a lane's operation log. Records describe execution, and never reach a model. */
export type LaneRecord = RecordData & { id: string; seq: number; lane: string; timestamp: number };

export function errorInfo({ name, code, message }: ErrorInfo): ErrorInfo {
  return { name, code, message };
}
