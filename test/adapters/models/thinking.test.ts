import { describe, expect, test } from "vitest";
import { frame } from "../../support/provider-server-replies.js";
import { assistant, call, context, result, served, stored, text, tool, user } from "./fixtures.js";

describe("think tags", () => {
  const joined = ({ deltas }, type) => deltas.flatMap((it) => (it.type === type ? it.delta : [])).join("");

  test.each([1, 3, 100])("at the start of the text are thinking, in pieces of %i characters", async (size) => {
    const pieces = '\n<think>{"draft": 1}</think>\n\nA </think> tag.'.match(new RegExp(`.{1,${size}}`, "gs"));
    const ctx = context();
    const { content } = await (await served("openai-compatible", [{ text: pieces }])).reply({}, ctx);
    expect(content).toEqual([{ type: "thinking", text: '{"draft": 1}' }, text("A </think> tag.")]);
    expect(joined(ctx, "thinking_delta")).toBe('{"draft": 1}');
    expect(joined(ctx, "text_delta")).toBe("A </think> tag.");
  });

  test.each(["Use <think> tags.", "<thin", " <b>"])("are not found in %j", async (words) => {
    const ctx = context();
    const { content } = await (await served("openai-compatible", [{ text: [...words] }])).reply({}, ctx);
    expect(content).toEqual([text(words)]);
    expect(joined(ctx, "text_delta")).toBe(words);
  });
});

describe("Claude's thinking", () => {
  async function twoTurns() {
    let turn = 0;
    const { model, reply, sent } = await served("anthropic", () => ({ thinking: `thought ${++turn}`, text: "ok" }));
    const messages = [user("1")];
    const ask = async (more = {}) => {
      messages.push(stored(model, await reply({ messages, ...more })), user("next"));
      return JSON.stringify(sent().body).match(/thought \d/g) ?? [];
    };
    await ask();
    await ask();
    return { ask, messages };
  }

  test("goes back while nothing before it has changed", async () => {
    expect(await (await twoTurns()).ask()).toEqual(["thought 1", "thought 2"]);
  });

  test("is left out from the first changed message on, and later thinking goes back again", async () => {
    const { ask, messages } = await twoTurns();
    messages[2] = user("changed");
    expect(await ask()).toEqual(["thought 1"]);
    expect(await ask()).toEqual(["thought 1", "thought 3"]);
  });

  test("goes back after messages whose fields a hook has only put in another order", async () => {
    const { model, reply, sent } = await served("anthropic", () => ({ thinking: "the thought", text: "ok" }));
    const reordered = (fields) => Object.fromEntries(Object.entries(fields).reverse());
    const [first, read, answer] = [user("Go"), call("a"), result("a", "r")];
    const thought = stored(model, await reply({ messages: [first, assistant(model, read), answer] }));
    await reply({ messages: [first, assistant(model, reordered(read)), reordered(answer), thought, user("next")] });
    expect(JSON.stringify(sent().body)).toContain("the thought");
  });

  test.each([{ systemPrompt: "Other." }, { tools: [tool("read")] }])(
    "is left out after the change %j",
    async (more) => {
      const { ask } = await twoTurns();
      expect(await ask(more)).toEqual([]);
      expect(await ask(more)).toEqual(["thought 3"]);
    },
  );
});

test("a window that is full before the reply begins is an overflow", async () => {
  const raw = frame("openai-compatible", { choices: [{ finish_reason: "model_context_window_exceeded" }] });
  expect((await (await served("openai-compatible", [{ raw }])).failure()).kind).toBe("overflow");
});

describe("a server that cuts the prompt unasked", () => {
  const answering = async (input, words) =>
    (await served("openai-compatible", [{ text: "ok", usage: { input, output: 1 } }])).generate({
      messages: [user(words)],
    });

  test.each([
    [4096, "x".repeat(120_000)],
    [2050, "some words ".repeat(11_000)],
  ])("is noticed by its count of %i tokens, with the cure", async (input, words) => {
    const message = expect.stringContaining("OLLAMA_CONTEXT_LENGTH");
    expect((await answering(input, words)).error).toMatchObject({ kind: "overflow", contextWindow: 4096, message });
  });

  test("is not suspected of a text that merely has long tokens", async () => {
    expect((await answering(3000, `word${" ".repeat(60)}`.repeat(1500))).ok).toBe(true);
  });
});
