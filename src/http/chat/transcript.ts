import { ASK_USER, questionOf } from "../../agent/ask-user.js";
import { type AssistantMessage, type ContentBlock, textOf, type UserMessage } from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";
import type { CallInfo, LaneRecord, Suspension } from "../../core/session/records.js";
import { MAIN } from "../../core/state/checkpoint.js";
import {
  type LaterPart,
  type Reply,
  type RunState,
  type Step,
  type ToolPart,
  toOutput,
  toUserParts,
  type UserTurn,
} from "./messages.js";

/** A message that is sent again, to be answered anew, needs a new run. That run's id is the message's with this. */
const AGAIN = /~again-[\da-f]{8}$/;
export const anotherRunId = (messageId: string) => `${messageId}~again-${crypto.randomUUID().slice(0, 8)}`;
export const messageIdOf = (runId: string) => runId.replace(AGAIN, "");

/**
 * The main lane's branch as a chat, folded from its entries and records in the order written. A user's message has the
 * id of the request that brought it, so that a browser finds its own again.
 */
export class Transcript {
  readonly turns: (UserTurn | Reply)[] = [];
  #run: RunState = { status: "completed" };
  /** Ids for the user's next messages: that of queued input which has just been taken, or else of the run. */
  #itemId: string | undefined;
  #promptId: string | undefined;
  /** The calls that the model has asked for. One is shown only once it starts, waits for approval or is refused. */
  readonly #asked = new Map<string, CallInfo>();
  readonly #shown = new Map<string, ToolPart>();
  readonly #started = new Set<string>();
  readonly #inBackground = new Set<string>();

  /** The reply that new steps go to. */
  get lastReply(): Reply | undefined {
    return this.turns.at(-1) as Reply | undefined;
  }

  /** Where a user's message is among the turns, or -1. */
  indexOf(messageId: string): number {
    return this.turns.findLastIndex(({ role, id }) => role === "user" && id === messageId);
  }

  /** Takes an entry of the branch. */
  addEntry(entry: Entry): void {
    if (entry.type !== "message") return;
    const { message } = entry;
    if (message.role === "assistant") this.#addStep(entry.id, message);
    else if (message.role === "user") this.#addInput(entry, message);
    else {
      const call = this.#asked.get(message.callId);
      // A copy of a session has no records, so there a call is known only by its result.
      if (call && !message.isError && !this.#started.has(call.callId)) this.#addUnrecorded(call, message.content);
      if (call) this.#show(call);
      this.addResult(message, this.#inBackground.has(message.callId));
    }
  }

  /** Takes the result of a call of any lane. It matters only if the call is shown. */
  addResult(
    { callId, content, isError }: { callId: string; content: ContentBlock[]; isError: boolean },
    isEarly = false,
  ) {
    const part = this.#shown.get(callId);
    if (!part || part.state === "output-denied") return;
    // An abort ends a call that nobody has answered for.
    if (part.approval?.approved === undefined) part.approval = undefined;
    if (isError) setState(part, { state: "output-error", errorText: textOf(content) });
    else setState(part, { state: "output-available", output: toOutput(content), preliminary: isEarly || undefined });
  }

  /** Takes a record of the main lane, or of a subagent or background call below it. */
  addRecord(record: LaneRecord): void {
    const isMain = record.lane === MAIN;
    switch (record.type) {
      case "operation_started":
        if (!isMain || record.intent.kind !== "run") return;
        this.#run = { runId: record.runId, status: "running" };
        this.#promptId = record.runId;
        break;
      case "operation_suspended":
        this.#ask(record.suspension);
        this.#update(record, { status: "suspended", ...pick(record.suspension) });
        break;
      case "operation_resumed":
        this.#update(record, { status: "running" });
        break;
      case "operation_finished":
        this.#update(record, { status: record.outcome.status, error: record.outcome.error });
        break;
      case "message_dequeued":
        if (isMain && record.consumed) this.#itemId = record.itemId;
        break;
      case "background_started":
        this.#inBackground.add(record.call.callId);
        if (this.lastReply) this.lastReply.hasEffects = true;
        break;
      case "tool_started": {
        const { callId, toolName, effectiveArgs: args } = record;
        const part = isMain ? this.#show({ callId, toolName, args }) : this.#shown.get(callId);
        if (part) part.input = args;
        this.#started.add(callId);
        if (this.lastReply && !record.readOnly) this.lastReply.hasEffects = true;
        break;
      }
      case "approval_answered": {
        const { approved, reason } = record;
        const part = this.#shown.get(record.callId);
        if (!part?.approval) return;
        part.approval = { id: part.approval.id, approved, reason };
        setState(part, { state: approved ? "input-available" : "output-denied" });
        break;
      }
      case "call_finished":
        this.addResult(record);
        break;
      case "wait_opened": {
        const text = isMain ? questionOf(record.wait) : undefined;
        if (text !== undefined) this.#addPart({ type: "text", text });
        break;
      }
      case "signal_received": {
        const { signal, value: text } = record;
        const isAnswer = isMain && signal.name === ASK_USER && signal.callId && typeof text === "string";
        if (isAnswer) this.#addTurn({ role: "user", id: signal.id, parts: [{ type: "text", text }] }, signal.id);
        break;
      }
    }
  }

  /** A reply shares its run's state, so this changes the object. */
  #update({ lane, runId }: { lane: string; runId: string }, state: RunState): void {
    if (lane !== MAIN || runId !== this.#run.runId) return;
    Object.assign(this.#run, { reason: undefined, wakeAt: undefined, error: undefined }, state);
  }

  #addInput({ id: entryId, parentId }: Entry, { content, resultOf }: UserMessage): void {
    const itemId = this.#itemId;
    this.#itemId = undefined;
    if (resultOf) {
      const { callId: id, toolName, isError } = resultOf;
      // The first block only tells the model where the rest is from.
      this.#addPart({
        type: "data-background-result",
        id,
        data: { toolName, isError, output: toOutput(content.slice(1)) },
      });
      if (this.lastReply) this.lastReply.run = this.#run;
      return;
    }
    const id = itemId ?? this.#promptId ?? entryId;
    if (itemId === undefined) this.#promptId = undefined;
    this.#addTurn({ role: "user", id: messageIdOf(id), parts: toUserParts(content), parentId }, id);
  }

  #addUnrecorded({ callId, toolName, args }: CallInfo, result: ContentBlock[]): void {
    const text = questionOf({ name: toolName, data: args });
    if (text !== undefined) {
      this.#addPart({ type: "text", text });
      this.#addTurn({ role: "user", id: callId, parts: toUserParts(result) }, callId);
    } else if (this.lastReply) this.lastReply.hasEffects = true;
  }

  /** Every message of the user's is followed by a reply, which is empty at first. */
  #addTurn(turn: UserTurn, requestId: string): void {
    const last = this.lastReply;
    const isSameRun = last?.run === this.#run;
    if (last && isSameRun && last.steps.length === 0) return void this.turns.splice(-1, 0, turn);
    if (last && isSameRun) last.run = { runId: last.run.runId, status: "completed" };
    this.turns.push(turn, this.#newReply(requestId));
  }

  #newReply(requestId: string): Reply {
    return { role: "assistant", id: `${requestId}-reply`, steps: [], run: this.#run, hasEffects: false };
  }

  #addStep(entryId: string, { content }: AssistantMessage): void {
    this.#promptId = undefined;
    if (content.length === 0) return;
    if (!this.lastReply) this.turns.push(this.#newReply(entryId));
    const step: Step = { reasoning: "", text: textOf(content), parts: [] };
    for (const block of content) {
      if (block.type === "thinking") step.reasoning += block.text;
      if (block.type === "toolCall") this.#asked.set(block.callId, { ...block, toolName: block.name });
      for (const source of block.type === "providerTool" ? block.sources : []) {
        step.parts.push({ type: "source-url", sourceId: `${entryId}-${step.parts.length}`, ...source });
      }
    }
    this.lastReply?.steps.push(step);
  }

  #addPart(part: LaterPart, inNewStep = false): void {
    const steps = this.lastReply?.steps;
    if (inNewStep || steps?.length === 0) steps?.push({ reasoning: "", text: "", parts: [] });
    steps?.at(-1)?.parts.push(part);
  }

  /** A question is shown as text, and its answer as the user's message, so its call is not. */
  #show({ callId, toolName, args }: CallInfo, inNewStep = false): ToolPart | undefined {
    if (!this.#shown.has(callId) && toolName !== ASK_USER) {
      const part: ToolPart = { type: `tool-${toolName}`, toolCallId: callId, state: "input-available", input: args };
      this.#shown.set(callId, part);
      this.#addPart(part, inNewStep);
    }
    return this.#shown.get(callId);
  }

  #ask({ pending = [] }: Suspension): void {
    for (const { callId: id, toolName, args } of pending) {
      const callId = id.replace(/-\d+$/, "");
      // The SDK sends verdicts when the last step has no open call, so a subagent's must not share its parent's step.
      const part = this.#show({ callId, toolName, args }, !this.#asked.has(callId));
      if (!part || part.approval?.id === id) continue;
      Object.assign(part, { input: args, approval: { id } });
      setState(part, { state: "approval-requested" });
    }
  }
}

const pick = ({ reason, wakeAt, error }: Suspension) => ({ reason, wakeAt, error });

function setState(part: ToolPart, state: Pick<ToolPart, "state" | "output" | "errorText" | "preliminary">): void {
  Object.assign(part, { output: undefined, errorText: undefined, preliminary: undefined }, state);
}
