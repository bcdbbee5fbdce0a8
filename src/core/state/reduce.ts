import { type Message, textOf, type Usage } from "../ports/index.js";
import type { Entry } from "../session/entries.js";
import type { Intent, OperationRecordData, Outcome, QueueItem, RecordData } from "../session/records.js";
import { answerOf } from "../values/reply.js";
import { addUsage, noUsage } from "../values/usage.js";
import { endsWith, type LaneState, type OpenCall, type Operation, payerOf, type SharedBudget } from "./state.js";
import { liveSignals } from "./wait.js";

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
    if (entry.type === "model_change") {
      op.contextWindow = null;
      delete op.outage;
    }
    if (entry.type === "compaction") {
      op.step = op.summary = null;
      if (op.overflow === "due") op.overflow = "spent";
      if (op.intent.kind === "compaction") op.needsReply = false;
    }
  }
  state.leafId = entry.id;
}

function reduceMessage(op: Operation, entryId: string, message: Message): void {
  if (message.role === "toolResult") {
    op.calls.splice(op.calls.indexOf(openCall(op, entryId)), 1);
    return;
  }
  expect(op.calls.length === 0, "a message parts a call from its result");
  if (message.role === "user") {
    op.needsReply = true;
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
    op.needsReply = stopReason === "pause" || (op.calls.length > 0 && stopReason !== "refusal");
    op.truncations = op.needsReply && stopReason === "length" ? op.truncations + 1 : 0;
    op.lastReply = { text: answerOf(content), stopReason };
    op.overflow = "none";
    op.step = op.deferred = null;
    delete op.outage;
    op.turns++;
    addCost(op.usage, usage);
  }
}

/** Folds in a record. Throws if one writer could not have written it here. */
export function reduceRecord(state: LaneState, record: RecordData): void {
  switch (record.type) {
    case "operation_started":
      expect(!state.operation, "an operation started while another was open");
      expect(record.sourceLeafId === state.leafId, "an operation did not start at its lane's leaf");
      state.operation = newOperation(record.runId, record.intent);
      break;
    case "message_queued":
      state.queue.push(record.item);
      break;
    case "message_dequeued":
      take(state.queue, ({ id }) => id === record.itemId, "input left a queue that it was not in");
      break;
    case "wait_opened":
      expect(!state.waits.some(({ callId }) => callId === record.wait.callId), "a call has two waits");
      state.waits.push({ ...record.wait });
      break;
    case "wait_closed":
      take(state.waits, ({ callId }) => callId === record.callId, "a wait closed that was not open");
      if (record.willReopen) break;
      if (record.signalId) take(state.signals, ({ id }) => id === record.signalId, "a signal was used twice");
      state.signals = state.signals.filter(({ callId }) => callId !== record.callId);
      break;
    case "signal_received":
      state.signals = [...liveSignals(state, record.signal.at), record.signal];
      break;
    case "signal_rejected":
      take(state.signals, ({ id }) => id === record.signalId, "a signal was used twice");
      for (const wait of state.waits) if (wait.callId === record.callId) wait.rejected = record.problem;
      break;
    case "background_spent":
      charge(state, record.causedBy, record.turns, record.usage);
      break;
    case "background_ended":
      take(state.background, ({ callId }) => callId === record.callId, "a background call ended twice");
      break;
    default:
      expect(state.operation && state.operation.runId === record.runId, `${record.type} belongs to no open operation`);
      reduceOperation(state, state.operation, record);
  }
}

/** Removes the element that must be there. */
function take<T>(list: T[], matches: (element: T) => boolean, problem: string): void {
  const index = list.findIndex(matches);
  expect(index >= 0, problem);
  list.splice(index, 1);
}

/** A turn that reported no usage has a cost that nobody knows. */
function addCost(total: Usage, usage: Usage | undefined): void {
  if (usage) addUsage(total, usage);
  else total.cost = null;
}

function charge(state: LaneState, payer: string, turns: number, usage: Usage | undefined): SharedBudget | undefined {
  const shared = state.budgets.find(({ runId }) => runId === payer);
  if (!shared) return undefined;
  shared.turns += turns;
  addCost(shared.usage, usage);
  return shared;
}

function finishOperation(state: LaneState, op: Operation, { status }: Outcome): void {
  expect(op.calls.length === 0 && op.writes.length === 0, "an operation finished with work left");
  state.operation = null;
  const payer = payerOf(op);
  // What an aborted run had set going starts no further run.
  const muted = (item: QueueItem): QueueItem =>
    status === "aborted" && item.causedBy === payer ? { ...item, queue: "nextRun" } : item;
  state.queue = state.queue.filter((item) => !endsWith(op, item)).map(muted);
  const shared = charge(state, payer, op.turns + op.summaryRequests, op.usage);
  if (!shared) return;
  shared.budget = { ...shared.budget, ...op.budget };
  const payers = new Set([...state.background, ...state.queue].map(({ causedBy }) => causedBy));
  state.budgets = state.budgets.filter(({ runId }) => payers.has(runId));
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
    case "suspension_lifted":
      op.suspension = null;
      break;
    case "operation_finished":
      finishOperation(state, op, record.outcome);
      break;
    case "budget_changed":
      op.budget = { ...op.budget, ...record.budget };
      break;
    case "abort_requested":
      op.aborting = true;
      op.abortError = record.error;
      op.suspension = null;
      break;
    case "stop_requested":
      op.needsReply = false;
      op.stopped = true;
      break;
    case "step_attempt":
      expect(op.calls.length === 0 && !op.deferred, "a step started before the last one was answered");
      expect(record.attempt === attemptsAt(op, record.step) + 1, "attempts are out of order");
      op.step = { kind: record.step, attempt: record.attempt, resultEntryId: record.resultEntryId, retryAt: 0 };
      if (record.step !== "assistant") op.summaryRequests++;
      break;
    case "step_failed":
      reduceFailure(op, record);
      break;
    case "side_usage":
      break;
    case "step_returned":
    case "lock_lost":
      if (op.step && hasAttemptInFlight(op)) {
        op.step.attempt--;
        if (op.step.kind !== "assistant") op.summaryRequests--;
      }
      for (const { started } of op.calls) if (started?.count) started.count--;
      break;
    case "step_deferred":
      delete op.outage;
      expect(op.step, "a request was deferred without an attempt");
      op.deferred = { model: record.model, handle: record.handle };
      break;
    case "summary_progress":
      op.summary = { text: record.text, offset: record.offset };
      delete op.outage;
      op.step = null;
      break;
    case "tool_started": {
      const call = openCall(op, record.callId);
      const { approval } = call;
      expect(!approval || approval.withdrawn || approval.answer?.approved, "a call started without its approval");
      const { effectiveArgs, input, replay, readOnly, idempotencyKey, onceKey, firstArgs } = record;
      const count = (call.started?.count ?? 0) + 1;
      call.started = { effectiveArgs, input, replay, readOnly, idempotencyKey, onceKey, firstArgs, count };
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
      const { args, input, reason, repeats, number, expiresAt } = record;
      const call = openCall(op, record.callId);
      call.approval = { args, input, reason, repeats, number, expiresAt, isEdited: call.approval?.isEdited };
      break;
    }
    case "approval_answered": {
      const { approval } = openCall(op, record.callId);
      expect(approval && !approval.answer, "an answer has no open request for approval");
      const { approved, reason, by, edited, expired } = record;
      approval.answer = { approved, reason, by, edited, expired };
      if (edited) approval.isEdited = true;
      op.suspension = null;
      break;
    }
    case "call_finished":
      take(op.calls, ({ callId }) => callId === record.callId, "a background call finished twice");
      op.result = { content: record.content, isError: record.isError };
      op.lastReply = { text: textOf(record.content), stopReason: "stop" };
      op.needsReply = false;
      break;
    case "background_started": {
      const causedBy = payerOf(op);
      state.background.push({ ...record.call, runId: op.runId, causedBy });
      const isShared = state.budgets.some(({ runId }) => runId === causedBy);
      if (!isShared) state.budgets.push({ runId: causedBy, budget: {}, turns: 0, usage: noUsage() });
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
      op.needsReply = false;
      break;
    default:
      throw new Error(`the type ${JSON.stringify((record satisfies never as RecordData).type)} is unknown`);
  }
}

function reduceFailure(op: Operation, failure: OperationRecordData & { type: "step_failed" }): void {
  const { error } = failure;
  op.deferred = null;
  op.step = op.step && failure.remedy === "retry" ? { ...op.step, retryAt: failure.retryAt } : null;
  if ("contextWindow" in failure) op.contextWindow = failure.contextWindow ?? op.contextWindow;
  if (failure.remedy === "compact") {
    op.overflow = "due";
    op.overflowMessage = error.message;
  } else if (failure.remedy === "wait") {
    const { since = failure.at, waits = 0 } = op.outage ?? {};
    op.outage = { since, waits: waits + 1, wakeAt: failure.wakeAt, error };
  } else if (failure.remedy === "give_up") {
    op.failure = error;
  }
}

export function hasAttemptInFlight({ step, deferred }: Operation): boolean {
  return Boolean(step?.attempt && !step.retryAt && !deferred);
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
    needsReply: true,
    stopped: false,
    aborting: false,
    suspension: null,
    failure: null,
    step: null,
    deferred: null,
    summary: null,
    overflow: "none",
    contextWindow: null,
    calls: intent.kind === "call" ? [{ ...intent.call }] : [],
    uncertain: [],
    writes: [],
    budget: {},
    turns: 0,
    summaryRequests: 0,
    usage: noUsage(),
    lastReply: null,
    truncations: 0,
    repairs: 0,
  };
}
