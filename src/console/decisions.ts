import { ASK_USER } from "../agent/ask-user.js";
import type { Json } from "../core/ports/index.js";
import type { LogItem } from "./log-page.js";

/** What someone decided about a call. */
export interface Decision {
  kind: "approved" | "edited" | "denied" | "expired" | "answered" | "signalled" | "done" | "not_run" | "step_settled";
  callId: string;
  /** Absent if the call was made before the part of the log that was read. */
  toolName?: string;
  by?: string;
  at: number;
  /** The reason for a denial, or the answer to a question. */
  note?: Json;
}

/** A decision in the list across sessions. */
export type SessionDecision = Decision & { sessionId: string };

/** Finds the decisions in a log, from any point on. */
export class DecisionReader {
  readonly #toolNames = new Map<string, string>();
  readonly #signals = new Map<string, Pick<Decision, "kind" | "by" | "at" | "note">>();
  readonly #isSettled = new Map<string, boolean>();

  /** The decision that the next item completes, if it does. */
  read(item: LogItem): Decision | undefined {
    const decision = this.#find(item);
    return decision && { toolName: this.#toolNames.get(decision.callId), ...decision };
  }

  #find(item: LogItem): Decision | undefined {
    const at = item.timestamp;
    if (item.type === "message") {
      for (const block of item.message.content) {
        if (block.type === "toolCall") this.#toolNames.set(block.callId, block.name);
      }
    } else if (item.type === "approval_answered") {
      const { callId, by, approved, edited, expired, reason } = item;
      if (expired) return { kind: "expired", callId, at };
      return { kind: approved ? (edited ? "edited" : "approved") : "denied", callId, by, at, note: reason };
    } else if (item.type === "signal_received") {
      const { signal, by, value } = item;
      this.#signals.set(signal.id, { kind: signal.name === ASK_USER ? "answered" : "signalled", by, at, note: value });
    } else if (item.type === "wait_closed") {
      const signal = this.#signals.get(item.signalId ?? "");
      return signal && { ...signal, callId: item.callId };
    } else if (item.type === "fact" && item.kind === "uncertain" && item.value) {
      const { callId, toolName, settled, steps } = item.value;
      const wasSettled = this.#isSettled.get(callId);
      this.#isSettled.set(callId, settled !== undefined);
      // A failed call with steps is stored as settled from the start, though nobody decided anything.
      if (!settled || (wasSettled ?? settled.by === undefined)) return undefined;
      return { kind: steps ? "step_settled" : settled.status, callId, toolName, by: settled.by, at };
    }
    return undefined;
  }
}
