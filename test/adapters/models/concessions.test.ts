import { describe, expect, test } from "vitest";
import { assistant, call, context, image, PROVIDERS, result, served, stored, tool, user } from "./fixtures.js";

/** A server that refuses, in these words, every request for which `when` holds. */
const refusing = (provider, error, when, status = 400) =>
  served(provider, (request) => (when(request.body) ? { status, error } : { thinking: "Hmm", text: "ok" }));

test.each([
  "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for this model",
  "max_tokens is too large: 32000. This model supports at most 8192 completion tokens",
  "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is less than the `context_window`",
  "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
  "It has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) to 8193 (exclusive)",
])("the output limit is learned once from: %s", async (error) => {
  const { reply, server } = await refusing("openai-compatible", error, (body) => body.max_tokens > 8192);
  await reply();
  await reply();
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([32_000, 8192, 8192]);
});

test.each([
  "input length and `max_tokens` exceed context limit: 3000 + 32000 > 8000",
  "maximum context length is 8000 tokens. However, you requested 35000 tokens (3000 in the messages, 32000 in the completion)",
  "maximum context length is 8000 tokens. However, you requested about 35000 tokens (2900 of text input, 100 of tool input)",
  "'max_tokens' is too large: 32000. This model's maximum context length is 8000 tokens and your request has 3000 input tokens",
])("output is clamped to the room left, for that request only: %s", async (error) => {
  const { reply, server } = await refusing("openai-compatible", error, (body) => body.max_tokens > 5000);
  await reply();
  await reply();
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([32_000, 5000, 32_000, 5000]);
});

test("fields that a server does not know are left out or renamed", async () => {
  const { reply, sent } = await served("openai-compatible", ({ body }) => {
    if (body.max_tokens)
      return { status: 400, error: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'." };
    return body.stream_options ? { status: 422, error: "Unknown field: stream_options" } : "ok";
  });
  expect((await reply()).usage).toBeUndefined();
  expect(sent().body.max_completion_tokens).toBe(32_000);
});

test.each([
  ["minimal", "Unsupported value for reasoning.effort: 'minimal'. Supported values are: 'none', 'low', 'high'.", "low"],
  ["max", "This model does not support that effort", "high"],
  ["low", "'reasoning.effort' is not supported with this model", undefined],
])("the refused level %s gives way to the nearest, and other levels are untouched", async (level, error, effort) => {
  const { reply, sent } = await refusing("openai", error, (body) => body.reasoning?.effort === level);
  await reply({ thinkingLevel: level });
  expect(sent().body.reasoning?.effort).toBe(effort);
  await reply({ thinkingLevel: "medium" });
  expect(sent().body.reasoning.effort).toBe("medium");
});

test("a model that takes no images gets a note", async () => {
  const hasImage = (body) => JSON.stringify(body).includes("image_url");
  const { reply, sent } = await refusing("openai-compatible", "image input is not supported", hasImage, 500);
  await reply({ messages: [user("Look", image())] });
  expect(sent().messages[0].text).toContain("does not take images");
});

test("an image that one conversation had refused costs no other its images", async () => {
  let refusals = 1;
  const { reply, sent } = await refusing(
    "openai-compatible",
    "Animated images are not supported",
    () => refusals-- > 0,
  );
  await reply({ messages: [user("Look", image())], cacheKey: "one" });
  await reply({ messages: [user("Look", image())], cacheKey: "other" });
  expect(sent().messages[0].images).toBe(1);
});

test("the output that one input leaves room for limits no other request", async () => {
  let refusals = 1;
  const { reply, server } = await refusing(
    "openai-compatible",
    "max_tokens must be at most 1377",
    () => refusals-- > 0,
  );
  await reply();
  await reply();
  expect(server.requests.map(({ body }) => body.max_tokens)).toEqual([32_000, 1377, 32_000]);
});

test("one refused tool schema does not block the other tools", async () => {
  const bad = (body) => "x" in body.tools[1].input_schema.properties;
  const { reply, sent } = await refusing("anthropic", "tools.1.custom.input_schema: JSON schema is invalid", bad);
  await reply({
    tools: [tool("good", { properties: { x: {} } }), tool("bad", { properties: { x: { type: "text" } } })],
  });
  expect(sent().body.tools).toMatchObject([
    { input_schema: { properties: { x: {} } } },
    { description: expect.stringContaining('"text"') },
  ]);
});

test("thinking whose signature is refused is left out", async () => {
  const thinks = (body) => JSON.stringify(body).includes("signature");
  const { model, reply, sent } = await refusing("anthropic", "Invalid `signature` in `thinking` block", thinks);
  await reply({ messages: [user("1"), stored(model, await reply()), user("2")] });
  expect(sent().body.messages[1].content).toEqual([{ type: "text", text: "ok" }]);
});

test("a refusal that no concession lifts ends as a failure, and teaches nothing", async () => {
  const script = [...Array(4).fill({ status: 400, error: "effort is wrong" }), "ok"];
  const { failure, reply, sent } = await served("openai", script);
  expect((await failure({ thinkingLevel: "low" })).kind).toBe("fatal");
  await reply({ thinkingLevel: "low" });
  expect(sent().body.reasoning.effort).toBe("low");
});

test.each([
  [
    32_768,
    (max) =>
      `maximum context length is 32768 tokens. However, you requested ${max} output tokens and your prompt contains at least ${32_769 - max} input tokens`,
  ],
  [8192, (max) => `max_tokens=${max} cannot be greater than max_model_len=max_total_tokens=8192.`],
])("vLLM with a window of %i answers the second request, and its window is reported", async (contextWindow, words) => {
  const { reply, server } = await served("openai-compatible", ({ body }) =>
    body.max_tokens + 1000 > contextWindow ? { status: 400, error: words(body.max_tokens) } : "ok",
  );
  const ctx = context();
  await reply({ messages: [user("word ".repeat(800))] }, ctx);
  expect(server.requests).toHaveLength(2);
  expect(ctx.notices).toContainEqual({ type: "window", contextWindow });
});

test.each([
  [402, "You requested up to 32000 tokens, but can only afford 2000."],
  [413, "Request too large for model `m` on tokens per minute (TPM): Limit 2500, Requested 32500"],
])("a %i that names what the account allows lowers the output limit", async (status, error) => {
  const { reply, sent } = await refusing("openai-compatible", error, (body) => body.max_tokens > 2000, status);
  await reply();
  expect(sent().body.max_tokens).toBe(2000);
});

test("a Claude that always thinks gets the lowest effort in place of none", async () => {
  const error = '"thinking.type.disabled" is not supported for this model. Use "thinking.type.adaptive".';
  const { reply, sent } = await refusing("anthropic", error, (body) => body.thinking?.type === "disabled");
  await reply({ thinkingLevel: "off" });
  expect(sent().body.output_config).toEqual({ effort: "low" });
});

describe("a server's own rule for the form of a request", () => {
  const has = (field) => (body) => JSON.stringify(body).includes(`"${field}"`);
  const replies = (body) => body.messages.filter(({ role }) => role === "assistant");
  const roles = (body) => body.messages.map(({ role }) => role).join(" ");
  const callers = (body) => replies(body).filter((it) => it.tool_calls || has("tool_use")(it));
  const RULES = [
    ["openai-compatible", "property 'reasoning_content' is unsupported", has("reasoning_content")],
    [
      "openai-compatible",
      "messages[2].content must be a string",
      (body) => replies(body).some((it) => it.content === null),
    ],
    ["openai-compatible", "System role not supported", has("system")],
    ["openai-compatible", "Unexpected role 'user' after role 'tool'", (body) => roles(body).includes("tool user")],
    ["openai-compatible", "Conversation roles must alternate user/assistant", has("tool")],
    [
      "openai-compatible",
      "The `reasoning_content` in the thinking mode must be passed back",
      (body) => !callers(body).every(has("reasoning_content")),
    ],
    [
      "openai-compatible",
      "Function call is missing a thought_signature",
      (body) => !callers(body).every(has("thought_signature")),
    ],
    ["openai-compatible", "Unsupported parameter: 'max_tokens'", has("max_tokens")],
    ["openai", "Unknown parameter: 'prompt_cache_key'", has("prompt_cache_key")],
    ["anthropic", "system.0.cache_control: Extra inputs are not permitted", has("cache_control")],
    ["anthropic", "adaptive thinking is not supported on this model", has("adaptive")],
    [
      "anthropic",
      "The `content[].thinking` in the thinking mode must be passed back",
      (body) => !callers(body).every(has("thinking")),
    ],
  ];

  async function converse(provider, error, breaks, status) {
    const serving = await served(provider, ({ body }) => (breaks(body) ? { status, error } : "ok"));
    const thought = {
      type: "thinking",
      text: "Hmm",
      ...(provider === "openai-compatible" && { providerData: { field: "reasoning_content" } }),
    };
    const own = assistant(serving.model, thought, call("a"));
    const messages = [
      user("Go"),
      own,
      result("a", "r"),
      assistant({ provider: "other", id: "m" }, call("b")),
      result("b", "r"),
      user("Also"),
    ];
    const ask = async (more, ctx) => {
      const before = serving.server.requests.length;
      await serving.reply({ messages, tools: [tool("read")], thinkingLevel: "low", ...more }, ctx);
      return serving.server.requests.length - before;
    };
    return { ask, ...serving };
  }

  test.each(RULES)("is learnt by %s from: %s", async (provider, error, breaks) => {
    const { ask } = await converse(provider, error, breaks, error.includes("alternate") ? 500 : 400);
    expect(await ask()).toBeLessThanOrEqual(4);
    expect(await ask({ cacheKey: "another session" })).toBe(1);
  });

  test.each(RULES)("is found by %s without the words: %s", async (provider, _error, breaks) => {
    const { ask, sent } = await converse(provider, "Nope.", breaks, 400);
    const ctx = context();
    expect(await ask({}, ctx)).toBeLessThan(20);
    expect(ctx.notices.filter(({ type }) => type === "concession")).toHaveLength(1);
    expect(await ask()).toBe(1);
    expect(sent().tools).toEqual(["read"]);
  });

  test("is looked for behind a 500 only once the retries are used up", async () => {
    const { ask } = await converse("openai-compatible", "Nope.", has("system"), 500);
    await expect(ask()).rejects.toMatchObject({ kind: "transient" });
    expect(await ask({}, { ...context(), lastAttempt: true })).toBeLessThan(20);
  });

  test("that was guessed in one session is not imposed on another", async () => {
    let strict = true;
    const { ask, sent } = await converse(
      "openai-compatible",
      "Nope.",
      (body) => strict && has("stream_options")(body),
      400,
    );
    await ask();
    strict = false;
    await ask({ cacheKey: "another session" });
    expect(sent().body.stream_options).toBeDefined();
  });
});

test.each([1, 2, 3, 4])("a fault that is mended after %i requests leaves the next request as it was", async (count) => {
  let left = count;
  const { generate, reply, server, sent } = await refusing("openai", "Closed for now", () => left-- > 0);
  await generate({ thinkingLevel: "high" });
  left = 0;
  await reply({ thinkingLevel: "high" });
  expect(sent().body).toEqual(server.requests[0].body);
});

test("the user's own fields, and the wish not to be stored, are in every request that is tried", async () => {
  const script = ({ body }) => (body.include ? { status: 400, error: "Nope." } : "ok");
  const { reply, server } = await served("openai", script, { body: { temperature: 0 } });
  await reply();
  for (const { body } of server.requests) expect(body).toMatchObject({ temperature: 0, store: false });
});

describe.each(PROVIDERS)("structured output on %s", (provider) => {
  const enforced = (body) =>
    (body.output_config?.format ?? body.text?.format ?? body.response_format?.json_schema)?.schema;
  const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });

  test("is enforced by the provider, without the keywords that it refuses", async () => {
    const { reply, sent } = await served(provider, ["{}"]);
    await reply({ outputSchema: { $schema: "any", ...object({ minimum: { type: "integer", minimum: 1 } }) } });
    expect(enforced(sent().body)).toEqual({ ...object({ minimum: { type: "integer" } }), additionalProperties: false });
  });

  test("is left to the harness when enforcing it would forbid a right answer", async () => {
    const { reply, sent } = await served(provider, () => "{}");
    const optional = { ...object({ a: { type: "string" } }), required: [] };
    for (const outputSchema of [optional, { type: "array" }, object({ a: {} }), object({ a: { type: "object" } })]) {
      await reply({ outputSchema });
      expect(enforced(sent().body)).toBeUndefined();
    }
  });

  test("is left to the harness when the model refuses it", async () => {
    const { reply, server } = await refusing(provider, "This model does not support output format", enforced);
    await reply({ outputSchema: object({ a: { type: "string" } }) });
    expect(server.requests.map(({ body }) => Boolean(enforced(body)))).toEqual([true, false]);
  });
});
