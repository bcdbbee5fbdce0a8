import type { Json, JsonObject, StandardSchema } from "../../core/ports/index.js";
import { compileSchema } from "../../core/values/schema.js";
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

/** For the arguments of the tool `name`. With `refused`, the host is asked only about those that `json` refuses. */
export function hostParameters(host: Host, sessionId: string, name: string, json: JsonObject, when: true | "refused") {
  const plain = when === "refused" ? compileSchema(json, `The parameters of ${name}`) : undefined;
  return checkedByHost<JsonObject>(json, async (value) => {
    const args = value as JsonObject;
    if ((await plain?.parse(args))?.ok) return { value: args };
    const verdict = await host.ask("tool/validate", { sessionId, name, args });
    return "args" in verdict ? { value: verdict.args } : { issues: [{ message: verdict.problem }] };
  });
}
