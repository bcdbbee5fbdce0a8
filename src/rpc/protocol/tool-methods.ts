import * as z from "zod";
import { childFields, optional } from "./declarations.js";
import { Content, count, flag, Json, JsonObject, name, named, text, Usage } from "./shapes.js";
import { method, nothing, onSession } from "./table.js";

const execution = { executionId: count.describe("From `tool/execute`.") };
const StepState = named(
  "StepState",
  "Where a step stands. Answer `run` and `recover` with `tool/stepResult`.",
  z.discriminatedUnion("status", [
    z.object({ status: z.literal("done"), result: Json.optional() }),
    z.object({ status: z.literal(["run", "recover"]), stepId: count, idempotencyKey: text }),
  ]),
);

/** What a tool that the host is running can ask of the server. */
export const TOOL_METHODS = {
  "tool/delegate": onSession(
    "From a running call of a tool that may be replayed, runs a child on its own lane. If this fails, fail the call.",
    () => ({ callId: name, prompt: Content, ...childFields }),
    () => z.object({ text, usage: Usage }),
  ),
  "tool/step": method(
    "Gives a step's stored result, or stores its intent and tells the host to run it.",
    () => ({
      ...execution,
      name,
      ...optional({
        replay: z.enum(["never", "safe"]).describe("Whether it may start again if it is cut off. Default: `never`."),
        recover: flag.describe("The host can find out what became of it, and so may be told to `recover`."),
      }),
    }),
    () => StepState,
  ),
  "tool/stepResult": method(
    "Reports on a step. If it failed and the call may go on, the response is an error with `data: { notRun: true }`.",
    () => ({
      ...execution,
      stepId: count,
      ...optional({
        result: Json.describe("After `run`, any JSON. After `recover`, what `tool/recover` would answer."),
        error: z
          .strictObject({ message: text, code: z.number().optional(), data: JsonObject.optional() })
          .describe("In place of `result`. It leaves the effect unknown, unless it has `data: { notRun: true }`."),
      }),
    }),
    () => StepState,
  ),
  "tool/sleep": method(
    "Answers if the sleep is over. Otherwise the run suspends, and the response is the error `call_stopped`.",
    () => ({
      ...execution,
      ...optional({ ms: count, until: z.number().describe("In place of `ms`: a time in Unix milliseconds.") }),
    }),
    nothing,
  ),
  "tool/waitFor": method(
    "Gives a signal's value, or null at the timeout. Until then the run suspends, and the response is `call_stopped`.",
    () => ({
      ...execution,
      name,
      ...optional({
        schema: JsonObject.describe("A JSON Schema. A value that does not fit ends no wait."),
        validate: flag.describe("Has `host/validate` check the value in place of the server."),
        timeoutMs: count,
        early: flag.describe("With false, a signal that came before the wait opened does not end it."),
        data: Json.describe("For whoever must answer, such as a question."),
      }),
    }),
    () => z.object({ value: Json }).nullable(),
  ),
};
