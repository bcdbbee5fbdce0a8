import type { Json, JsonObject, StandardSchema } from "../../core/ports/index.js";
import type { Host } from "./host.js";

/** A schema that reads as `json`, and that the host checks with its own types. `id` is a run's or a call's. */
export function hostSchema(host: Host, sessionId: string, id: string, json: JsonObject = {}): StandardSchema {
  return {
    "~standard": {
      jsonSchema: { input: () => json },
      async validate(value) {
        const message = await host.ask("host/validate", { sessionId, id, value: value as Json });
        return message === null ? { value } : { issues: [{ message }] };
      },
    },
  };
}
