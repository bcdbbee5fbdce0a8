import { type Message, textOf } from "../ports/index.js";
import type { Entry } from "../session/entries.js";
import type { Intent, OperationRecordData, RecordData } from "../session/records.js";
import { addUsage, noUsage } from "../values/usage.js";
import type { LaneState, OpenCall, Operation } from "./state.js";

// The one reduction. A running lane folds each item as it writes it, and recovery folds the same items as it reads
// them, so the two cannot disagree. The functions update `state` in place and depend on nothing else.

function expect(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new Error(problem);
}

/** Folds in an entry that the lane appended. Throws if one writer could not have written it here. */
export function reduceEntry(state: LaneState, entry: Entry): void {
  expect(entry.parentId === state.leafId, "an entry does not follow its lane's leaf");
  const op = state.operation;
  if (entry.type === "message") {
    expect(op, "a message was added outside a run");
    reduceMessage(op, entry.id, entry.message);
  } else if (op) {
    expect(op.calls.length === 0, "an entry parts a call from its result");
    op.writes = op.writes.filter((write) => write.entryId !== entry.id);
    if (entry.type === "model_change") op.contextWindow = null;
    if (entry.type === "compaction") {
      op.step = op.summary = null;
      if (op.overflow === "due") op.overflow = "spent";
      if (op.intent.kind === "compaction") op.owed = false;
    }
  }
  if (entry.type === "compaction") state.shedImages = 0;
  state.leafId = entry.id;
}

function reduceMessage(op: Operation, entryId: string, message: Message): void {
  if (message.role === "toolResult") {
    op.calls.splice(op.calls.indexOf(openCall(op, entryId)), 1);
    return;
  }
  expect(op.calls.length === 0, "a message parts a call from its result");
  if (message.role === "user") {
    op.owed = true;
    op.stopped = false;
    op.overflow = "none";
    op.truncations = 0;
    op.failure = op.step = op.summary = null;
  } else if (message.stopReason !== "aborted") {
    expect(op.step?.resultEntryId === entryId, "a reply has no attempt that reserved its id");
    const { content, stopReason, usage } = message;
    for (const block of content) {
      if (block.type === "toolCall") op.calls.push({ callId: block.callId, toolName: block.name, args: block.args });
    }
    op.owed = stopReason === "pause" || (op.calls.length > 0 && stopReason !== "refusal");
    op.truncations = op.owed && stopReason === "length" ? op.truncations + 1 : 0;
    op.lastReply = { text: textOf(content), stopReason };
    op.step = op.deferred = null;
    op.turns++;
    if (usage) addUsage(op.usage, usage);
    else op.usage.cost = null;
  }
}

/** Folds in a record. Throws if one writer could not have written it here. */
export function reduceRecord(state: LaneState, record: RecordData): void {
  if (record.type === "operation_started") {
    expect(!state.operation, "an operation started while another was open");
    expect(record.sourceLeafId === state.leafId, "an operation did not start at its lane's leaf");
    state.operation = newOperation(record.runId, record.intent);
  } else if (record.type === "message_queued") {
    state.queue.push(record.item);
  } else if (record.type === "message_dequeued") {
    const index = state.queue.findIndex((item) => item.id === record.itemId);
    expect(index >= 0, "input left a queue that it was not in");
    state.queue.splice(index, 1);
  } else {
    expect(state.operation && state.operation.runId === record.runId, `${record.type} belongs to no open operation`);
    reduceOperation(state, state.operation, record);
  }
}

function reduceOperation(state: LaneState, op: Operation, record: OperationRecordData): void {
  if ("usage" in record && record.usage) addUsage(op.usage, record.usage);
  switch (record.type) {
    case "operation_suspended":
      op.suspension = record.suspension;
      // A call that starts again after a suspension has not crashed, so its starts are counted afresh.
      for (const call of op.calls) if (call.started) call.started.count = 0;
      break;
    case "operation_resumed":
      op.suspension = null;
      break;
    case "operation_finished":
      expect(op.calls.length === 0 && op.writes.length === 0, "an operation finished with work left");
      state.queue = state.queue.filter((item) => item.queue === "nextRun");
      state.operation = null;
      break;
    case "budget_changed":
      op.budget = { ...op.budget, ...record.budget };
      break;
    case "abort_requested":
      op.aborting = true;
      if (record.error) op.abortError = record.error;
      op.suspension = null;
      break;
    case "stop_requested":
      op.owed = false;
      op.stopped = true;
      break;
    case "step_attempt":
      expect(op.calls.length === 0 && !op.deferred, "a step started before the last one was answered");
      expect(record.attempt === attemptsAt(op, record.step) + 1, "attempts are out of order");
      op.step = { kind: record.step, attempt: record.attempt, resultEntryId: record.resultEntryId, retryAt: 0 };
      if (record.step !== "assistant") op.summaryRequests = (op.summaryRequests ?? 0) + 1;
      break;
    case "step_failed":
      op.deferred = null;
      if ("contextWindow" in record) op.contextWindow = record.contextWindow ?? op.contextWindow;
      if (record.remedy === "compact") op.overflow = "due";
      if (record.remedy === "shed_images") state.shedImages = record.shedImages;
      if (record.remedy === "give_up") op.failure = record.error;
      op.step = op.step && record.remedy === "retry" ? { ...op.step, retryAt: record.retryAt } : null;
      break;
    case "step_deferred":
      expect(op.step, "a request was deferred without an attempt");
      op.deferred = { model: record.model, handle: record.handle };
      break;
    case "summary_progress":
      op.summary = { text: record.text, offset: record.offset };
      op.step = null;
      break;
    case "tool_started": {
      const call = openCall(op, record.callId);
      const { approval, started } = call;
      expect(!approval || approval.withdrawn || approval.answer?.approved, "a call started without its approval");
      const { effectiveArgs, input, replay, readOnly, idempotencyKey } = record;
      call.started = { effectiveArgs, input, replay, readOnly, idempotencyKey, count: (started?.count ?? 0) + 1 };
      break;
    }
    case "tool_uncertain":
      op.uncertain.push(record.call);
      break;
    case "tool_settled":
      op.uncertain = op.uncertain.filter(({ callId }) => callId !== record.callId);
      for (const { approval } of op.calls) {
        if (approval?.repeats === record.callId && !approval.answer) approval.withdrawn = true;
      }
      if (op.suspension?.pending?.some(({ repeats }) => repeats === record.callId)) op.suspension = null;
      break;
    case "approval_requested": {
      const { args, input, reason, repeats, number } = record;
      openCall(op, record.callId).approval = { args, input, reason, repeats, number };
      break;
    }
    case "approval_answered": {
      const { approval } = openCall(op, record.callId);
      expect(approval && !approval.answer, "an answer has no open request for approval");
      approval.answer = { approved: record.approved, reason: record.reason };
      op.suspension = null;
      break;
    }
    case "child_usage": {
      op.turns += record.turns;
      if (!record.usage) op.usage.cost = null;
      const { started } = openCall(op, record.callId);
      if (started && record.turns > 0) started.count = 1;
      break;
    }
    case "output_rejected":
      op.repairs++;
      break;
    case "write_deferred":
      op.writes.push({ entryId: record.entryId, entry: record.entry });
      break;
    case "leaf_moved":
      state.leafId = record.leafId;
      state.shedImages = 0;
      op.owed = false;
      break;
    default:
      throw new Error(`the type ${JSON.stringify((record satisfies never as RecordData).type)} is unknown`);
  }
}

/** How many attempts a step of this kind has used. */
export function attemptsAt(op: Operation, kind: string): number {
  return op.step?.kind === kind ? op.step.attempt : 0;
}

function openCall(op: Operation, callId: string): OpenCall {
  const call = op.calls.find((candidate) => candidate.callId === callId);
  expect(call, `call ${callId} is not open`);
  return call;
}

function newOperation(runId: string, intent: Intent): Operation {
  return {
    runId,
    intent,
    owed: true,
    stopped: false,
    aborting: false,
    suspension: null,
    failure: null,
    step: null,
    deferred: null,
    summary: null,
    overflow: "none",
    contextWindow: null,
    calls: [],
    uncertain: [],
    writes: [],
    budget: {},
    turns: 0,
    usage: noUsage(),
    lastReply: null,
    truncations: 0,
    repairs: 0,
  };
}
