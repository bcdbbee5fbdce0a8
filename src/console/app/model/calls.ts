import type { ContentBlock, JsonObject } from "../../../core/ports/index.js";
import type { Progress } from "../../../core/session/facts.js";
import type { CallInfo } from "../../../core/session/records.js";
import type { Decision } from "../../decisions.js";
import type { LogFact, LogItem } from "../../log-page.js";

/** All that the log says of one tool call. `args` are the model's. */
export interface Call extends CallInfo {
  lane: string;
  /** The reply that asked for it. A copy of one branch may lack it. */
  entryId?: string;
  argsError?: string;
  /** The arguments after the schema, the hooks and the approver, once those are known. */
  finalArgs?: JsonObject;
  /** Where an open call stands. */
  phase: "asked" | "approval" | "running" | "waiting";
  /** The signal that it last waited for. A sleep has none. */
  signal?: string;
  isBackground?: boolean;
  result?: { content: ContentBlock[]; isError: boolean };
  /** Whether its effect is unknown or, if it was, how that ended. */
  uncertainty?: "open" | "settled" | "recovered" | "repeated";
  /** Which of its steps are uncertain. */
  uncertainSteps?: string[];
  steps?: Map<string, Progress["status"]>;
  decisions: Decision[];
}

/** A second request to approve a call has the call's id and a number. */
export const callIdOf = (requestId: string) => requestId.replace(/-\d+$/, "");

/** A session's tool calls. */
export class Calls {
  readonly byId = new Map<string, Call>();
  /** The calls whose effect is unknown. */
  readonly uncertain = new Set<Call>();
  /** The uncertain calls whose key a later call has taken over. */
  readonly #repeated = new Set<string>();

  add(item: LogItem): void {
    if (item.type === "fact") this.#addFact(item);
    else if (item.type === "message") {
      const { message, lane, id: entryId } = item;
      for (const block of message.content) {
        if (block.type !== "toolCall") continue;
        const { callId, name: toolName, args, argsError } = block;
        Object.assign(this.#ensure({ callId, toolName, args }, lane), { args, argsError, lane, entryId });
      }
      // The entry of a background call only says that it was accepted.
      if (message.role === "toolResult" && !this.byId.get(message.callId)?.isBackground) {
        this.#change(message.callId, { result: message });
      }
    } else if (item.type === "approval_requested") {
      this.#change(item.callId, { phase: "approval", finalArgs: item.args });
    } else if (item.type === "approval_answered") {
      this.#change(item.callId, { phase: "asked", ...(item.edited && { finalArgs: item.edited.args }) });
    } else if (item.type === "tool_started") {
      this.#change(item.callId, { phase: "running", finalArgs: item.effectiveArgs });
      if (item.idempotencyKey) this.#repeated.add(item.idempotencyKey);
    } else if (item.type === "wait_opened")
      this.#change(item.wait.callId, { phase: "waiting", signal: item.wait.name });
    else if (item.type === "wait_closed") this.#change(item.callId, { phase: "running" });
    else if (item.type === "background_started") this.#change(item.call.callId, { isBackground: true });
    else if (item.type === "call_finished") this.#change(item.callId, { result: item });
  }

  /** A call that was cut off has a result without another start, so a person or its `recover` has found that out. */
  noteFoundResult(callId: string): void {
    const call = this.byId.get(callId);
    if (call) call.uncertainty ??= call.decisions.at(-1)?.kind === "done" ? "settled" : "recovered";
  }

  #addFact(fact: LogFact): void {
    if (fact.kind === "step" && fact.value) {
      const name = /^\S+ step (.*)/s.exec(fact.name)?.[1];
      const call = this.byId.get(fact.value.callId);
      if (call && name) call.steps = (call.steps ?? new Map()).set(name, fact.value.status);
    }
    if (fact.kind !== "uncertain") return;
    const { value } = fact;
    const call = value ? this.#ensure(value, value.lane ?? "main") : this.byId.get(fact.name);
    if (!call) return;
    if (value && !value.settled) {
      Object.assign(call, { uncertainty: "open", finalArgs: value.args, uncertainSteps: value.steps });
      this.uncertain.add(call);
    } else if (this.uncertain.delete(call)) {
      call.uncertainty = value ? "settled" : this.#repeated.has(call.callId) ? "repeated" : "recovered";
    }
  }

  #ensure({ callId, toolName, args }: CallInfo, lane: string): Call {
    const call = this.byId.get(callId) ?? { callId, toolName, args, lane, phase: "asked", decisions: [] };
    this.byId.set(callId, call);
    return call;
  }

  #change(callId: string, change: Partial<Call>): void {
    Object.assign(this.byId.get(callId) ?? {}, change);
  }
}
