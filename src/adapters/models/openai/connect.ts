import OpenAI from "openai";
import { type Connection, clientOptions } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import type { Protocol } from "../protocol.js";
import { expired, ProviderError } from "../refusal.js";
import { encodeBody, itemsOf } from "../request-body.js";
import { withBody } from "../transport.js";
import { assembler, readResponse } from "./reply.js";
import { toFields, toItems } from "./request.js";

/** OpenAI's Responses API. */
export function connect(model: string, connection: Connection): Protocol {
  const client = new OpenAI({ ...clientOptions(connection), adminAPIKey: null });
  return {
    rules: { callId: /^[\w-]{1,64}$/, maxImageLength: 20 * 2 ** 20, mediaInResults: true, pairedReasoning: true },
    maxTokens: 64_000,
    toFields: (request) => toFields(model, request),
    toItems,
    async generate(fields, request, draft, ctx) {
      const body = encodeBody({ stream: true, ...fields }, "input", request, toItems);
      const response = await client.post("/responses", withBody(body, ctx.signal)).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
    deferred: {
      async submit(fields, request, signal) {
        // Only a stored response can be fetched later.
        const body = {
          ...fields,
          input: itemsOf(request, toItems) as OpenAI.Responses.ResponseInput,
          background: true,
          store: true,
        };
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
