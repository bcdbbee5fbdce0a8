import type { Json, JsonObject, StandardSchema } from "../../core/ports/index.js";
import type { Host } from "./host.js";

/** A schema that reads as `json`, and that the host checks with its own types. */
function checkedByHost<T>(json: JsonObject, validate: StandardSchema<T>["~standard"]["validate"]): StandardSchema<T> {
  return { "~standard": { jsonSchema: { input: () => json }, validate } };
}

/** For the answer of the run `id`, or the signal that the call `id` waits for. */
export function hostSchema(host: Host, sessionId: string, id: string, json: JsonObject = {}): StandardSchema {
  return checkedByHost(json, async (value) => {
    const message = await host.ask("host/validate", { sessionId, id, value: value as Json });
    return message === null ? { value } : { issues: [{ message }] };
  });
}

/** For the arguments of the tool `name`. */
export function hostParameters(host: Host, sessionId: string, name: string, json: JsonObject) {
  return checkedByHost<JsonObject>(json, async (args) => {
    const verdict = await host.ask("tool/validate", { sessionId, name, args: args as JsonObject });
    return "args" in verdict ? { value: verdict.args } : { issues: [{ message: verdict.problem }] };
  });
}
