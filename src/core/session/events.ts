import {
  type AssistantMessage,
  type ContentBlock,
  type Json,
  type ModelDelta,
  type ModelRef,
  messageOf,
  type Usage,
} from "../ports/index.js";
import { clone } from "../values/json.js";
import type { Entry, Settings } from "./entries.js";
import type { CallInfo, ErrorInfo, Outcome, QueueItem, StepKind } from "./records.js";
import type { Writer } from "./writer.js";

/** Why a compaction happens. */
export type CompactionReason = "manual" | "threshold" | "overflow";

/** What an event says. */
export type LaneEvent =
  | { type: "run_start" | "run_resume"; parentLane?: string }
  | { type: "run_suspend" | "run_end"; outcome: Outcome }
  | { type: "turn_start" | "turn_end"; turn: number }
  | { type: "message_start"; model: ModelRef; attempt: number }
  | { type: "message_update"; assistantMessageEvent: ModelDelta }
  | { type: "message_end"; message: AssistantMessage }
  | ({ type: "tool_start" } & CallInfo)
  | { type: "tool_update"; callId: string; toolName: string; progress: Json }
  | {
      type: "tool_end";
      callId: string;
      toolName: string;
      content: ContentBlock[];
      isError: boolean;
      uncertain: boolean;
    }
  | { type: "tool_settled"; callId: string; toolName: string; status: "done" | "not_run"; by?: string }
  | ({ type: "background_start" } & CallInfo)
  | { type: "background_end"; callId: string; toolName: string; outcome: Outcome }
  | { type: "signal_received"; name: string; by?: string }
  | { type: "signal_rejected"; name: string; callId: string; message: string }
  // What was streamed since `message_start` is void.
  | { type: "retry"; step: StepKind; attempt: number; delayMs: number; error: ErrorInfo }
  | { type: "entry_added"; entry: Entry }
  | { type: "queue_update"; queue: Pick<QueueItem, "id" | "queue">[] }
  | { type: "config_update"; settings: Settings }
  | { type: "fact_update"; kind: "name" | "label" | "app"; name: string; value: Json }
  | { type: "compaction_start"; reason: CompactionReason; tokens: number }
  | { type: "compaction_end"; reason: CompactionReason; status: Outcome["status"] }
  | { type: "navigation_start"; targetId: string | null }
  | { type: "navigation_end"; outcome: Outcome }
  | { type: "lane_created"; leafId: string | null }
  | { type: "usage"; step: StepKind; model: ModelRef; usage: Usage }
  // Something was left out of a request, or changed, so that a model would take it.
  | { type: "concession"; model: ModelRef; message: string }
  | { type: "handler_error"; handler: string; message: string }
  // The harness has closed, and this is its last event.
  | { type: "close" }
  | { type: "fault"; error: ErrorInfo };

/** Something that happened on a lane, as plain JSON. `runId` is there while an operation is open. */
export type HarnessEvent = LaneEvent & { lane: string; runId?: string };

/** Receives events. What it throws is reported as `handler_error` and harms nothing. */
export type Listener = (event: HarnessEvent) => unknown;

/** Delivers events in order, each after the writes that came before it. */
export class EventBus {
  readonly #writer: Writer;
  /** Replaced and never changed, so that an event reaches just those who listened when it happened. */
  #subscriptions: readonly { listener: Listener; active: boolean }[] = [];

  constructor(writer: Writer) {
    this.#writer = writer;
  }

  subscribe(listener: Listener): () => void {
    const subscription = { listener, active: true };
    this.#subscriptions = [...this.#subscriptions, subscription];
    return () => {
      subscription.active = false;
      this.#subscriptions = this.#subscriptions.filter((other) => other !== subscription);
    };
  }

  emit(lane: string, data: LaneEvent, runId?: string): void {
    const subscriptions = this.#subscriptions;
    if (subscriptions.length === 0) return;
    const event = clone({ ...data, lane, runId });
    const deliver = () => {
      for (const { listener, active } of subscriptions) if (active) this.deliver(listener, event);
    };
    // After a fault nothing is ever committed again.
    if (data.type === "fault") deliver();
    else this.#writer.afterCommit(deliver);
  }

  /** Sends the last event, and waits for what the listeners do about it, such as flushing. */
  async close(lane: string): Promise<void> {
    await Promise.allSettled(this.#subscriptions.map(async ({ listener }) => listener({ type: "close", lane })));
  }

  /** Calls a listener, and reports what it throws. */
  deliver(listener: Listener, event: HarnessEvent): void {
    const report = (thrown: unknown) => {
      if (event.type === "handler_error") return;
      this.emit(event.lane, { type: "handler_error", handler: "listener", message: messageOf(thrown) });
    };
    try {
      const result = listener(event);
      if (result instanceof Promise) result.catch(report);
    } catch (thrown) {
      report(thrown);
    }
  }
}
