// The providers' features, through the harness and the real SDKs, across a restart and a switch of model.
import { createAnthropic } from "@ai-sdk/anthropic";
import { fallback, parseModel } from "belay-harness";
import { aiSdkModel } from "belay-harness/ai-sdk";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, rig, spyTool } from "../../support/rig.js";
import { PDF, PROVIDERS, served, text } from "./fixtures.js";

const eventsOf = (r, type) => r.events.filter((event) => event.type === type);
const wire = (request) => JSON.stringify(request.body);

describe("a file", () => {
  test("reaches every provider as a PDF, from a prompt and from a tool, after a restart", async () => {
    const first = await served("anthropic", [call("get"), "Read."]);
    const r = rig([], { model: first.model, tools: [spyTool("get", { execute: () => [PDF] })] });
    await (await r.open()).prompt([text("Read this"), PDF]);
    for (const provider of PROVIDERS) {
      const { model, sent } = await served(provider, ["Yes."]);
      await (await r.crash({ model })).prompt("Still there?");
      expect(sent().messages.reduce((sum, { files }) => sum + files, 0)).toBe(2);
      expect(wire(sent())).toContain("bill.pdf");
    }
  });

  test.each(["unknown variant `file`, expected `text`", "Nope."])(
    "refused with %j becomes a note, and an event",
    async (error) => {
      const { model, sent } = await served("openai-compatible", ({ messages }) =>
        messages.some(({ files }) => files) ? { status: 400, error } : "ok",
      );
      const r = rig([], { model });
      expect((await (await r.open()).prompt([text("Read this"), PDF])).text).toBe("ok");
      expect(sent().messages[0].text).toMatch(/file.*was left out/);
      await r.harness.prompt("Again");
      expect(eventsOf(r, "concession")).toHaveLength(1);
    },
  );

  test("of text is sent as text", async () => {
    const { model, sent } = await served("openai", ["ok"]);
    const data = Buffer.from("\uFEFFnaïve,1").toString("base64");
    await (await rig([], { model }).open()).prompt([
      { type: "file", mimeType: "Text/CSV; charset=utf-8", data, name: "a.csv" },
    ]);
    expect(sent().messages[0].text).toBe('The file "a.csv":\nnaïve,1');
  });
});

describe("web search beside a tool of the user's", () => {
  const search = { query: "tides", url: "https://example.com/tides" };
  const script = () => [{ thinking: "Hmm", search, text: "Found.", ...call("save") }, "Saved.", "Yes."];
  const viaAiSdk = (server) =>
    aiSdkModel(createAnthropic(server)("claude-sonnet-4-6"), {
      settings: { tools: [{ type: "provider", id: "anthropic.web_search_20250305", name: "web_search", args: {} }] },
    });

  test.each([
    ["anthropic", { type: "web_search_20250305", name: "web_search" }, "sealed"],
    ["openai", { type: "web_search" }, '"web_search_call"'],
    ["anthropic", viaAiSdk, "sealed"],
  ])(
    "on %s is stored with its sources, goes back as it came, and reaches another model as text (%#)",
    async (provider, tool, mark) => {
      const { server, sent, ...built } = await served(
        provider,
        script(),
        tool === viaAiSdk ? {} : { providerTools: [tool] },
      );
      const save = spyTool("save");
      const r = rig([], { model: tool === viaAiSdk ? tool(server) : built.model, tools: [save] });
      expect((await (await r.open()).prompt("When is high tide?")).text).toBe("Saved.");
      expect(save.starts).toHaveLength(1);
      const block = (await (await r.crash()).snapshot()).messages[1].content.find(
        ({ type }) => type === "providerTool",
      );
      expect(block).toMatchObject({ name: "web_search", args: { query: "tides" }, sources: [{ url: search.url }] });
      await r.harness.prompt("Sure?");
      expect(wire(sent())).toContain(mark);
      expect(server.requests).toHaveLength(3);

      const other = await served("openai-compatible", ["ok"]);
      await r.harness.setModel(other.model);
      await r.harness.prompt("And you?");
      expect(other.sent().messages[1].text).toContain(search.url);
    },
  );

  test("goes back as text once the tool is no longer offered, and is paid for", async () => {
    const options = { id: "claude-sonnet-4-6", providerTools: [{ type: "web_search_20250305", name: "web_search" }] };
    const { model } = await served("anthropic", [{ search, text: "Found.", usage: { input: 0, output: 0 } }], options);
    const r = rig([], { model });
    expect((await (await r.open()).prompt("Search")).usage.cost).toBeCloseTo(0.01);
    const without = await served("anthropic", ["ok"], { id: options.id });
    await (await r.crash({ model: without.model })).prompt("Again");
    expect(without.server.requests.map(({ refused }) => refused)).toEqual([undefined]);
  });
});

test("OpenAI's commentary is not part of the answer, and both phases go back, even to another of its models", async () => {
  const { model } = await served("openai", [{ commentary: "Let me see.", text: '{"a":1}' }]);
  const r = rig([], { model });
  expect((await (await r.open()).prompt("go", { outputSchema: z.object({ a: z.number() }) })).output).toEqual({ a: 1 });
  const other = await served("openai", ["ok"], { id: "newer" });
  await (await r.crash({ model: other.model })).prompt("more");
  expect(other.sent().body.input.flatMap(({ phase }) => phase ?? [])).toEqual(["commentary", "final_answer"]);
});

describe("fallback", () => {
  async function pair(firstScript, options = {}) {
    const a = await served("anthropic", firstScript, { id: "a", contextWindow: 50_000 });
    const b = await served("openai", () => ({ thinking: "Hmm", text: "From b" }), { id: "b", contextWindow: 20_000 });
    const r = rig([], { model: fallback([a.model, b.model]), ...options });
    await r.open();
    return { a, b, r };
  }

  test("moves on when a model is down, names the one that answered, and lets the other rest", async () => {
    const { a, r } = await pair(() => ({ status: 529 }));
    expect((await r.harness.prompt("Hi")).text).toBe("From b");
    await r.harness.prompt("Again");
    expect(eventsOf(r, "usage").map(({ model }) => model.id)).toEqual(["b", "b"]);
    expect(a.server.requests).toHaveLength(1);
  });

  test("after a restart goes back to the first, and gives each model only its own thinking", async () => {
    const { a, b, r } = await pair([{ status: 529 }, "From a", { status: 503 }]);
    await r.harness.prompt("Hi");
    expect((await (await r.crash({ model: fallback([a.model, b.model]) })).prompt("Again")).text).toBe("From a");
    expect(wire(a.sent())).not.toContain("Hmm");
    await r.harness.prompt("Once more");
    expect(wire(b.sent())).toContain("Hmm");
  });

  test.each(["drop", "stall"])("moves on after a reply that ends in a %s", async (fault) => {
    const { r } = await pair(() => ({ text: [..."abcdefgh"], fault }), {
      retry: { baseDelayMs: 0, idleTimeoutMs: 300 },
    });
    expect((await r.harness.prompt("Hi")).text).toBe("From b");
  });

  test("does not hide a wrong key", async () => {
    const { b, r } = await pair(() => ({ status: 401 }));
    expect((await r.harness.prompt("Hi")).error.message).toContain("ANTHROPIC_API_KEY");
    expect(b.server.requests).toEqual([]);
  });

  test("defers to the model that is up, and another process polls that one", async () => {
    const { a, b, r } = await pair([]);
    await a.server.close();
    await r.harness.prompt("Hi", { deferred: true });
    b.server.finishJobs();
    expect((await (await r.crash({ model: fallback([a.model, b.model]) })).resume()).text).toBe("From b");
  });

  test("has the smallest window, and a name that parseModel reads", async () => {
    const { r } = await pair([]);
    const { model } = await r.harness.snapshot();
    expect(parseModel(`${model.provider}/${model.id}`)).toMatchObject({
      provider: "fallback",
      id: "anthropic/a,openai/b",
    });
    const members = [50_000, 20_000].map((contextWindow) => parseModel("openai/m", { contextWindow }));
    expect((await fallback(members).describe()).contextWindow).toBe(20_000);
  });
});
