import type { ContentBlock, Json, JsonObject, ModelRef, StopReason, Usage } from "../ports/index.js";
import type { EntryData } from "../session/entries.js";
import type {
  ApprovalAnswer,
  ApprovalRequest,
  BackgroundCall,
  Budget,
  CallInfo,
  ErrorInfo,
  Intent,
  QueueItem,
  Signal,
  StepKind,
  Suspension,
  ToolStart,
  Wait,
} from "../session/records.js";
import { canonical } from "../values/json.js";

/** Checkpoints store these shapes. Raise this with any change to them or to the fold, and older ones are folded again. */
export const STATE_VERSION = 2;

/** A call of the last reply that has no result yet. */
export interface OpenCall {
  callId: string;
  toolName: string;
  args: JsonObject;
  /** The last request. It is `withdrawn` when the call that it would have repeated is settled before it is answered.
   * `isEdited` says that this answer, or an earlier one, changed the arguments. */
  approval?: ApprovalRequest & { answer?: ApprovalAnswer; withdrawn?: true; isEdited?: true };
  /** `count` is how often it has started with no progress in between. */
  started?: ToolStart & { count: number };
}

/** An operation that was accepted and has not finished. */
export interface Operation {
  runId: string;
  intent: Intent;
  /** Whether a reply or a summary is still to come. */
  needsReply: boolean;
  /** Whether a tool or `shouldStopAfterTurn` ended the work on the last input. */
  stopped: boolean;
  aborting: boolean;
  /** There when the abort is to end it as failed. */
  abortError?: ErrorInfo;
  suspension: Suspension | null;
  /** Why the last step failed for good. New input clears it. */
  failure: ErrorInfo | null;
  /** The step that has been attempted and has no result. */
  step: { kind: StepKind; attempt: number; resultEntryId: string; retryAt: number } | null;
  /** The provider has been failing `since` then, and has been waited for `waits` times. */
  outage?: { since: number; waits: number; wakeAt: number; error: ErrorInfo };
  deferred: { model: ModelRef; handle: Json } | null;
  summary: { text: string; offset: number } | null;
  /** Each request may overflow the window once. */
  overflow: "none" | "due" | "spent";
  /** What the provider said of the last overflow. */
  overflowMessage?: string;
  /** The window, as an overflow revealed it. */
  contextWindow: number | null;
  calls: OpenCall[];
  uncertain: CallInfo[];
  writes: { entryId: string; entry: EntryData }[];
  /** What `prompt` and `resume` set, over the harness's budget. */
  budget: Budget;
  turns: number;
  /** Requests for summaries, which count against the budget as turns do. */
  summaryRequests: number;
  /** For a background call, its result. */
  result?: { content: ContentBlock[]; isError: boolean };
  usage: Usage;
  lastReply: { text: string; stopReason: StopReason } | null;
  /** Replies in a row that the output limit cut inside their calls. */
  truncations: number;
  /** Answers that did not fit the output schema. */
  repairs: number;
}

/** The budget of a run that made background calls, and what has been spent of it outside the open operation. */
export interface SharedBudget {
  runId: string;
  budget: Budget;
  turns: number;
  usage: Usage;
}

/** All that decides what a lane does next. */
export interface LaneState {
  leafId: string | null;
  queue: QueueItem[];
  operation: Operation | null;
  /** Of this lane, its subagents and its background calls, oldest first. A call has one at most. */
  waits: Wait[];
  signals: Signal[];
  /** `runId` is the run that made the call, and `causedBy` the one whose budget it spends. */
  background: (BackgroundCall & { runId: string; causedBy: string })[];
  budgets: SharedBudget[];
}

export function idleAt(leafId: string | null): LaneState {
  return { leafId, queue: [], operation: null, waits: [], signals: [], background: [], budgets: [] };
}

/** The run whose budget an operation spends. */
export function payerOf({ intent, runId }: Operation): string {
  return ("causedBy" in intent && intent.causedBy) || runId;
}

/** Whether input that names this context, or none, may join a run that has that one. */
export function fitsContext(named: Json | undefined, ofRun: Json | undefined): boolean {
  return named === undefined || canonical(named) === canonical(ofRun ?? null);
}

/** Whether an operation may take some queued input. */
export const mayTake = (op: Operation, { context }: QueueItem) =>
  op.intent.kind === "run" && fitsContext(context, contextOf(op));

/** Whether queued input is for this run alone, and so ends with it. Steering for a prompt that was refused may be for none. */
export const endsWith = (op: Operation, item: QueueItem) =>
  (item.queue === "steer" || item.queue === "followUp") && mayTake(op, item);

export function contextOf({ intent }: Operation): Json | undefined {
  return "context" in intent ? intent.context : undefined;
}
