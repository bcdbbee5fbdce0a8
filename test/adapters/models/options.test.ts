import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { getModel } from "../../../src/adapters/models/get-model.js";
import { context, PROVIDERS, request, served } from "./fixtures.js";

afterEach(() => void vi.unstubAllEnvs());

describe.each(PROVIDERS)("%s", (provider) => {
  test("sends the user's fields, through the user's fetch", async () => {
    const spy = vi.fn(fetch);
    const { reply, sent } = await served(provider, ["ok"], {
      body: { temperature: 0 },
      fetch: spy,
      contextWindow: 9999,
    });
    await reply();
    expect(sent().body.temperature).toBe(0);
    expect(spy).toHaveBeenCalledOnce();
  });

  test("asks a function for the key before each request, and hides what it returned", async () => {
    const keys = ["right-key", "expired-key"];
    const options = { apiKey: async () => keys.shift(), server: { apiKey: "right-key" }, contextWindow: 9999 };
    const { reply, failure } = await served(provider, ["ok"], options);
    await reply();
    expect((await failure()).message).toContain("provided: [hidden]");
    expect(await failure()).toEqual({ kind: "fatal", message: expect.stringContaining("returned no key") });
  });
});

test("the user's fields are merged into Belay's own", async () => {
  const body = { reasoning: { summary: "detailed" }, include: ["message.output_text.logprobs"] };
  const { reply, sent } = await served("openai", ["ok"], { body });
  await reply({ thinkingLevel: "low" });
  expect(sent().body.reasoning).toEqual({ effort: "low", summary: "detailed" });
  expect(sent().body.include).toEqual(["reasoning.encrypted_content", "message.output_text.logprobs"]);
});

test.each([
  [{ body: { tools: [] } }, "Use providerTools"],
  [{ body: "temperature=0" }, "must be an object"],
  [{ providerTools: ["web_search"] }, "list of objects"],
  [{ apiKey: 7 }, "a string or a function"],
])("%j is refused", (options, message) => expect(() => getModel("openai", "m", options)).toThrow(message));

test("Basic auth in an Anthropic base URL goes beside the key", async () => {
  const { server, sent } = await served("anthropic", ["ok"]);
  const model = getModel("anthropic", "m", { baseURL: server.baseURL.replace("//", "//me:pw@"), apiKey: "test-key" });
  expect((await model.generate(request(), context())).ok).toBe(true);
  expect(sent().headers.authorization).toBe(`Basic ${btoa("me:pw")}`);
});

test.each([
  ["anthropic", { max_input_tokens: 500_000 }, { contextWindow: 500_000, priced: false }],
  ["openai-compatible", { data: [{ id: "test-model", max_model_len: 8192 }] }, { contextWindow: 8192, priced: false }],
  [
    "openai-compatible",
    { data: [{ id: "test-model", context_length: 9000, pricing: { prompt: "0.000002", completion: "0.00001" } }] },
    { contextWindow: 9000, priced: true },
  ],
])("a model that the catalogue lacks has the figures that %s serves (%#)", async (provider, listing, info) => {
  expect(await (await served(provider, [], { server: { listing } })).model.describe()).toEqual(info);
});

test("a request goes through the proxy that the environment names, unless its server is on this machine", async () => {
  const { server, reply } = await served("openai-compatible", () => "ok");
  const asked = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    asked.push(url);
    const upstream = connect(Number(new URL(server.baseURL).port), "127.0.0.1");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(upstream).pipe(socket);
    for (const end of [socket, upstream]) end.on("error", () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  vi.stubEnv("http_proxy", `http://127.0.0.1:${proxy.address().port}`);
  await reply();
  expect(asked).toEqual([]);
  const model = getModel("openai-compatible", "m", { baseURL: "http://models.invalid/v1", contextWindow: 9999 });
  expect((await model.generate(request(), context())).ok).toBe(true);
  expect(asked).toEqual(["models.invalid:80"]);
});
