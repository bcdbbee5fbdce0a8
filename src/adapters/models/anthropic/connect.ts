import Anthropic from "@anthropic-ai/sdk";
import { parseExactJson } from "../../../core/ports/index.js";
import { clientOptions, type Endpoint } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import { expired, ProviderError } from "../failure.js";
import type { DeferredProtocol, Protocol } from "../protocol.js";
import { assembler, readMessage } from "./reply.js";
import { toParams } from "./request.js";

const BATCHES = "/v1/messages/batches";

/** Anthropic's Messages API. It goes through the client's plain `post`, as the typed methods print warnings. */
export function connect(model: string, endpoint: Endpoint): Protocol {
  // The client adds `/v1`, which people write out of habit.
  const baseURL = endpoint.baseURL.replace(/\/v1$/, "");
  const client = new Anthropic({ ...clientOptions(endpoint), baseURL, authToken: null, openTelemetry: false });
  return {
    rules: { callId: /^[\w-]{1,64}$/, maxImageLength: 5 * 2 ** 20, imagesInResults: true },
    maxTokens: /claude-opus-4(-[01])?(-\d{8})?$/.test(model) ? 32_000 : 64_000,
    async generate(request, draft, ctx) {
      const body = { stream: true, ...toParams(model, request) };
      const response = await client.post("/v1/messages", { body, signal: ctx.signal }).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
    deferred: batches(client, model),
  };
}

function batches(client: Anthropic, model: string): DeferredProtocol {
  type Batch = Anthropic.Messages.MessageBatch;
  return {
    async submit(request, signal) {
      // A batch is checked only when it runs, too late to try again without a schema that the model refuses.
      const params = toParams(model, { ...request, outputSchema: undefined });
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
