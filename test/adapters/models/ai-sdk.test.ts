import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { expect, onTestFinished, test } from "vitest";
import { unwrap } from "../../../src/core/ports/index.js";
import { aiSdkModel } from "../../../src/entry/ai-sdk.js";
import { providerServer } from "../../support/provider-server.js";
import { context, image, PNG, request, result, stored, text, tool, user } from "./fixtures.js";

async function claude(script, apiKey = "test-key") {
  const server = await providerServer(script);
  onTestFinished(() => server.close());
  const languageModel = createAnthropic({ baseURL: server.baseURL, apiKey })("claude-sonnet-4-5");
  return { server, model: aiSdkModel(languageModel, { settings: { temperature: 0.5 } }) };
}

function gemini(...replies) {
  const bodies = [];
  const fetch = async (_, { body }) => {
    const chunks = replies[bodies.push(JSON.parse(body)) - 1];
    return new Response(chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join(""));
  };
  return { bodies, model: aiSdkModel(createGoogleGenerativeAI({ apiKey: "k", fetch })("gemini-2.5-pro")) };
}
const candidate = (parts, finishReason) => ({ candidates: [{ content: { role: "model", parts }, finishReason }] });

test("a tool loop keeps signed thinking, real tool names, images, usage and cost", async () => {
  const usage = { input: 1000, output: 100, cacheRead: 10_000 };
  const { server, model } = await claude(({ tools, messages }) =>
    messages.length > 1 ? "Seen" : { thinking: "Hmm", toolCalls: [{ name: tools[0], args: { a: 1 } }], usage },
  );
  const tools = [tool("files.read")];
  const ctx = context();
  const first = unwrap(await model.generate(request({ tools }), ctx));
  expect(first.content).toMatchObject([{ text: "Hmm" }, { name: "files.read", args: { a: 1 } }]);
  expect(first.usage).toEqual({ ...usage, cacheWrite: 0, cost: expect.closeTo(0.0075, 10) });
  expect(ctx.deltas.map(({ delta }) => delta).join("")).toBe('Hmm{"a":1}');

  const messages = [user("Hello"), stored(model, first), result("c1", image())];
  expect(unwrap(await model.generate(request({ tools, messages }), context())).content).toEqual([text("Seen")]);
  const { body, messages: seen } = server.requests[1];
  expect(body.messages[1].content[0]).toMatchObject({ type: "thinking", thinking: "Hmm" });
  expect([body.temperature, seen.at(-1).images]).toEqual([0.5, 1]);
  expect(await model.describe()).toEqual({ contextWindow: 200_000, priced: true });
});

test.each([
  [
    { status: 529, headers: { "retry-after": "3" } },
    { kind: "transient", retryAfterMs: 3000 },
  ],
  [
    { status: 400, error: "prompt is too long: 9 tokens > 8 maximum" },
    { kind: "overflow", contextWindow: 8 },
  ],
  [{ text: [..."abcdef"], fault: "drop" }, { kind: "transient" }],
  [{ text: [..."abcdef"], fault: "truncate" }, { kind: "transient" }],
])("%j is classified as for the built-in providers", async (reply, failure) => {
  const { model } = await claude([reply]);
  expect((await model.generate(request(), context())).error).toMatchObject(failure);
});

test("a key that the server echoes is hidden", async () => {
  const { model } = await claude([], "wrong-and-secret");
  const { error } = await model.generate(request(), context());
  expect(error).toEqual({ kind: "fatal", message: expect.stringContaining("provided: [hidden]. Check the API key.") });
});

test("Gemini gets its signature back on the call", async () => {
  const call = { functionCall: { name: "read", args: { a: 1 } }, thoughtSignature: "signed" };
  const { model, bodies } = gemini([candidate([call], "STOP")], [candidate([{ text: "Done" }], "STOP")]);
  const first = unwrap(await model.generate(request({ tools: [tool("read")] }), context()));
  const messages = [user("Hello"), stored(model, first), result("c0", "ok")];
  expect(unwrap(await model.generate(request({ messages }), context())).content).toEqual([text("Done")]);
  expect(bodies[1].contents[1].parts).toMatchObject([call]);
});

test("a Gemini stream with no finish reason is worth a retry", async () => {
  const { model } = gemini([candidate([{ text: "Half" }])]);
  expect((await model.generate(request(), context())).error.kind).toBe("transient");
});

test.each([
  ["v2", "length", { inputTokens: 9, outputTokens: 2, totalTokens: 11, cachedInputTokens: 4 }, PNG, undefined],
  [
    "v4",
    { unified: "length" },
    { inputTokens: { total: 9, cacheRead: 4 }, outputTokens: { total: 2 } },
    { type: "data", data: PNG },
    "high",
  ],
])("speaks version %s of the interface", async (specificationVersion, finishReason, usage, data, reasoning) => {
  const calls = [];
  const doStream = async (call) => calls.push(call) && { stream: [{ type: "finish", finishReason, usage }] };
  const model = aiSdkModel({ specificationVersion, provider: "mine", modelId: "m", doStream });
  const reply = unwrap(await model.generate(request({ messages: [user(image())], thinkingLevel: "high" }), context()));
  expect(reply).toMatchObject({ stopReason: "length", usage: { input: 5, cacheRead: 4, output: 2, cost: null } });
  expect([calls[0].prompt[1].content[0].data, calls[0].reasoning]).toEqual([data, reasoning]);
});

test("version v2 of Anthropic's package counts cached tokens beside the input", async () => {
  const usage = { inputTokens: 9, outputTokens: 2, totalTokens: 11, cachedInputTokens: 4 };
  const providerMetadata = { anthropic: { cacheCreationInputTokens: 3 } };
  const doStream = async () => ({ stream: [{ type: "finish", finishReason: "stop", usage, providerMetadata }] });
  const model = aiSdkModel({ specificationVersion: "v2", provider: "mine", modelId: "m", doStream });
  const reply = unwrap(await model.generate(request(), context()));
  expect(reply.usage).toEqual({ input: 9, output: 2, cacheRead: 4, cacheWrite: 3, cost: null });
});

test("the provider's tools are added to the harness's, Claude gets cache markers, and a pause goes on", async () => {
  const server = await providerServer([{ text: "Searching", stop: "pause" }]);
  onTestFinished(() => server.close());
  const tools = [{ type: "provider", id: "anthropic.web_search_20250305", name: "web_search", args: {} }];
  const model = aiSdkModel(createAnthropic(server)("claude-sonnet-4-6"), { settings: { tools } });
  const reply = unwrap(await model.generate(request({ tools: [tool("read")] }), context()));
  const { body, tools: names } = server.requests[0];
  expect(names).toEqual(["read", "web_search"]);
  expect(body.system[0].cache_control).toEqual({ type: "ephemeral" });
  expect(body.messages[0].content[0].cache_control).toEqual({ type: "ephemeral" });
  expect(reply.stopReason).toBe("pause");
});

test("OpenAI is told to store nothing, beside the user's own options", async () => {
  const calls = [];
  const doStream = async (call) => calls.push(call) && { stream: [] };
  const languageModel = { specificationVersion: "v3", provider: "openai.responses", modelId: "gpt-5.4", doStream };
  await aiSdkModel(languageModel, { settings: { providerOptions: { openai: { user: "u" } } } }).generate(
    request(),
    context(),
  );
  expect(calls[0].providerOptions.openai).toMatchObject({
    store: false,

    user: "u",
  });
});

test("anything but a language model is refused", () => {
  for (const value of ["google/gemini-2.5-pro", undefined, createGoogleGenerativeAI()]) {
    expect(() => aiSdkModel(value)).toThrow("needs a language model");
  }
});
