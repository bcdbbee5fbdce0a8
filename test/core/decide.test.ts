import { expect, test } from "vitest";
import { decide } from "../../src/core/loop/tools/decide.js";

const args = { cents: 100 };
const plain = { args, isReplaySafe: false, maxStarts: 3, hasSucceeded: false };
const approved = (more = {}) => ({ approval: { args, answer: { approved: true }, ...more } });
const cutOff = (replay, count = 1) => ({ started: { effectiveArgs: args, replay, count }, earlierCallId: "self" });
const repeat = (earlierStatus?) => ({ earlierCallId: "old", earlierStatus });
const lookUp = (fact) => ({ type: "look_up", fact });
const [START, REUSE, INTERRUPTED] = ["start", "reuse", "interrupted"].map((type) => ({ type }));

test.each([
  ["a new call is asked whether it needs approval", {}, lookUp("needsApproval")],
  ["a new call that needs none starts", { needsApproval: false }, START],
  ["a new call that needs approval waits", { needsApproval: true }, { type: "ask" }],
  ["an approved call starts", { ...approved(), needsApproval: true }, START],
  ["other arguments than were approved wait", approved({ args: { cents: 1 } }), { type: "ask", argsChanged: true }],
  ["the approver's own arguments start", approved({ args: {}, answer: { approved: true, edited: { args } } }), START],
  ["a step's approval, which has no answer of its own, counts", approved({ answer: undefined }), START],

  ["a once key that succeeded is reused", { hasSucceeded: true, needsApproval: true }, REUSE],
  ["even by an approved call", { hasSucceeded: true, ...approved() }, REUSE],
  ["even by a safe call that was cut off", { hasSucceeded: true, ...cutOff("safe"), isReplaySafe: true }, REUSE],
  ["a once key that an open call owns is in progress", { isInProgress: true, ...repeat() }, { type: "in_progress" }],
  ["unless it has succeeded", { isInProgress: true, hasSucceeded: true }, REUSE],

  ["a repeat looks for what became of the first", repeat(), lookUp("earlierStatus")],
  ["so does a repeat by a safe tool", { ...repeat(), isReplaySafe: true }, lookUp("earlierStatus")],
  ["a repeat of what was done is not run", repeat("done"), REUSE],
  ["not even if it was approved", { ...repeat("done"), ...approved({ repeats: "old" }) }, REUSE],
  ["a repeat of what did not run is a new call", repeat("not_run"), lookUp("needsApproval")],
  [
    "a repeat of what is unknown waits",
    { ...repeat("unknown"), needsApproval: false },
    { type: "ask", repeats: "old" },
  ],
  ["an approved repeat starts", { ...repeat("unknown"), ...approved({ repeats: "old" }) }, START],
  [
    "an approval from before the doubt is not one",
    { ...repeat("unknown"), ...approved() },
    { type: "ask", repeats: "old" },
  ],
  [
    "nor is the approval to repeat another call",
    { ...repeat("unknown"), ...approved({ repeats: "older" }) },
    { type: "ask", repeats: "old" },
  ],
  [
    "an approved repeat with other arguments waits",
    { ...repeat("unknown"), ...approved({ repeats: "old", args: {} }) },
    { type: "ask", repeats: "old", argsChanged: true },
  ],

  ["a safe call that was cut off starts again", { ...cutOff("safe"), isReplaySafe: true }, START],
  ["up to its last start", { ...cutOff("safe", 2), isReplaySafe: true }, START],
  ["but not past it", { ...cutOff("safe", 3), isReplaySafe: true, earlierStatus: "unknown" }, INTERRUPTED],
  ["nor if the tool is no longer safe", cutOff("safe"), lookUp("earlierStatus")],
  ["nor if it has only now become safe", { ...cutOff("never"), isReplaySafe: true }, lookUp("earlierStatus")],
  [
    "nor with other arguments than were approved",
    { ...cutOff("safe"), isReplaySafe: true, ...approved({ args: {} }) },
    { type: "ask", argsChanged: true },
  ],
  [
    "a read that is out of starts is interrupted",
    { started: { effectiveArgs: args, replay: "safe", readOnly: true, count: 3 }, isReplaySafe: true },
    INTERRUPTED,
  ],

  ["a call that was cut off is not started again", { ...cutOff("never"), earlierStatus: "unknown" }, INTERRUPTED],
  [
    "whatever was approved",
    { ...cutOff("never"), earlierStatus: "unknown", ...approved({ repeats: "self" }) },
    INTERRUPTED,
  ],
  ["if it was done it has its result", { ...cutOff("never"), earlierStatus: "done" }, REUSE],
  ["if it did not run it starts", { ...cutOff("never"), earlierStatus: "not_run", needsApproval: true }, START],
  ["while it has starts left", { ...cutOff("never", 3), earlierStatus: "not_run" }, INTERRUPTED],
])("%s", (_, facts, decision) => {
  expect(decide({ ...plain, ...facts })).toEqual(decision);
});
