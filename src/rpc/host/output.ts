import type { Json, JsonObject, StandardSchema } from "../../core/ports/index.js";
import { invalidArgument } from "../errors.js";
import type { Host } from "./host.js";

/** A schema that the model sees as `json`, and that the host checks with its own types. */
export function hostOutputSchema(host: Host, sessionId: string, runId?: string, json?: JsonObject): StandardSchema {
  if (!runId || !json) throw invalidArgument("`validateOutput` needs a `runId` and an `outputSchema`.");
  return {
    "~standard": {
      jsonSchema: { input: () => json },
      async validate(value) {
        const message = await host.ask("host/validateOutput", { sessionId, runId, output: value as Json });
        return message === null ? { value } : { issues: [{ message }] };
      },
    },
  };
}
