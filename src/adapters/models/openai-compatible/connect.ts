import OpenAI from "openai";
import { clientOptions, type Endpoint } from "../endpoint.js";
import { readEvents } from "../event-stream.js";
import { ProviderError } from "../failure.js";
import type { Protocol } from "../protocol.js";
import { assembler } from "./reply.js";
import { toParams } from "./request.js";

/** Keeps the whole body of an error. The SDK keeps only its `error` field, which many servers do not use. */
class CompatibleClient extends OpenAI {
  protected override makeStatusError(status: number, body: unknown, text: string | undefined, headers: Headers) {
    return new ProviderError(body ?? (text || "(no body)"), status, headers) as InstanceType<typeof OpenAI.APIError>;
  }
}

/** Chat Completions, as spoken by any server. */
export function connect(model: string, endpoint: Endpoint): Protocol {
  const headers = {
    "content-type": "application/json",
    ...(endpoint.apiKey && { authorization: `Bearer ${endpoint.apiKey}` }),
    ...endpoint.headers,
  };
  const client = new CompatibleClient({
    ...clientOptions(endpoint),
    apiKey: "unused",
    // The SDK fills its headers from OPENAI_* variables, which are not this server's to see, so none of them is sent.
    fetch: (url, init) => fetch(url, { ...init, headers }),
  });
  return {
    rules: { callId: /^[!-~]{1,40}$/, maxImageLength: 20 * 2 ** 20, imagesInResults: false },
    maxTokens: 32_000,
    async generate(request, draft, ctx) {
      const body = toParams(model, request);
      const response = await client.post("/chat/completions", { body, signal: ctx.signal }).asResponse();
      await readEvents(response, ctx.update, assembler(draft, ctx));
    },
  };
}
