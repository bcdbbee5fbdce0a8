import OpenAI from "openai";
import { type Connection, clientOptions } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import type { Protocol } from "../protocol.js";
import { expired, ProviderError } from "../refusal.js";
import { assembler, readResponse } from "./reply.js";
import { toParams } from "./request.js";

/** OpenAI's Responses API. */
export function connect(model: string, connection: Connection): Protocol {
  const client = new OpenAI({ ...clientOptions(connection), adminAPIKey: null });
  return {
    rules: { callId: /^[\w-]{1,64}$/, maxImageLength: 20 * 2 ** 20, mediaInResults: true, pairedReasoning: true },
    maxTokens: 64_000,
    toBody: (request) => toParams(model, request),
    async generate(params, draft, ctx) {
      const body = { stream: true, ...params };
      const response = await client.post("/responses", { body, signal: ctx.signal }).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
    deferred: {
      async submit(params, signal) {
        // Only a stored response can be fetched later.
        const body = { ...params, background: true, store: true };
        return (await client.responses.create(body, { signal })).id;
      },
      async poll(id, draft, signal) {
        // Without this the reasoning comes back in a form that cannot be sent again.
        const include = ["reasoning.encrypted_content" as const];
        const response = await client.responses.retrieve(id, { include }, { signal }).catch(expired);
        if (response instanceof ProviderError) return response;
        if (response.status === "queued" || response.status === "in_progress") return "pending";
        return readResponse(response, draft) ?? "done";
      },
      async cancel(id, signal) {
        await client.responses.cancel(id, { signal }).catch(expired);
      },
    },
  };
}
