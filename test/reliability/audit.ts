// The promises, as checks on a session's raw log and on what the outside world saw.
import assert from "node:assert/strict";
import { textOf, unwrap } from "belay-harness";
import { laneOf } from "../../src/core/session/keys.js";
import { reduceEntry, reduceRecord } from "../../src/core/state/reduce.js";
import { idleAt } from "../../src/core/state/state.js";

export const plain = (value) => JSON.parse(JSON.stringify(value));

/** How `pending` lists the request of an `approval_requested` record. */
export const requestId = ({ callId, number }) => (number ? `${callId}-${number}` : callId);

/** The call whose result an item is. A background call's is a record. */
export const resultIdOf = (item) => (item.type === "call_finished" ? item.callId : item.message?.callId);
export const contentOf = (result) => (result?.message ?? result)?.content ?? [];

/** A checkpoint can fall between any two items, so it must go before one looks at an item's neighbours. */
export const withoutCheckpoints = (log) => log.filter(({ type }) => type !== "checkpoint");

/** An item's body, with its `seq`, its lane, and whether it is an entry. */
export function decode({ seq, stream, key, body }) {
  const lane = stream === "session" ? undefined : laneOf(stream);
  return Object.assign(JSON.parse(body), { seq, lane, isEntry: key?.startsWith("entry/") });
}

export async function readLog(storage, id) {
  const handle = unwrap(await storage.open(id, { readOnly: true }));
  const log = [];
  for (;;) {
    const page = unwrap(await handle.read({ after: log.length, limit: 1000 }));
    if (page.length === 0) break;
    log.push(...page.map(decode));
  }
  await handle.close();
  return log;
}

/** Folds every lane from its very first item, which must give each checkpoint. Calls `visit` after each item. */
export function fold(log, visit = (_item, _state) => {}) {
  const lanes = new Map([["main", idleAt(null)]]);
  for (const item of log) {
    if (item.lane === undefined) continue;
    if (!lanes.has(item.lane)) lanes.set(item.lane, idleAt(item.state.leafId));
    const state = lanes.get(item.lane);
    if (item.isEntry) reduceEntry(state, item);
    else if (item.type !== "checkpoint") reduceRecord(state, item);
    else if (JSON.stringify(state) !== JSON.stringify(item.state)) {
      assert.deepEqual(item.state, plain(state), `The checkpoint at ${item.seq} is not the fold of the log before it.`);
    }
    visit(item, state);
  }
  return lanes;
}

/** Promise 4: a provider would accept these messages, and none of them is a stand-in for a lost result. */
export function auditConversation(messages) {
  assert.equal(messages[0]?.role, "user", "A request must start with the user.");
  const open = [];
  for (const message of messages) {
    assert.equal(message.callId, open.shift(), "Each call must have its result directly after it, in call order.");
    if (message.role === "toolResult") assert.doesNotMatch(textOf(message.content), /has no result/);
    else assert.ok(message.content.length > 0, "A message is empty.");
    for (const block of message.content) if (block.type === "toolCall") open.push(block.callId);
  }
  assert.deepEqual(open, [], "A call has no result.");
  const last = messages.at(-1);
  assert.ok(last.role !== "assistant" || last.stopReason === "pause", "A stored reply was asked for again.");
}

/** Promises 2 and 4, of a session whose work is done. `starts` holds each start of a tool that is not read-only. */
export function auditLog(log, starts = []) {
  for (const [lane, state] of fold(log)) assert.equal(state.operation, null, `Lane ${lane} has an open operation.`);
  const runs = new Map();
  const results = new Map();
  const intents = new Map();
  const requests = new Map();
  const answered = new Set();
  const calls = [];
  const items = withoutCheckpoints(log);
  for (const [at, item] of items.entries()) {
    const name = `${item.lane} ${item.runId}`;
    if (item.type === "operation_started") {
      assert.ok(!runs.has(name), `The run ${name} started twice.`);
      runs.set(name, { parentLane: item.intent.parentLane, runId: item.runId });
    }
    if (item.type === "operation_finished") runs.get(name).outcome = item.outcome;
    if (item.type === "approval_requested") requests.set(item.callId, requestId(item));
    if (item.type === "approval_answered") answered.add(requests.get(item.callId));
    // A suspension that is lifted in the same breath keeps nobody waiting.
    if (item.suspension?.pending && !runs.get(name).parentLane && items[at + 1]?.type !== "operation_resumed") {
      assert.ok(
        !item.suspension.pending.some(({ callId }) => answered.has(callId)),
        "A run waits for an answer that it has.",
      );
    }
    if (item.type === "tool_started") intents.set(item.callId, item);
    if (item.message?.role === "assistant") calls.push(...item.message.content.flatMap((block) => block.callId ?? []));
    if (item.type === "call_finished") results.set(item.callId, item);
    if (item.message?.role !== "toolResult") continue;
    assert.ok(!results.has(item.id), `The call ${item.id} has two results.`);
    results.set(item.id, item.message);
  }
  assert.deepEqual([...results.keys()].sort(), calls.sort(), "Calls and results must match.");

  const settled = new Set(log.flatMap(({ name, value }) => (value?.settled ? name : [])));
  for (const { callId, toolName, delegates, replay } of starts) {
    if (settled.has(callId) || replay === "steps") continue;
    assert.ok(intents.has(callId), `${toolName} started, and the session does not know.`);
    const text = textOf(results.get(callId).content);
    assert.doesNotMatch(text, /(^|\n)Not run/, `${toolName} started, and the model was told that it did not.`);
    if (delegates || !/interrupted/.test(text)) continue;
    // The host of each run above the call must hear of it.
    for (let intent = intents.get(callId); intent; ) {
      const { outcome, parentLane, runId } = runs.get(`${intent.lane} ${intent.runId}`);
      const told = outcome.uncertain?.some((call) => call.callId === callId);
      assert.ok(told, `${toolName} was cut off, and the outcome on ${intent.lane} does not list it as uncertain.`);
      intent = parentLane && intents.get(runId);
    }
  }
}
