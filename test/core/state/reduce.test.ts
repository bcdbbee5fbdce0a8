// The fold, item by item: what a lane has written, and the state that must follow.
import { describe, expect, test } from "vitest";
import { hasAttemptInFlight, reduceEntry, reduceRecord } from "../../../src/core/state/reduce.js";
import { idleAt } from "../../../src/core/state/state.js";
import { SIGNAL_AGE_MS } from "../../../src/core/state/wait.js";

/** Folds records, and entries that are wrapped in `entry`. Each gets the run and the leaf that the lane is at. */
function stateAfter(...items) {
  const state = idleAt(null);
  for (const item of structuredClone(items.flat(Infinity))) {
    if (item.isEntry) reduceEntry(state, { parentId: state.leafId, ...item });
    else reduceRecord(state, { runId: state.operation?.runId, sourceLeafId: state.leafId, ...item });
  }
  return state;
}
const opAfter = (...items) => stateAfter(...items).operation;

const usage = (input, cost = input) => ({ input, output: 0, cacheRead: 0, cacheWrite: 0, cost });
const ERROR = { name: "Error", code: "provider_failed", message: "No." };
const record = (type, more = {}) => ({ type, ...more });
const entry = (type, id = type) => ({ isEntry: true, type, id });
const message = (id, role, more = {}) => ({ ...entry("message", id), message: { role, content: [], ...more } });

const start = (intent = {}, runId = "run") =>
  record("operation_started", { runId, intent: { kind: "run", ...intent } });
const finish = (status = "completed") => record("operation_finished", { outcome: { status } });
const user = message("user", "user");
const attempt = (attempt = 1, step = "assistant") => record("step_attempt", { step, attempt, resultEntryId: "reply" });
const failed = (remedy, more = {}) => record("step_failed", { remedy, error: ERROR, ...more });
const said = (more = {}) => message("reply", "assistant", { stopReason: "stop", ...more });
const reply = (more = {}) => [attempt(), said(more)];
const asks = (ids, stopReason = "stop") =>
  reply({ stopReason, content: ids.map((callId) => ({ type: "toolCall", callId, name: "pay", args: {} })) });
const result = (callId) => message(callId, "toolResult");
const started = (callId = "a") => record("tool_started", { callId, effectiveArgs: { n: 1 }, replay: "safe" });
const request = (callId = "a", more = {}) => record("approval_requested", { callId, args: {}, ...more });
const answer = (more = {}) => record("approval_answered", { callId: "a", approved: true, ...more });
const suspend = (more = {}) => record("operation_suspended", { suspension: { reason: "approval", ...more } });
const settled = (callId) => record("tool_settled", { callId });
const deferred = record("step_deferred", { model: "m", handle: "h" });
const progress = record("summary_progress", { text: "So far", offset: 7 });
const outage = (at = 10) => failed("wait", { at, wakeAt: at + 5 });
const write = (entryId) => record("write_deferred", { entryId, entry: {} });
const queued = (id, queue, more = {}) => record("message_queued", { item: { id, queue, ...more } });
const wait = (callId) => record("wait_opened", { wait: { callId, name: "bell", openedAt: 0 } });
const closed = (callId, more = {}) => record("wait_closed", { callId, ...more });
const signal = (id, more = {}) => record("signal_received", { signal: { id, name: "other", at: 0, ...more } });
const background = (callId) => record("background_started", { call: { callId } });
const ended = (callId) => record("background_ended", { callId });
const spent = (causedBy, usage?) => record("background_spent", { causedBy, turns: 2, usage });

const RUN = [start(), user];
const CALLS = [RUN, asks(["a", "b"])];
const BACKGROUND_CALL = start({ kind: "call", call: { callId: "a" } });
const ids = (list) => list.map(({ id, callId, runId }) => id ?? callId ?? runId);

test.each([
  ["an entry does not follow its lane's leaf", [{ ...entry("custom"), parentId: "other" }]],
  ["a message was added outside a run", [user]],
  ["an entry parts a call from its result", [CALLS, entry("custom")]],
  ["a message parts a call from its result", [CALLS, user]],
  ["a reply has no attempt that reserved its id", [RUN, said()]],
  ["a reply has no attempt that reserved its id", [RUN, attempt(), { ...said(), id: "other" }]],
  ["call a is not open", [CALLS, result("a"), result("a")]],
  ["an operation started while another was open", [RUN, start()]],
  ["an operation did not start at its lane's leaf", [{ ...start(), sourceLeafId: "other" }]],
  ["an operation finished with work left", [CALLS, finish()]],
  ["an operation finished with work left", [RUN, write("w"), finish()]],
  ["stop_requested belongs to no open operation", [record("stop_requested")]],
  ["stop_requested belongs to no open operation", [RUN, record("stop_requested", { runId: "other" })]],
  ["input left a queue that it was not in", [queued("q", "steer"), record("message_dequeued", { itemId: "other" })]],
  ["a call has two waits", [wait("a"), wait("b"), wait("a")]],
  ["a wait closed that was not open", [wait("a"), closed("b")]],
  ["a signal was used twice", [wait("a"), closed("a", { signalId: "s" })]],
  ["a signal was used twice", [record("signal_rejected", { signalId: "s" })]],
  ["a background call ended twice", [RUN, background("a"), ended("a"), ended("a")]],
  ["a background call finished twice", [BACKGROUND_CALL, record("call_finished", { callId: "other" })]],
  ["a step started before the last one was answered", [CALLS, attempt()]],
  ["a step started before the last one was answered", [RUN, attempt(), deferred, attempt(2)]],
  ["attempts are out of order", [RUN, attempt(), attempt()]],
  ["a request was deferred without an attempt", [RUN, deferred]],
  ["a call started without its approval", [CALLS, request(), started()]],
  ["a call started without its approval", [CALLS, request(), answer({ approved: false }), started()]],
  ["an answer has no open request for approval", [CALLS, answer()]],
  ["an answer has no open request for approval", [CALLS, request(), answer(), answer()]],
  ['the type "novel" is unknown', [RUN, record("novel")]],
])("a log is refused in which %s", (problem, items) => {
  expect(() => stateAfter(items)).toThrow(problem);
});

/** Each row is a behaviour, the items, and what the open operation must then hold. */
const operationHolds = (rows) =>
  test.each(rows)("%s", (_, items, expected) => {
    const operation = opAfter(items);
    for (const [field, value] of Object.entries(expected)) expect(operation[field], field).toEqual(value);
  });

describe("a conversation", () => {
  const truncated = (id) => [asks([id], "length"), result(id)];
  operationHolds([
    [
      "begins with a reply to come, and nothing else",
      [start()],
      { needsReply: true, stopped: false, aborting: false, overflow: "none", calls: [], uncertain: [], writes: [] },
    ],
    [
      "needs no more after a reply without calls",
      [RUN, reply({ content: [{ type: "text", text: "Hi" }], usage: usage(3) })],
      { needsReply: false, step: null, turns: 1, usage: usage(3), lastReply: { text: "Hi", stopReason: "stop" } },
    ],
    ["has an unknown cost after a reply without usage", [RUN, reply()], { usage: usage(0, null) }],
    ["goes on after a pause", [RUN, reply({ stopReason: "pause" })], { needsReply: true }],
    [
      "goes on after calls, which are answered in any order",
      [CALLS, result("b")],
      { needsReply: true, calls: [{ callId: "a", toolName: "pay", args: {} }], truncations: 0 },
    ],
    ["does not go on after calls that were refused", [RUN, asks(["a"], "refusal")], { needsReply: false }],
    [
      "counts the replies in a row that were cut in their calls",
      [RUN, truncated("a"), truncated("b")],
      { truncations: 2 },
    ],
    ["does not count one that was cut in its text", [RUN, reply({ stopReason: "length" })], { truncations: 0 }],
    ["counts no turn for the message that closes an abort", [RUN, said({ stopReason: "aborted" })], { turns: 0 }],
    ["can be stopped", [RUN, record("stop_requested")], { needsReply: false, stopped: true }],
    [
      "starts afresh with new input",
      [RUN, truncated("a"), failed("compact"), failed("give_up"), record("stop_requested"), user],
      { needsReply: true, stopped: false, overflow: "none", truncations: 0, failure: null },
    ],
    ["counts the answers that did not fit", [RUN, record("output_rejected")], { repairs: 1 }],
    [
      "keeps a write until its entry is added",
      [RUN, write("v"), write("w"), entry("custom", "v")],
      { writes: [{ entryId: "w", entry: {} }] },
    ],
  ]);

  test("moves its leaf with each entry, also outside a run, and with a navigation", () => {
    expect(stateAfter(entry("custom", "e")).leafId).toBe("e");
    const moved = stateAfter(start({ kind: "navigation" }), record("leaf_moved", { leafId: "there" }));
    expect(moved).toMatchObject({ leafId: "there", operation: { needsReply: false } });
  });
});

describe("an attempt", () => {
  const step = (attempt, retryAt = 0, kind = "assistant") => ({ kind, attempt, resultEntryId: "reply", retryAt });
  const overflow = [RUN, attempt(), failed("compact", { contextWindow: 900 })];
  const summarising = [attempt(1, "compaction"), progress];
  const retry = failed("retry", { retryAt: 9 });
  const returned = record("step_returned");
  operationHolds([
    ["is counted", [RUN, attempt(), attempt(2)], { step: step(2), summaryRequests: 0 }],
    ["at a summary has its own count", [RUN, attempt(), attempt(1, "compaction")], { summaryRequests: 1 }],
    ["that is retried keeps its count", [RUN, attempt(), retry], { step: step(1, 9), failure: null, overflow: "none" }],
    ["that fails is paid for", [RUN, attempt(), failed("omit", { usage: usage(2) })], { step: null, usage: usage(2) }],
    ["that is given up fails the step", [RUN, attempt(), failed("give_up")], { failure: ERROR, outage: undefined }],
    [
      "beside the real one is paid for",
      [RUN, attempt(), record("side_usage", { usage: usage(2) })],
      { usage: usage(2), step: step(1) },
    ],
    ["that overflows wants a compaction", overflow, { overflow: "due", overflowMessage: "No.", contextWindow: 900 }],
    [
      "that overflows gets one compaction",
      [overflow, summarising, entry("compaction")],
      { overflow: "spent", summary: null, needsReply: true },
    ],
    [
      "that overflows gets it from no other entry",
      [overflow, entry("custom")],
      { overflow: "due", contextWindow: 900 },
    ],
    ["may overflow again after a reply", [overflow, reply()], { overflow: "none" }],
    ["may overflow after a compaction at the threshold", [RUN, entry("compaction")], { overflow: "none" }],
    [
      "keeps a window that it revealed",
      [overflow, failed("compact", { contextWindow: undefined })],
      { contextWindow: 900 },
    ],
    ["at a summary keeps its progress", [RUN, summarising], { summary: { text: "So far", offset: 7 }, step: null }],
    [
      "at a compaction ends with its entry",
      [start({ kind: "compaction" }), entry("compaction")],
      { needsReply: false },
    ],
    ["that is deferred keeps its handle", [RUN, attempt(), deferred], { deferred: { model: "m", handle: "h" } }],
    ["that is deferred and fails lets go of it", [RUN, attempt(), deferred, retry], { deferred: null }],
    [
      "in an outage knows when that began",
      [RUN, outage(10), outage(20)],
      { outage: { since: 10, waits: 2, wakeAt: 25, error: ERROR }, failure: null },
    ],
    ["ends an outage with a reply", [RUN, outage(), reply()], { outage: undefined }],
    ["ends an outage with a handle", [RUN, outage(), attempt(), deferred], { outage: undefined }],
    ["ends an outage with a piece of a summary", [RUN, outage(), summarising], { outage: undefined }],
    [
      "with another model knows nothing of the last",
      [overflow, outage(), entry("model_change")],
      { outage: undefined, contextWindow: null },
    ],
    ["that a close cut short does not count", [RUN, attempt(), returned], { step: step(0), summaryRequests: 0 }],
    [
      "that a lost lock cut short does not count",
      [RUN, attempt(1, "compaction"), record("lock_lost")],
      { summaryRequests: 0 },
    ],
    ["is given back only once", [RUN, attempt(), returned, returned], { step: step(0) }],
    ["that has failed is not given back", [RUN, attempt(), retry, returned], { step: step(1, 9) }],
    ["that is deferred is not given back", [RUN, attempt(), deferred, returned], { step: step(1) }],
  ]);
});

test("an attempt is in flight from its intent to its reply", () => {
  expect(hasAttemptInFlight(opAfter(RUN, attempt()))).toBe(true);
  expect(hasAttemptInFlight(opAfter(RUN, reply()))).toBe(false);
});

describe("an operation", () => {
  const limits = (budget) => record("budget_changed", { budget });
  const call = (callId) => ({ callId, toolName: "pay" });
  const uncertain = (callId) => record("tool_uncertain", { call: call(callId) });
  const forRepeats = suspend({ pending: [{ repeats: "x" }, { repeats: "y" }] });
  operationHolds([
    ["suspends", [RUN, suspend()], { suspension: { reason: "approval" } }],
    ["resumes", [RUN, suspend(), record("operation_resumed")], { suspension: null }],
    ["can go on once its subagent can", [RUN, suspend(), record("suspension_lifted")], { suspension: null }],
    ["can go on once it has an answer", [CALLS, request(), suspend(), answer()], { suspension: null }],
    ["can go on once a call that it would repeat is settled", [RUN, forRepeats, settled("x")], { suspension: null }],
    ["waits on if another is", [RUN, forRepeats, settled("z")], { suspension: forRepeats.suspension }],
    ["sleeps on if one is", [RUN, suspend(), settled("z")], { suspension: { reason: "approval" } }],
    [
      "that is aborted waits for nothing",
      [RUN, suspend(), record("abort_requested")],
      { aborting: true, suspension: null, abortError: undefined },
    ],
    ["can be made to fail", [RUN, record("abort_requested", { error: ERROR })], { abortError: ERROR }],
    [
      "keeps the limits that are not changed",
      [RUN, limits({ turns: 1 }), limits({ tokens: 2 })],
      { budget: { turns: 1, tokens: 2 } },
    ],
    [
      "lists its uncertain calls until they are settled",
      [RUN, uncertain("x"), uncertain("y"), settled("x")],
      { uncertain: [call("y")] },
    ],
    [
      "pays for its subagents",
      [CALLS, record("child_usage", { callId: "a", turns: 2, usage: usage(4) })],
      { turns: 3, usage: usage(4, null) },
    ],
    [
      "that is a background call ends with that call's result",
      [
        BACKGROUND_CALL,
        record("call_finished", { callId: "a", content: [{ type: "text", text: "Paid" }], isError: true }),
      ],
      {
        calls: [],
        needsReply: false,
        result: { content: [{ type: "text", text: "Paid" }], isError: true },
        lastReply: { text: "Paid", stopReason: "stop" },
      },
    ],
  ]);

  test("has an unknown cost only if a subagent reported none", () => {
    const costAfter = (usage) =>
      opAfter(BACKGROUND_CALL, record("child_usage", { callId: "a", turns: 1, usage })).usage.cost;
    expect(costAfter(usage(4))).toBe(4);
    expect(costAfter(undefined)).toBeNull();
  });
});

describe("a call", () => {
  const twice = [CALLS, started(), started()];
  const childSpent = (turns) => record("child_usage", { callId: "a", turns });
  test.each([
    ["counts its starts", [twice], 2],
    ["counts them afresh after a suspension", [twice, suspend()], 0],
    ["gets back a start that a close cut short", [twice, record("step_returned")], 1],
    ["gets back none that it has not had", [twice, suspend(), record("step_returned")], 0],
    ["counts afresh once its subagent has had a turn", [twice, childSpent(1)], 1],
    ["does not for a request that failed", [twice, childSpent(0)], 2],
  ])("%s", (_, items, count) => {
    expect(opAfter(items).calls[0].started).toEqual({ effectiveArgs: { n: 1 }, replay: "safe", count });
  });

  const repeat = request("a", { repeats: "x" });
  const edited = { args: { n: 2 } };
  test.each([
    [
      "keeps the answer to its request",
      [request(), answer({ by: "ann" }), started()],
      { answer: { approved: true, by: "ann" } },
    ],
    [
      "knows that it was edited",
      [request(), answer({ edited })],
      { answer: { approved: true, edited }, isEdited: true },
    ],
    ["knows so when it is asked about again", [request(), answer({ edited }), request()], { isEdited: true }],
    [
      "needs no approval to repeat a call that is settled",
      [repeat, settled("x"), started()],
      { repeats: "x", withdrawn: true },
    ],
    ["needs it still if another is settled", [repeat, settled("y")], { repeats: "x" }],
    ["keeps an answer that came first", [repeat, answer(), settled("x")], { repeats: "x", answer: { approved: true } }],
  ])("%s", (_, items, approval) => {
    expect(opAfter(CALLS, items).calls[0].approval).toEqual({ args: {}, ...approval });
  });
});

describe("a signal", () => {
  const sent = [
    wait("a"),
    wait("b"),
    signal("any"),
    signal("for a", { callId: "a" }),
    signal("for b", { callId: "b" }),
  ];
  test.each([
    ["is used up by the wait that it ends", [signal("last"), closed("b", { signalId: "last" })], ["any", "for a"]],
    ["that names a call goes with that call's wait", [closed("a")], ["any", "for b"]],
    ["stays if that wait will open again", [closed("a", { willReopen: true })], ["any", "for a", "for b"]],
    ["that is too old goes when another comes", [signal("new", { at: SIGNAL_AGE_MS + 1 })], ["new"]],
  ])("%s", (_, items, left) => {
    expect(ids(stateAfter(sent, items).signals)).toEqual(left);
  });

  test("that is rejected goes, and leaves its reason on that one wait", () => {
    const { signals, waits } = stateAfter(
      sent,
      record("signal_rejected", { callId: "b", signalId: "for a", problem: "Bad." }),
    );
    expect(ids(signals)).toEqual(["any", "for b"]);
    expect(waits.map(({ rejected }) => rejected)).toEqual([undefined, "Bad."]);
  });

  test("ends only its own wait", () => {
    expect(ids(stateAfter(sent, closed("b")).waits)).toEqual(["a"]);
  });
});

describe("queued input", () => {
  const results = [
    queued("mine", "background", { causedBy: "run" }),
    queued("other", "background", { causedBy: "old" }),
  ];
  const queuesAfter = (...items) => stateAfter(RUN, items).queue.map(({ queue }) => queue);

  test("leaves its queue by its id", () => {
    expect(ids(stateAfter(results, record("message_dequeued", { itemId: "other" })).queue)).toEqual(["mine"]);
  });

  test("ends with the run that it was for", () => {
    expect(queuesAfter(queued("s", "steer"), queued("n", "nextRun"), finish())).toEqual(["nextRun"]);
  });

  test("that an aborted run caused starts no further run", () => {
    expect(queuesAfter(results, finish())).toEqual(["background", "background"]);
    expect(queuesAfter(results, finish("aborted"))).toEqual(["nextRun", "background"]);
  });
});

describe("the budget of a run with background calls", () => {
  const first = [RUN, background("a"), background("b")];
  const answering = start({ causedBy: "run" }, "answer");

  test("is one, and keeps what the run and its calls have spent", () => {
    const limits = record("budget_changed", { budget: { turns: 9 } });
    const work = [limits, attempt(1, "compaction"), reply({ usage: usage(1) }), spent("run", usage(2)), spent("other")];
    const later = [answering, record("budget_changed", { budget: { tokens: 5 } }), finish()];
    expect(stateAfter(first, work, finish(), later).budgets).toEqual([
      { runId: "run", budget: { turns: 9, tokens: 5 }, turns: 4, usage: usage(3) },
    ]);
  });

  test("pays for the calls of a run that answers one", () => {
    const { background: calls, budgets } = stateAfter(first, ended("b"), finish(), answering, background("c"));
    expect(calls).toEqual([
      { callId: "a", runId: "run", causedBy: "run" },
      { callId: "c", runId: "answer", causedBy: "run" },
    ]);
    expect(ids(budgets)).toEqual(["run"]);
  });

  test("is kept, apart from another run's, while a call or a result is left", () => {
    const second = [start({}, "second"), background("c"), finish()];
    const waiting = queued("a", "background", { causedBy: "run" });
    expect(ids(stateAfter(first, ended("a"), ended("b"), waiting, finish(), second).budgets)).toEqual([
      "run",
      "second",
    ]);
    expect(stateAfter(first, ended("a"), ended("b"), finish()).budgets).toEqual([]);
  });
});
