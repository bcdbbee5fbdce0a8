import { createAnthropic } from "@ai-sdk/anthropic";
import { aiSdkModel } from "belay-harness/ai-sdk";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import {
  getModel,
  modelFromEnvironment,
  PROVIDER_KEY_VARIABLES,
  parseModel,
} from "../../../src/adapters/models/get-model.js";
import { context, PROVIDERS, request, served } from "./fixtures.js";

beforeEach(() => {
  for (const name of Object.values(PROVIDER_KEY_VARIABLES)) vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

test.each(PROVIDERS)("%s reads its own key and no other", async (provider) => {
  for (const name of Object.values(PROVIDER_KEY_VARIABLES)) vi.stubEnv(name, `secret-${name}\r\n`);
  const apiKey = `secret-${PROVIDER_KEY_VARIABLES[provider]}`;
  const { reply, sent } = await served(provider, ["ok"], { apiKey: undefined, server: { apiKey } });
  await reply();
  expect(JSON.stringify(sent().headers).match(/secret-\w+/g)).toEqual([apiKey]);
});

test("a compatible server needs no key, and gets nothing from OpenAI's variables", async () => {
  for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "secret");
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-private: secret\nauthorization: Bearer secret");
  const { reply, sent } = await served("openai-compatible", ["ok"], { apiKey: undefined, headers: { "X-Mine": "1" } });
  await reply();
  expect(JSON.stringify(sent().headers)).not.toMatch(/secret|authorization/);
  expect(sent().headers["x-mine"]).toBe("1");
});

test.each(["anthropic", "openai"])("%s without a key says which to set, and sends nothing", async (provider) => {
  const { failure, server } = await served(provider, [], { apiKey: undefined });
  const message = `${provider}/test-model: There is no API key. Set ${PROVIDER_KEY_VARIABLES[provider]}.`;
  expect(await failure()).toEqual({ kind: "fatal", message });
  expect(server.requests).toEqual([]);
});

test("a model names its server, without credentials", () => {
  const baseURL = "https://me:secret@example.com/api/v1/?key=secret";
  expect(getModel("openai-compatible", "m", { baseURL }).server).toBe("https://example.com/api");
  expect(aiSdkModel(createAnthropic({ baseURL })("m")).server).toBe("https://example.com/api");
});

test("an option that does not exist is refused", () => {
  expect(() => aiSdkModel(createAnthropic()("m"), { temperature: 0 })).toThrow("`temperature`");
  expect(() => getModel("openai", "m", { price: { input: 1, output: 1, cached: 0 } })).toThrow("`cached`");
});

test("credentials in a base URL reach the server, and no message", async () => {
  const echo = ({ url, headers }) => ({ status: 404, error: `${url} ${headers.authorization} p@ssword` });
  const { server, sent } = await served("openai-compatible", echo);
  const baseURL = `${server.baseURL.replace("//", "//me:p%40ssword@")}/?api-version=1&key=query-secret`;
  const { error } = await getModel("openai-compatible", "m", { baseURL }).generate(request(), context());
  expect(sent().url).toBe("/v1/chat/completions?api-version=1&key=query-secret");
  expect(sent().headers.authorization).toBe(`Basic ${btoa("me:p@ssword")}`);
  expect(error.message).toContain("api-version=1&key=[hidden] Basic [hidden] [hidden]");
  expect(error.message).not.toContain("ssword");
});

test.each(PROVIDERS)("%s takes a base URL that was pasted with its endpoint", async (provider) => {
  const { server, reply, sent } = await served(provider, () => "ok");
  await reply();
  const model = getModel(provider, "m", { baseURL: new URL(sent().url, server.baseURL).href, apiKey: server.apiKey });
  expect((await model.generate(request(), context())).ok).toBe(true);
});

test("the default model is one that the catalogue knows, of the first provider with a key", async () => {
  expect(modelFromEnvironment()).toBeUndefined();
  for (const provider of ["openai", "anthropic"]) {
    vi.stubEnv(PROVIDER_KEY_VARIABLES[provider], "key");
    expect(modelFromEnvironment().provider).toBe(provider);
    expect(await modelFromEnvironment().describe()).toEqual({ priced: true, contextWindow: expect.any(Number) });
  }
});

test("a hosted compatible server is priced by its address, unless the catalogue lists no price", async () => {
  const describe = (id) => getModel("openai-compatible", id, { baseURL: "https://api.groq.com/openai/v1" }).describe();
  expect((await describe("llama-3.3-70b-versatile")).priced).toBe(true);
  expect((await describe("whisper-large-v3")).priced).toBe(false);
});

test.each([
  [503, 4096],
  [404, undefined],
])("after a %i for its list of models, a server's window is next found to be %s", async (status, contextWindow) => {
  const answers = [new Response("", { status }), Response.json({ data: [{ id: "m", max_model_len: 4096 }] })];
  const model = getModel("openai-compatible", "m", {
    baseURL: "http://localhost/v1",
    fetch: async () => answers.shift(),
  });
  await model.describe();
  expect((await model.describe()).contextWindow).toBe(contextWindow);
});

test("a name is split at its first slash, and a given window wins", async () => {
  const model = parseModel("OpenAI/org/gpt-4o", { contextWindow: 5000 });
  expect(model).toMatchObject({ provider: "openai", id: "org/gpt-4o", contextWindow: 5000 });
  expect((await model.describe()).contextWindow).toBe(5000);
});

test.each([
  ["gpt-4o", {}, "Write PROVIDER/ID"],
  ["google/gemini", {}, 'There is no provider "google". Use one of: anthropic, openai, openai-compatible.'],
  ["constructor/x", {}, "There is no provider"],
  ["openai-compatible/m", {}, "needs a base URL"],
  ["openai/m", { baseURL: "localhost:8080" }, "not an http or https URL"],
  ["openai/m", { contextWindow: Number.NaN }, "contextWindow of openai/m must be a whole number"],
  ["openai/m", { price: { input: 1 } }, "output price of openai/m must be 0 or more"],
])("%s with %j is refused", (name, options, message) => {
  expect(() => parseModel(name, options)).toThrow(
    expect.objectContaining({ code: "invalid_argument", message: expect.stringContaining(message) }),
  );
});
