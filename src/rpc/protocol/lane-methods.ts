import * as z from "zod";
import { modelFields, modelName, optional } from "./declarations.js";
import type { Reports } from "./reports.js";
import { Budget, count, flag, Input, Json, JsonObject, name, names, ThinkingLevel, text } from "./shapes.js";
import { none, nothing, onSession } from "./table.js";

const outcome = ({ Outcome }: Reports) => Outcome;
export const withId = () => z.object({ id: text });
const runFields = () =>
  optional({
    runId: name.describe("Makes the call safe to repeat: a repeat goes on with that run, and starts no other."),
    deferred: flag.describe("Uses the provider's batch or background API. `lane/resume`, or a pool, checks on it."),
    outputSchema: JsonObject.describe("A JSON Schema for the answer, which becomes the outcome's `output`."),
    context: Json.describe("Stored with the run, for its tools and hooks. No model sees it."),
    budget: Budget.describe("Replaces these limits of the session's budget, for this run."),
  });
const validateOutput = flag
  .optional()
  .describe("Has `host/validate` check the answer in place of the server. Needs `runId`.");
const by = name.optional().describe("Who answered. It is stored.");

/** The parameters that a lane's methods share with a pool's. */
export const operationFields = {
  prompt: () => ({ prompt: Input, ...runFields() }),
  queue: () => ({
    prompt: Input,
    id: name.optional().describe("Makes the call safe to repeat."),
    context: Json.optional().describe("If given, the input joins only a run with an equal `context`."),
  }),
  resume: () => ({ budget: Budget.optional().describe("New limits for the whole run, its past included.") }),
  approve: () => ({ callId: name, args: JsonObject.optional().describe("Replaces all the call's arguments."), by }),
  deny: () => ({ callId: name, reason: text.optional(), by }),
  settle: () => ({
    callId: name,
    status: z.enum(["done", "not_run"]),
    result: Json.optional().describe("With `done`: what the tool or the step would have returned."),
    step: name.optional().describe("Which step, if several are uncertain."),
    by,
  }),
  signal: () => ({
    name,
    value: Json.optional(),
    id: name.optional().describe("Makes the call safe to repeat."),
    callId: name.optional().describe("Answers only the open wait of this call."),
    by,
  }),
  compact: () => ({ instructions: text.optional() }),
  navigate: () => ({
    entryId: name.nullable(),
    ...optional({ summarize: flag.describe("Brings along a summary of what it leaves."), instructions: text }),
  }),
};
const { queue } = operationFields;

/** What the host can ask of a lane. */
export const LANE_METHODS = {
  "lane/prompt": onSession(
    "Starts a run. The `run_start` event says that the prompt is stored.",
    () => ({ prompt: Input, ...runFields(), validateOutput }),
    outcome,
  ),
  "lane/skill": onSession(
    "Starts a run with a skill's instructions, followed by your own.",
    () => ({ name, instructions: text.optional(), ...runFields(), validateOutput }),
    outcome,
  ),
  "lane/promptFromTemplate": onSession(
    "Starts a run with a filled-in template.",
    () => ({ name, args: z.union([text, z.array(text)]).optional(), ...runFields(), validateOutput }),
    outcome,
  ),
  "lane/resume": onSession(
    "Goes on with the open operation and the background calls, or answers a background result.",
    operationFields.resume,
    outcome,
  ),
  "lane/abort": onSession(
    "Ends the open operation, if there is one.",
    () =>
      optional({
        error: z.strictObject({ name, code: name, message: name }).describe("Ends it as failed, with this error."),
        runId: name.describe("Only this run. Its background calls end even if it has completed."),
      }),
    ({ Outcome }) => Outcome.nullable(),
  ),
  "lane/approve": onSession("Lets a pending call run, and goes on with the run.", operationFields.approve, outcome),
  "lane/deny": onSession(
    "Tells the model that a pending call may not run, and goes on with the run.",
    operationFields.deny,
    outcome,
  ),
  "lane/settle": onSession(
    "Says what became of an uncertain call. It answers once that is stored, and resumes nothing.",
    operationFields.settle,
    nothing,
  ),
  "lane/signal": onSession(
    "Stores a value for the oldest wait of this name, or for the next. The run goes on at `lane/resume`.",
    operationFields.signal,
    nothing,
  ),
  "lane/compact": onSession("Replaces the older part of the context with a summary.", operationFields.compact, outcome),
  "lane/navigateTree": onSession(
    "Moves the lane to any entry, or with null to an empty conversation.",
    operationFields.navigate,
    outcome,
  ),
  "lane/steer": onSession("Gives the open run input that it reads before its next request.", queue, withId),
  "lane/followUp": onSession("Gives the open run input that it reads when it would otherwise end.", queue, withId),
  "lane/nextRun": onSession("Queues input that goes before the next run's prompt.", queue, withId),
  "lane/cancelQueued": onSession(
    "Takes input out of its queue. False if it is gone.",
    () => ({ id: name }),
    () => flag,
  ),
  "lane/append": onSession(
    "Adds an entry of your own, which no model sees.",
    () => ({ customType: name, data: Json.optional() }),
    withId,
  ),
  "lane/setModel": onSession(
    "Changes the model of this branch. The other parameters are those of a `ModelChoice`.",
    () => ({ model: modelName, ...modelFields }),
    nothing,
  ),
  "lane/setThinkingLevel": onSession(
    "Changes the thinking level of this branch.",
    () => ({ thinkingLevel: ThinkingLevel }),
    nothing,
  ),
  "lane/setActiveTools": onSession(
    "Offers the model only these tools on this branch, or with null all of them.",
    () => ({ names: names.nullable() }),
    nothing,
  ),
  "lane/snapshot": onSession("Gives the lane as it is now.", none, ({ Snapshot }) => Snapshot),
  "lane/watch": onSession(
    "Gives a snapshot. Every later event of the lane follows as `watch/event`, with no gap and no overlap.",
    none,
    ({ Snapshot }) => z.object({ watchId: count, snapshot: Snapshot }),
  ),
  "lane/unwatch": onSession("Ends a watch.", () => ({ watchId: count }), nothing),
  "lane/waitForIdle": onSession("Answers when nothing is at work on the lane.", none, nothing),
  "lane/peekAction": onSession(
    "In manual drive, waits for the next action and leaves it parked. Null when none can follow.",
    none,
    ({ Action }) => Action.nullable(),
  ),
  "lane/executeAction": onSession(
    "In manual drive, lets the next action happen.",
    () => ({ result: Json.optional().describe("Stands in for the model's reply or the tool's answer.") }),
    nothing,
  ),
  "lane/runToCompletion": onSession("In manual drive, executes every action until there is an outcome.", none, outcome),
};

/** Many languages write null for a result that is not there. */
export function settleAnswerOf({ status, result }: { status: "done" | "not_run"; result?: unknown }) {
  return { status, ...(result != null && { result }) };
}
