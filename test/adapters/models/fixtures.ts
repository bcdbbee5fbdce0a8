import { onTestFinished } from "vitest";
import { getModel } from "../../../src/adapters/models/get-model.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { providerServer } from "../../support/provider-server.js";

export const PROVIDERS = ["anthropic", "openai", "openai-compatible"] as const;
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

export const PDF = { type: "file", mimeType: "application/pdf", name: "bill.pdf", data: btoa("%PDF-1.4 ...") };

export const text = (text) => ({ type: "text", text });
export const image = (data = PNG, mimeType = "image/png") => ({ type: "image", data, mimeType });
const blocks = (content) => content.map((block) => (typeof block === "string" ? text(block) : block));
export const user = (...content) => ({ role: "user", content: blocks(content) });
export const assistant = (model, ...content) => ({
  role: "assistant",
  content: blocks(content),
  stopReason: "stop",
  model: { provider: model.provider, id: model.id },
});
export const call = (callId, more = {}) => ({ type: "toolCall", callId, name: "read", args: {}, ...more });
export const result = (callId, ...content) => ({
  role: "toolResult",
  callId,
  toolName: "read",
  content: blocks(content),
  isError: false,
});
export const tool = (name, parameters = { type: "object", properties: {} }) => ({
  name,
  description: "A tool",
  parameters,
});

/** A reply as the harness would store it. */
export const stored = (model, reply, prefix = "c") =>
  assistant(model, ...reply.content.map((it, at) => (it.type === "toolCall" ? { ...it, callId: prefix + at } : it)));

export const request = (more = {}) => ({
  step: "assistant",
  systemPrompt: "Be brief.",
  messages: [user("Hello")],
  tools: [],
  maxTokens: 100_000,
  cacheKey: "session",
  ...more,
});

export function context(signal = new AbortController().signal) {
  const deltas = [];
  const notices = [];
  const notify = (notice) => void notices.push(notice);
  return { signal, deltas, notices, notify, update: (delta) => void (delta && deltas.push(delta)) };
}

/** A model served by a scripted server for the length of one test. */
export async function served(provider, script, { id = "test-model", server: serverOptions, ...options } = {}) {
  const server = await providerServer(script, serverOptions);
  onTestFinished(() => server.close());
  const model = getModel(provider, id, { baseURL: server.baseURL, apiKey: server.apiKey, ...options });
  const generate = (more, ctx = context()) => model.generate(request(more), ctx);
  return {
    server,
    model,
    generate,
    reply: async (more, ctx) => unwrap(await generate(more, ctx)),
    failure: async (more, ctx) => (await generate(more, ctx)).error,
    sent: () => server.requests.at(-1),
  };
}
