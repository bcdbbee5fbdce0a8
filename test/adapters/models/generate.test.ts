import { getEventListeners } from "node:events";
import { describe, expect, test, vi } from "vitest";
import { context, image, PROVIDERS, result, served, stored, text, tool, user } from "./fixtures.js";

const joined = (deltas, type) => deltas.flatMap((it) => (it.type === type ? it.delta : [])).join("");

describe.each(PROVIDERS)("%s", (provider) => {
  test("streams thinking, text and calls, and takes them back with their results", async () => {
    const toolCalls = [{ name: "read", args: { path: "é😀" }, id: "call_a" }];
    const { model, reply, sent } = await served(provider, [{ thinking: "Hmm", text: "Looking", toolCalls }, "Seen"]);
    const ctx = context();
    const first = await reply({ tools: [tool("read")] }, ctx);
    expect(first).toMatchObject({
      stopReason: "stop",
      content: [
        { type: "thinking", text: "Hmm" },
        text("Looking"),
        { type: "toolCall", name: "read", args: { path: "é😀" }, providerCallId: "call_a" },
      ],
    });
    expect(joined(ctx.deltas, "thinking_delta")).toBe("Hmm");
    expect(joined(ctx.deltas, "text_delta")).toBe("Looking");
    expect(joined(ctx.deltas, "toolcall_delta")).toBe('{"path":"é😀"}');

    const messages = [user("Hello"), stored(model, first), result("c2", "A picture", image())];
    expect((await reply({ tools: [tool("read")], messages })).content).toMatchObject([text("Seen")]);
    expect(sent()).toMatchObject({ system: "Be brief.", tools: ["read"] });
    expect(sent().messages.slice(1, 3)).toMatchObject([{ text: "Looking", toolCalls }, { callId: "call_a" }]);
    expect(sent().messages.at(-1).images).toBe(1);
    expect(JSON.stringify(sent().body)).toContain("Hmm");
  });

  test("counts cached tokens apart, and leaves an unknown price null", async () => {
    const usage = { input: 100, output: 20, cacheRead: 900 };
    const unknown = await served(provider, [{ text: "Hi", usage }]);
    expect((await unknown.reply()).usage).toEqual({ ...usage, cacheWrite: 0, cost: null });
    expect(await unknown.model.describe()).toEqual({ priced: false });

    const priced = await served(provider, [{ text: "Hi", usage }], { price: { input: 2, output: 10, cacheRead: 1 } });
    expect((await priced.reply()).usage.cost).toBeCloseTo(0.0013, 10);
    expect(await priced.model.describe()).toEqual({ priced: true });
  });

  test("reads empty arguments as {}, and reports those that are not a JSON object", async () => {
    const toolCalls = ["", "{oops", "[1]"].map((args) => ({ name: "read", args }));
    const { content } = await (await served(provider, [{ toolCalls }])).reply();
    expect(content.map(({ args }) => args)).toEqual([{}, {}, {}]);
    expect(content.map(({ argsError }) => argsError)).toEqual([
      undefined,
      expect.stringContaining("not valid JSON"),
      expect.stringContaining("must be a JSON object"),
    ]);
  });

  test("says when the output limit cut a call", async () => {
    const { reply } = await served(provider, [{ toolCalls: [{ name: "write", args: '{"a":"b' }], stop: "length" }]);
    expect(await reply()).toMatchObject({ stopReason: "length", content: [{ name: "write", args: {} }] });
  });

  test.each(["drop", "truncate"])("a stream that ends early (%s) is worth a retry, never a reply", async (fault) => {
    const { failure } = await served(provider, [{ text: [..."abcdefgh"], fault }]);
    expect(await failure()).toMatchObject({ kind: "transient", message: expect.stringContaining("broke") });
  });

  test("a complete reply does not wait for its connection to close", async () => {
    const { reply } = await served(provider, [{ text: "Whole", fault: "linger" }]);
    expect(await reply()).toMatchObject({ content: [text("Whole")], usage: { output: 10 } });
  });

  test("an abort ends a silent stream, and no listener stays on the signal", async () => {
    const { reply, failure } = await served(provider, ["Hi", { status: 500 }, { text: [..."abcdef"], fault: "stall" }]);
    const controller = new AbortController();
    await reply({}, context(controller.signal));
    await failure({}, context(controller.signal));
    expect(getEventListeners(controller.signal, "abort")).toEqual([]);
    const ctx = { signal: controller.signal, update: (delta) => delta && controller.abort() };
    expect(await failure({}, ctx)).toMatchObject({ kind: "transient", message: expect.stringContaining("cancelled") });
  });

  test("an event that is not JSON is worth a retry, and prints nothing", async () => {
    const printed = ["log", "warn", "error"].map((method) => vi.spyOn(console, method));
    const { failure } = await served(provider, [{ raw: "event: x\ndata: {nope\n\n" }], { id: "claude-2.1" });
    expect((await failure()).kind).toBe("transient");
    for (const spy of printed) expect(spy).not.toHaveBeenCalled();
    vi.restoreAllMocks();
  });

  test("asks for no more output than there is room for, or than the user allows", async () => {
    const { reply, sent } = await served(provider, ["a", "b"], { maxTokens: 3000 });
    const asked = () => sent().body.max_tokens ?? sent().body.max_output_tokens;
    await reply({ maxTokens: 500 });
    expect(asked()).toBe(500);
    await reply();
    expect(asked()).toBe(3000);
  });
});

test("the catalogue gives a known model its window and its cost", async () => {
  const usage = { input: 1000, output: 100, cacheRead: 10_000 };
  const { model, reply } = await served("anthropic", [{ text: "Hi", usage }], { id: "claude-sonnet-4-5-20250929" });
  expect(await model.describe()).toEqual({ contextWindow: 200_000, priced: true });
  expect((await reply()).usage.cost).toBeCloseTo(0.003 + 0.0015 + 0.003, 10);
});

test.each([
  ["anthropic", "claude-sonnet-4-5", "low", { thinking: { type: "enabled", budget_tokens: 4096 } }],
  ["anthropic", "claude-opus-4-20250514", "max", { thinking: { budget_tokens: 48_000 } }],
  ["anthropic", "claude-opus-4-6", "high", { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  ["anthropic", "claude-opus-4-6", "off", { thinking: { type: "disabled" } }],
  ["openai", "gpt-5.4", "xhigh", { reasoning: { effort: "xhigh", summary: "auto" }, store: false }],
  ["openai", "gpt-5.4", "off", { reasoning: { effort: "none" } }],
  ["openai-compatible", "any", "medium", { reasoning_effort: "medium" }],
])("%s/%s is asked to think at level %s in its own words", async (provider, id, thinkingLevel, body) => {
  const { reply, sent } = await served(provider, ["a", "b"], { id });
  await reply({ thinkingLevel });
  expect(sent().body).toMatchObject(body);
  await reply();
  expect(Object.keys(sent().body).join()).not.toMatch(/thinking|reasoning|output_config/);
});
