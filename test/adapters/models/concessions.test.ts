import { describe, expect, test } from "vitest";
import { image, PROVIDERS, served, stored, tool, user } from "./fixtures.js";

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
  const script = [...Array(2).fill({ status: 400, error: "effort is wrong" }), "ok"];
  const { failure, reply, sent } = await served("openai", script);
  expect((await failure({ thinkingLevel: "low" })).kind).toBe("fatal");
  await reply({ thinkingLevel: "low" });
  expect(sent().body.reasoning.effort).toBe("low");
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
