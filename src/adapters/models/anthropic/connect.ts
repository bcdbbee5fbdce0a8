import Anthropic from "@anthropic-ai/sdk";
import { parseExactJson } from "../../../core/ports/index.js";
import { type Connection, clientOptions } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import type { DeferredProtocol, Protocol } from "../protocol.js";
import { expired, ProviderError } from "../refusal.js";
import { encodeBody, itemsOf } from "../request-body.js";
import { withBody } from "../transport.js";
import { assembler, readMessage } from "./reply.js";
import { takesBudget, toFields, toItems } from "./request.js";

const BATCHES = "/v1/messages/batches";

/** Anthropic's Messages API. It goes through the client's plain `post`, as the typed methods print warnings. */
export function connect(model: string, connection: Connection): Protocol {
  // The client adds `/v1`, which people write out of habit.
  const baseURL = connection.baseURL.replace(/\/v1$/, "");
  const { apiKey, headers } = connection;
  // The client sends the key as `authorization`, so a proxy's own credentials there would replace it.
  const options = clientOptions({
    ...connection,
    headers: { ...(headers.authorization && { "x-api-key": apiKey }), ...headers },
  });
  const client = new Anthropic({ ...options, baseURL, authToken: null, openTelemetry: false });
  return {
    rules: { callId: /^[\w-]{1,64}$/, maxImageLength: 5 * 2 ** 20, mediaInResults: true },
    maxTokens: 64_000,
    bindsThinking: (form) => !form.allThinkingBack && !takesBudget(model, form),
    toFields: (request) => toFields(model, request),
    toItems,
    async describe(signal) {
      const info = await client.get<Anthropic.ModelInfo>(`/v1/models/${encodeURIComponent(model)}`, { signal });
      return { contextWindow: info.max_input_tokens || undefined };
    },
    async generate(fields, request, draft, ctx) {
      const body = encodeBody({ stream: true, ...fields }, "messages", request, toItems);
      const response = await client.post("/v1/messages", withBody(body, ctx.signal)).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
    deferred: batches(client),
  };
}

function batches(client: Anthropic): DeferredProtocol {
  type Batch = Anthropic.Messages.MessageBatch;
  return {
    // A batch is checked only when it runs, too late to try again without a schema that the model refuses.
    form: { noOutputSchema: true },
    async submit(fields, request, signal) {
      const params = { ...fields, messages: itemsOf(request, toItems) };
      const body = { requests: [{ custom_id: "reply", params }] };
      return (await client.post<Batch>(BATCHES, { body, signal })).id;
    },
    async poll(id, draft, signal) {
      const batch = await client.get<Batch>(`${BATCHES}/${id}`, { signal }).catch(expired);
      if (batch instanceof ProviderError) return batch;
      if (batch.processing_status !== "ended") return "pending";
      // Not `results_url`: the key goes to the configured server and no other.
      const lines = await client.get(`${BATCHES}/${id}/results`, { signal }).asResponse().catch(expired);
      if (lines instanceof ProviderError) return lines;
      const { result } = parseExactJson(await lines.text()) as Anthropic.Messages.MessageBatchIndividualResponse;
      if (result.type === "errored") return new ProviderError(result.error);
      if (result.type !== "succeeded") return new ProviderError(`The batch ended as "${result.type}"`, 410);
      readMessage(result.message, draft);
      return "done";
    },
    async cancel(id, signal) {
      await client.post(`${BATCHES}/${id}/cancel`, { signal }).catch(expired);
    },
  };
}
