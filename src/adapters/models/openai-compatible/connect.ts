import OpenAI from "openai";
import type { ServedFigures } from "../catalogue.js";
import { type Connection, clientOptions } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import type { Protocol } from "../protocol.js";
import { ProviderError } from "../refusal.js";
import { encodeBody } from "../request-body.js";
import { withBody } from "../transport.js";
import { assembler } from "./reply.js";
import { toFields, toItems } from "./request.js";

/** Keeps the whole body of an error. The SDK keeps only its `error` field, which many servers do not use. */
class CompatibleClient extends OpenAI {
  protected override makeStatusError(status: number, body: unknown, text: string | undefined, headers: Headers) {
    return new ProviderError(body ?? (text || "(no body)"), status, headers) as InstanceType<typeof OpenAI.APIError>;
  }
}

/** Chat Completions, as spoken by any server. */
export function connect(model: string, connection: Connection): Protocol {
  const headers = {
    "content-type": "application/json",
    ...(connection.apiKey && { authorization: `Bearer ${connection.apiKey}` }),
    ...connection.headers,
  };
  const client = new CompatibleClient({
    ...clientOptions(connection),
    apiKey: "unused",
    // The SDK fills its headers from OPENAI_* variables, which are not this server's to see, so none of them is sent.
    fetch: (url, init) => connection.fetch.call(undefined, url, { ...init, headers }),
  });
  return {
    rules: { callId: /^[!-~]{1,40}$/, maxImageLength: 20 * 2 ** 20, mediaInResults: false },
    maxTokens: 32_000,
    servesOpenModels: true,
    toFields: (request) => toFields(model, request),
    toItems,
    async describe(signal) {
      const { data } = await client.get<{ data: { id: string }[] }>("/models", { signal });
      return figuresOf(data.find(({ id }) => id === model));
    },
    async generate(fields, request, draft, ctx) {
      const body = encodeBody(fields, "messages", request, toItems, request.systemPrompt);
      const response = await client.post("/chat/completions", withBody(body, ctx.signal)).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
  };
}

/** The standard list has no figures, so vLLM, OpenRouter, Groq, Mistral and llama.cpp each add their own. */
function figuresOf(listed: unknown): ServedFigures {
  const { max_model_len, context_length, context_window, max_context_length, meta, pricing } = Object(listed);
  const windows = [max_model_len, context_length, context_window, max_context_length, meta?.n_ctx];
  const [input = 0, output = 0] = [pricing?.prompt, pricing?.completion].map((dollars) => Number(dollars) * 1e6);
  return {
    contextWindow: windows.find((tokens) => Number.isInteger(tokens) && tokens > 0),
    price: input >= 0 && output >= 0 ? { input, output } : undefined,
  };
}
