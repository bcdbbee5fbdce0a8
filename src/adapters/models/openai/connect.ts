import OpenAI from "openai";
import { clientOptions, type Endpoint } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import { expired, ProviderError } from "../failure.js";
import type { Protocol } from "../protocol.js";
import { assembler, readResponse } from "./reply.js";
import { toParams } from "./request.js";

/** OpenAI's Responses API. */
export function connect(model: string, endpoint: Endpoint): Protocol {
  const client = new OpenAI({ ...clientOptions(endpoint), adminAPIKey: null });
  return {
    rules: { callId: /^[\w-]{1,64}$/, maxImageLength: 20 * 2 ** 20, imagesInResults: true, pairedReasoning: true },
    maxTokens: 64_000,
    async generate(request, draft, ctx) {
      const body = { stream: true, ...toParams(model, request) };
      const response = await client.post("/responses", { body, signal: ctx.signal }).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
    deferred: {
      async submit(request, signal) {
        // Only a stored response can be fetched later.
        const body = { ...toParams(model, request), background: true, store: true };
        return (await client.responses.create(body, { signal })).id;
      },
      async poll(id, draft, signal) {
        const response = await client.responses.retrieve(id, {}, { signal }).catch(expired);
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
