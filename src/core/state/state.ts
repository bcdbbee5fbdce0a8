import type { Json, JsonObject, ModelRef, StopReason, Usage } from "../ports/index.js";
import type { EntryData } from "../session/entries.js";
import type {
  ApprovalRequest,
  Budget,
  CallInfo,
  ErrorInfo,
  Intent,
  QueueItem,
  StepKind,
  Suspension,
  ToolStart,
} from "../session/records.js";

// Checkpoints store these shapes, so they are part of the format.

/** A call of the last reply that has no result yet. */
export interface OpenCall {
  callId: string;
  toolName: string;
  args: JsonObject;
  /** The last request. It is `withdrawn` when the call that it would have repeated is settled before it is answered. */
  approval?: ApprovalRequest & { answer?: { approved: boolean; reason?: string }; withdrawn?: true };
  /** `count` is how often it has started with no progress in between. */
  started?: ToolStart & { count: number };
}

/** An operation that was accepted and has not finished. */
export interface Operation {
  runId: string;
  intent: Intent;
  /** Whether a reply or a summary is still to come. */
  owed: boolean;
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
  deferred: { model: ModelRef; handle: Json } | null;
  summary: { text: string; offset: number } | null;
  /** Each input may overflow the window once. */
  overflow: "none" | "due" | "spent";
  /** The window, as an overflow revealed it. */
  contextWindow: number | null;
  calls: OpenCall[];
  uncertain: CallInfo[];
  writes: { entryId: string; entry: EntryData }[];
  /** What `prompt` and `resume` set, over the harness's budget. */
  budget: Budget;
  turns: number;
  /** Requests for summaries, which count against the budget as turns do. */
  summaryRequests?: number;
  usage: Usage;
  lastReply: { text: string; stopReason: StopReason } | null;
  /** Replies in a row that the output limit cut inside their calls. */
  truncations: number;
  /** Answers that did not fit the output schema. */
  repairs: number;
}

/** All that decides what a lane does next. */
export interface LaneState {
  leafId: string | null;
  queue: QueueItem[];
  /** How many of the context's oldest images are left out of requests. */
  shedImages: number;
  operation: Operation | null;
}

export function idleAt(leafId: string | null): LaneState {
  return { leafId, queue: [], shedImages: 0, operation: null };
}
