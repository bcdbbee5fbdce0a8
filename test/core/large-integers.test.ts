import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { aiSdkModel } from "belay-harness/ai-sdk";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { served } from "../adapters/models/fixtures.js";
import { call, rig, spyTool } from "../support/rig.js";

const ID = "1234567890123456789";
const withId = (id) => ({ type: "object", properties: { id }, required: ["id"] });
const sse = (...events) => events.map((event) => `data: ${JSON.stringify(event).replace('"BARE"', ID)}\n\n`).join("");

describe("structured output", () => {
  const answer = async (outputSchema, text = `{"id":${ID}}`) =>
    (await rig(() => text).open()).prompt("go", { outputSchema });

  test.each([
    ["an integer", withId({ type: "integer" })],
    ["an integer or null", withId({ anyOf: [{ type: "integer" }, { type: "null" }] })],
    ["a string", z.object({ id: z.string() })],
  ])("keeps every digit where the schema wants %s", async (_name, schema) => {
    expect((await answer(schema)).output).toEqual({ id: ID });
  });

  test.each([
    ["is a number", z.number()],
    ["is coerced to a number", z.coerce.number()],
  ])("fails where the typed field %s", async (_name, id) => {
    expect((await answer(z.object({ id }))).error.message).toContain(`id: ${ID} is too large for this field`);
  });

  test("holds a large integer to the schema's bounds", async () => {
    expect((await answer(withId({ type: "integer", maximum: 5000 }))).error.code).toBe("output_invalid");
  });

  test("keeps several in a list, beside ordinary numbers", async () => {
    const { output } = await answer({ type: "array", items: { type: "number" } }, `[${ID}, 1.5, -${ID}.0, 6.02e23]`);
    expect(output).toEqual([ID, 1.5, `-${ID}`, 6.02e23]);
  });
});

describe("arguments", () => {
  async function received(model, { parameters = withId({ type: "integer" }), ...options } = {}) {
    const tool = spyTool("get", { parameters });
    const harness = await rig([]).open({ model, tools: [tool] });
    await harness.prompt("go", options);
    return { harness, args: () => tool.starts.map((start) => start.args) };
  }

  test.each(["anthropic", "openai", "openai-compatible"])("streamed as text by %s keep every digit", async (name) => {
    const { model } = await served(name, [{ toolCalls: [{ name: "get", args: `{"id":${ID}}` }] }, "done"]);
    expect((await received(model)).args()).toEqual([{ id: ID }]);
  });

  test("sent as an object by a compatible server keep every digit", async () => {
    const delta = { tool_calls: [{ id: "a", function: { name: "get", arguments: { id: "BARE" } } }] };
    const { model } = await served("openai-compatible", [
      { raw: sse({ choices: [{ delta, finish_reason: "tool_calls" }] }) },
      "done",
    ]);
    expect((await received(model)).args()).toEqual([{ id: ID }]);
  });

  test("in an Anthropic batch keep every digit", async () => {
    const { model, server } = await served("anthropic", [{ toolCalls: [{ name: "get", args: { id: BigInt(ID) } }] }]);
    const { harness, args } = await received(model, { deferred: true });
    server.finishJobs();
    await harness.resume();
    expect(args()).toEqual([{ id: ID }]);
  });

  test("that an AI SDK package passes on as text keep every digit", async () => {
    const { server } = await served("anthropic", [{ toolCalls: [{ name: "get", args: `{"id":${ID}}` }] }, "done"]);
    expect((await received(aiSdkModel(createAnthropic(server)("claude")))).args()).toEqual([{ id: ID }]);
  });

  test("that an AI SDK package has rounded are asked for again, as a string, which is then taken", async () => {
    const get = (id) => ({ functionCall: { name: "get", args: { id } } });
    const bodies = [];
    const fetch = async (_url, { body }) => {
      const part = [get("BARE"), get(ID), { text: "done" }][bodies.push(body) - 1];
      return new Response(sse({ candidates: [{ content: { parts: [part] }, finishReason: "STOP" }] }));
    };
    const { args } = await received(aiSdkModel(createGoogleGenerativeAI({ apiKey: "key", fetch })("gemini")));
    expect(bodies[1]).toContain("as a string");
    expect(args()).toEqual([{ id: ID }]);
  });

  test("sent as a string become a number where that is exact", async () => {
    const { model } = rig([call("get", { id: "10000000000000000" }), "done"]);
    expect((await received(model, { parameters: z.object({ id: z.number() }) })).args()).toEqual([{ id: 1e16 }]);
  });

  test("too large for a zod integer are refused, with no advice to send a string", async () => {
    const tool = spyTool("get", { parameters: z.object({ id: z.int() }) });
    const r = rig([call("get", { id: ID }), "done"], { tools: [tool] });
    await (await r.open()).prompt("go");
    expect((await r.transcript())[2]).toMatch(/^error: .*Do not round it/s);
  });
});
