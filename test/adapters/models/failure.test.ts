import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { frame } from "../../support/provider-server-replies.js";
import { PROVIDERS, served } from "./fixtures.js";

const body = (status, error) => ({ status, raw: JSON.stringify(error) });

test.each([
  ["prompt is too long: 210000 tokens > 200000 maximum", 200_000],
  ["Your input exceeds the context window of this model.", undefined],
  ["context_length_exceeded: Input tokens exceed the configured limit of 272000 tokens.", 272_000],
  ["Input is too long for requested model.", undefined],
  ["The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1_048_576],
  ["This model's maximum prompt length is 131072 but the request contains 150000 tokens.", 131_072],
  ["Please reduce the length of the messages or completion.", undefined],
  ["This endpoint's maximum context length is 32,768 tokens. However, you requested about 90000 tokens", 32_768],
  ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
  ["request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it", 4096],
  ["The number of tokens to keep is greater than the context length (n_keep: 5000 >= n_ctx: 4096)", 4096],
  ["prompt too long; exceeded max context length by 120 tokens", undefined],
  ["input length and `max_tokens` exceed context limit: 199900 + 32000 > 200000", 200_000],
  ["The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192],
  ["Range of input length should be [1, 30720]", 30_720],
  ["prompt token count of 70000 exceeds the limit of 64000", 64_000],
  ["Request too large for model `m` on tokens per minute (TPM): Limit 6000, Requested 39000", 6000],
])("overflow: %s", async (error, contextWindow) => {
  const { failure } = await served("openai-compatible", [{ status: 400, error }]);
  expect(await failure()).toEqual({ kind: "overflow", message: expect.stringContaining(error), contextWindow });
});

describe.each(PROVIDERS)("%s", (provider) => {
  test.each([
    [
      { status: 429, headers: { "retry-after": "3600" } },
      { kind: "transient", retryAfterMs: 3_600_000 },
    ],
    [
      { status: 529, headers: { "retry-after-ms": "250", "retry-after": "9" } },
      { kind: "transient", retryAfterMs: 250 },
    ],
    [{ status: 503, headers: { "retry-after": "Mon, 01 Jan 2001 00:00:00 GMT" } }, { retryAfterMs: 0 }],
    [{ status: 500, headers: { "x-should-retry": "false" } }, { kind: "fatal" }],
    [
      { status: 502, raw: "<h1>Bad gateway</h1>" },
      { kind: "transient", message: expect.stringContaining("Bad gateway") },
    ],
    [{ status: 429, error: "Rate limited. Reduce the length of the messages." }, { kind: "transient" }],
    [body(429, { error: { code: "insufficient_quota", message: "No" } }), { kind: "fatal" }],
    [body(429, { error: { code: "enforced_spend_limit_reached", message: "No" } }), { kind: "fatal" }],
    [body(400, { error: { code: "context_length_exceeded", message: "No" } }), { kind: "overflow" }],
    [{ status: 413 }, { kind: "too_large" }],
    [{ status: 400, error: "Could not process image" }, { kind: "too_large" }],
    [
      { raw: frame(provider, { type: "error", error: { code: "image_too_large", message: "No" } }) },
      { kind: "too_large" },
    ],
    [{ status: 429, error: "Rate limit reached. Please try again in 1m11.5s." }, { retryAfterMs: 71_500 }],
    [body(429, { error: { message: "Slow down", details: [{ retryDelay: "37s" }] } }), { retryAfterMs: 37_000 }],
    [
      body(503, { error: { message: "Provider returned error", metadata: { raw: "No GPU is free" } } }),
      { message: expect.stringContaining("Provider returned error: No GPU is free") },
    ],
    [{ raw: "<!doctype html><p>Sign in" }, { kind: "fatal", message: expect.stringContaining("a web page") }],
    [body(200, { error: { message: "Busy" } }), { kind: "transient", message: expect.stringContaining("Busy") }],
    [{ raw: "" }, { kind: "transient" }],
    [
      { raw: frame(provider, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }) },
      { kind: "transient", message: `${provider}/test-model answered with an error: Overloaded` },
    ],
  ])("%j, in one attempt", async (reply, expected) => {
    const { failure, server } = await served(provider, () => reply);
    expect(await failure()).toMatchObject(expected);
    expect(server.requests).toHaveLength(1);
  });

  test.each([400, 403, 404])("a %i for every request is fatal, after the same again and a control", async (status) => {
    const { failure, server } = await served(provider, () => ({ status, error: "Not in your region" }));
    expect(await failure()).toEqual({ kind: "fatal", message: expect.stringContaining("Not in your region") });
    expect(server.requests.map(({ messages }) => /Hello|OK/.exec(messages[0].text)[0])).toEqual([
      "Hello",
      "Hello",
      "OK",
    ]);
  });

  test("a wrong key gets one message that names its variable and not the key", async () => {
    const { failure, model } = await served(provider, [], { apiKey: "not+the.key", server: { apiKey: "right" } });
    const message = expect.stringMatching(/401: Incorrect API key provided: \[hidden\]\. Check [A-Z]+_API_KEY/);
    expect(await failure()).toEqual({ kind: "fatal", message });
    expect(inspect(model, { showHidden: true, depth: null })).not.toContain("the.key");
  });

  test("a key that no header can hold is not shown", async () => {
    const { failure } = await served(provider, [], { apiKey: "first-line\nsecond-line" });
    expect(await failure()).toEqual({ kind: "fatal", message: expect.stringMatching(/key.*cannot be sent/) });
  });

  test("an unreachable server is named", async () => {
    const { failure, server } = await served(provider, []);
    await server.close();
    const message = expect.stringContaining(`Could not reach ${server.baseURL} (connect ECONNREFUSED`);
    expect(await failure()).toEqual({ kind: "transient", message });
  });
});

test("a compatible server's error is read whatever its shape", async () => {
  const shapes = [{ message: "Why" }, { detail: "Why" }, { error: "Why" }, [{ error: { message: "Why" } }]];
  const { failure } = await served(
    "openai-compatible",
    shapes.map((shape) => body(405, shape)),
  );
  for (const _ of shapes) expect((await failure()).message).toContain("answered 405: Why.");
});

test("a failed attempt reports the tokens that it used", async () => {
  const { failure } = await served("anthropic", [{ text: "ab", fault: "truncate", usage: { input: 70, output: 5 } }]);
  expect((await failure()).usage).toMatchObject({ input: 70, output: 1 });
});
