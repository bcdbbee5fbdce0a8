import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { frame, sign } from "../../support/provider-server-replies.js";
import { assistant, call, image, PNG, PROVIDERS, result, served, stored, text, tool, user } from "./fixtures.js";

const other = { provider: "other", id: "model" };
const thinking = (text, providerData) => ({ type: "thinking", text, providerData });
const chat = (...deltas) => ({
  raw: [...deltas.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason: "stop" }] }]
    .map((it) => frame("openai-compatible", it))
    .join(""),
});

// The server refuses an invalid conversation, so each reply below is itself an assertion.
describe.each(PROVIDERS)("%s accepts", (provider) => {
  test("ids that are empty, very long, unfit or reused, the same for call and result", async () => {
    const { model, reply, sent } = await served(provider, () => "ok");
    const ids = ["call_1", "call_1", "", "x".repeat(400), "functions read:0"];
    const messages = [
      user("Go"),
      ...ids.flatMap((providerCallId, at) => [
        assistant(model, call(`c${at}`, { providerCallId })),
        result(`c${at}`, "r"),
      ]),
      assistant(other, call("last", { providerCallId: "call_2" })),
      result("last", "r"),
    ];
    await reply({ messages });
    const used = sent().messages.flatMap(({ callId }) => callId ?? []);
    expect(used).toEqual(["call_1", ...Array(5).fill(expect.stringMatching(/^[A-Za-z0-9]{9}$/))]);
  });

  test("blank text, an image with no caption and a tool that returned nothing", async () => {
    const { model, reply, sent } = await served(provider, () => "ok");
    const messages = [
      user("", image()),
      assistant(model, " \n", call("a")),
      result("a"),
      assistant(model, ""),
      user(" "),
    ];
    await reply({ messages, systemPrompt: " " });
    expect(sent().messages).toMatchObject([
      { text: "", images: 1 },
      { text: "" },
      { text: "(no output)" },
      { text: "(empty message)" },
    ]);
  });

  test("text cut in the middle of an emoji, wherever it is", async () => {
    const cut = "a😀".slice(0, 2);
    const { model, reply, sent } = await served(provider, () => "ok");
    const messages = [user(cut), assistant(model, cut, call("a", { args: { [cut]: [cut] } })), result("a", cut)];
    await reply({ messages, systemPrompt: cut, tools: [{ ...tool("read"), description: cut }] });
    expect(sent().messages[1]).toMatchObject({ text: "a\ufffd", toolCalls: [{ args: { "a\ufffd": ["a\ufffd"] } }] });
  });

  test("another model's thinking, unsigned thinking, and thinking with nothing after it, by leaving them out", async () => {
    const { model, reply, sent } = await served(provider, () => ({ thinking: "private", text: "Answer" }));
    const signed = stored(model, await reply());
    const messages = [
      user("1"),
      { ...signed, model: { provider, id: "older" } },
      user("2"),
      assistant(model, thinking("private"), "Unsigned"),
      user("3"),
      assistant(model, signed.content[0]),
      user("4"),
    ];
    await reply({ messages });
    expect(JSON.stringify(sent().body)).not.toContain("private");
    expect(sent().messages.map(({ text }) => text)).toEqual(["1", "Answer", "2", "Unsigned", "3\n\n4"]);
  });

  test("images that are too large, of another format or mislabelled", async () => {
    const { reply, sent } = await served(provider, () => "ok");
    const images = [image(PNG + "A".repeat(21 * 2 ** 20)), image("Qk0=", "image/bmp"), image(PNG, "image/jpeg")];
    await reply({ messages: [user(...images)] });
    expect(sent().messages).toMatchObject([{ images: 1, text: expect.stringMatching(/too large.*not a PNG/s) }]);
    expect(JSON.stringify(sent().body)).toContain("image/png");
  });

  test("tools with unfit names, which are called by their real ones", async () => {
    const names = ["files.read", "files_read", "files/read", "x".repeat(80), `${"x".repeat(80)}y`, "読む", "1st"];
    const { model, reply } = await served(provider, ({ tools }) => ({
      toolCalls: tools.map((name) => ({ name, args: {} })),
    }));
    const tools = names.map((name) => tool(name));
    const first = await reply({ tools });
    expect(first.content.map(({ name }) => name)).toEqual(names);
    await reply({
      tools,
      messages: [user("Go"), stored(model, first), ...names.map((_, at) => result(`c${at}`, "r"))],
    });
  });

  test("a union at a schema's root, and the faults common in schemas", async () => {
    const { reply, sent } = await served(provider, () => "ok");
    const variant = (kind, more) => ({
      type: "object",
      properties: { kind: { const: kind }, ...more },
      required: ["kind", ...Object.keys(more)],
    });
    const $defs = { b: variant("b", { y: { type: "number" } }) };
    const union = { anyOf: [variant("a", { x: { type: "array", required: true } }), { $ref: "#/$defs/b" }], $defs };
    await reply({ tools: [tool("union", union), tool("empty", {})] });
    const schemas = sent().body.tools.map((it) => it.input_schema ?? (it.function ?? it).parameters);
    const properties = {
      kind: { anyOf: [{ const: "a" }, { const: "b" }] },
      x: { type: "array", items: {} },
      y: { type: "number" },
    };
    expect(schemas).toEqual([
      { type: "object", properties, required: ["kind"], $defs },
      { type: "object", properties: {} },
    ]);
  });

  test("a history that changes anywhere, in the same words as one that is new", async () => {
    const { model, reply, sent } = await served(provider, () => "ok");
    // The ids collide, so that each call's id on the wire depends on the calls before it.
    const exchange = (id, words) => [
      assistant(model, call(id, { providerCallId: "same" })),
      result(id, words),
      ...(words === "and" ? [user("And this")] : []),
    ];
    const edit = fc.record({ at: fc.nat(12), drop: fc.nat(3), words: fc.constantFrom("", "r", "and") });
    const property = fc.asyncProperty(fc.array(edit, { minLength: 2, maxLength: 4 }), async (edits) => {
      const first = user("Go");
      const exchanges = Array.from({ length: 8 }, (_, at) => exchange(`c${at}`, "r"));
      for (const [step, { at, drop, words }] of edits.entries()) {
        exchanges.splice(at, drop, exchange(`e${step}`, words));
        const request = { messages: [first, ...exchanges.flat()], systemPrompt: `Step ${step >> 1}` };
        await reply(request);
        const { body } = sent();
        await reply(structuredClone(request));
        expect(body).toEqual(sent().body);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 15 });
  });

  test("any history, and each request extends the last", async () => {
    const { model, reply, sent } = await served(provider, () => ({ thinking: "Hmm", text: "ok" }));
    const [signed, answer] = (await reply()).content;
    const words = fc.constantFrom("", " ", "hi", "\ud83d", "é😀").map(text);
    const content = fc.array(fc.oneof(words, fc.constant(image())), { maxLength: 2 });
    const calls = fc.record({
      providerCallId: fc.constantFrom("", "a", "b.c"),
      name: fc.constantFrom("", "read", "a.b"),
    });
    const said = fc.oneof(
      fc.tuple(words),
      fc.constantFrom([signed, answer], [signed, text("")], [thinking("Unsigned")]),
    );
    const exchange = fc.tuple(
      fc.option(content),
      fc.constantFrom(model, other),
      said,
      fc.array(calls, { maxLength: 2 }),
      content,
    );
    /** The body without its cache marks, and with the conversation last. */
    const bare = () => {
      const { messages, input, ...fields } = sent().body;
      const body = { ...fields, messages, input };
      return JSON.stringify(body, (key, value) => (key === "cache_control" ? undefined : value));
    };
    await fc.assert(
      fc.asyncProperty(fc.array(exchange, { maxLength: 5, minLength: 1 }), async (exchanges) => {
        const history = exchanges.flatMap(([prompt, author, blocks, calls, output], turn) => [
          ...(prompt ? [user(...prompt)] : []),
          assistant(author, ...blocks, ...calls.map((more, at) => call(`t${turn}c${at}`, more))),
          ...calls.map((_, at) => result(`t${turn}c${at}`, ...output)),
        ]);
        const messages = [...history, user("Next")];
        const before = structuredClone(messages);
        const next = await reply({ messages });
        const prefix = bare().slice(0, -2);
        await reply({ messages: [...messages, stored(model, next), user("More")] });
        expect(bare().slice(0, prefix.length)).toBe(prefix);
        expect(messages).toEqual(before);
      }),
      { seed: 1, numRuns: 30 },
    );
  });

  test("a history that ends in a reply", async () => {
    const { model, reply, sent } = await served(provider, () => "ok");
    await reply({ messages: [user("Go"), assistant(model, "Half")] });
    expect(sent().messages.at(-1).role).toBe("user");
    await reply({ messages: [user("Go"), { ...assistant(model, "Half"), stopReason: "pause" }] });
    expect(sent().messages.at(-1).role).toBe("assistant");
  });
});

test("Anthropic gets redacted thinking back in order, and cache markers on the last two prompts", async () => {
  const { model, reply, sent } = await served("anthropic", () => ({ thinking: "Hmm", text: "ok" }));
  const signed = thinking("Hmm", { signature: sign(model.id, "Hmm") });
  const blocks = [thinking("", { redacted: "opaque" }), call("a"), signed, call("b")];
  await reply({
    messages: [user("0"), assistant(model, "a"), user("1"), assistant(model, ...blocks), result("a"), result("b")],
  });
  const { system, messages, tool_choice } = sent().body;
  expect(messages[3].content).toMatchObject([
    { type: "redacted_thinking", data: "opaque" },
    { type: "tool_use" },
    { thinking: "Hmm" },
    { type: "tool_use" },
  ]);
  const marked = [system, ...messages.map(({ content }) => content)].map(
    (content) => "cache_control" in content.at(-1),
  );
  expect(marked).toEqual([true, false, false, true, false, true]);
  expect(tool_choice).toEqual({ type: "none" });
});

test("a Claude with a thinking budget does not think inside a tool loop that began without", async () => {
  const { reply, sent } = await served("anthropic", ["ok"], { id: "claude-haiku-4-5" });
  await reply({ thinkingLevel: "low", messages: [user("Go"), assistant(other, call("a")), result("a", "r")] });
  expect(sent().body.thinking).toBeUndefined();
});

test("a Responses reasoning item goes when its message does, and the call after it loses its item id", async () => {
  const toolCalls = [{ name: "read", args: {} }];
  const { model, reply, sent } = await served("openai", () => ({ thinking: "Hmm", text: "", toolCalls }));
  await reply({ messages: [user("Go"), stored(model, await reply()), result("c2", "r")] });
  expect(
    sent()
      .body.input.slice(1)
      .map(({ type, id }) => [type, id]),
  ).toEqual([
    ["function_call", undefined],
    ["function_call_output", undefined],
  ]);
});

test("a compatible server gets back Gemini's signature and OpenRouter's reasoning details", async () => {
  const extra_content = { google: { thought_signature: "signed" } };
  const detail = (more) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...more }] });
  const calls = { tool_calls: [{ id: "a", function: { name: "read" }, extra_content }] };
  const { model, reply, sent } = await served("openai-compatible", () =>
    chat(detail({ text: "Hm" }), detail({ text: "m" }), detail({ signature: "s" }), calls),
  );
  await reply({ messages: [user("Go"), stored(model, await reply()), result("c1", "r")] });
  expect(sent().body.messages[2]).toMatchObject({
    ...detail({ text: "Hmm", signature: "s" }),
    tool_calls: [{ extra_content }],
  });
});
