import { AgentHarness, memoryStorage, proxyModel, Session } from "belay-harness/core";
import { modelProxy } from "belay-harness/http";
import { expect, test } from "vitest";
import { eventually } from "../support/cli.js";
import { handModel } from "./rig.js";

async function start({ onTestFinished }, { key = "right", through = (send) => send() } = {}) {
  const model = { ...handModel(), contextWindow: 50_000 };
  const proxy = modelProxy({ model, authorize: ({ headers }) => headers.get("key") === "right" });
  const fetch = (url, init) => through(() => proxy(new Request(url, init)), init);
  const lent = proxyModel("http://belay.test/model", { fetch, headers: () => ({ key }) });
  const session = await Session.open(memoryStorage());
  const { harness } = await AgentHarness.create({ session, model: lent, retry: { baseDelayMs: 1 } });
  onTestFinished(() => harness.close());
  return { model, proxy, lent, harness, session };
}

test("a reply streams through the proxy, and names the model that wrote it", async (context) => {
  const { model, lent, harness, session } = await start(context);
  const deltas = [];
  harness.subscribe((event) => event.type === "message_update" && deltas.push(event.assistantMessageEvent.delta));
  const outcome = harness.prompt("Hi");
  const reply = await model.next();
  reply.write("Hel");
  await eventually(() => expect(deltas).toEqual(["Hel"]));
  reply.end({ text: "Hello", usage: { input: 3, output: 1, cost: 0.5 } });
  expect(await outcome).toMatchObject({ text: "Hello", usage: { cost: 0.5 } });
  expect((await session.getBranch()).at(-1).message.model).toEqual({ provider: "test", id: "hand" });
  expect(await lent.describe()).toEqual({ contextWindow: 50_000 });
});

test("a provider's failure, a lost connection and a cut reply are each tried again", async (context) => {
  const cut = new Response('data: {"delta":{"type":"text_delta","delta":"Hel"}}\n\n', {
    headers: { "content-type": "text/event-stream" },
  });
  const faults = [() => Promise.reject(new TypeError("Failed to fetch")), async () => cut];
  const through = (send, { method }) => ((method === "POST" && faults.shift()) || send)();
  const { model, harness } = await start(context, { through });
  const outcome = harness.prompt("Hi");
  (await model.next()).end({ failure: { kind: "transient", message: "Overloaded" } });
  (await model.next()).end("Hello");
  expect(await outcome).toMatchObject({ status: "completed", text: "Hello" });
  expect(faults).toEqual([]);
});

test("an abort in the browser ends the provider's request", async (context) => {
  const { model, harness } = await start(context);
  harness.prompt("Hi");
  const { signal } = await model.next();
  await harness.abort();
  await eventually(() => expect(signal.aborted).toBe(true));
});

test("a request without consent, or that chooses a model, is refused", async (context) => {
  const { harness, proxy } = await start(context, { key: "wrong" });
  expect((await harness.prompt("Hi")).error.message).toContain("403");
  const body = JSON.stringify({ model: "dearer", request: {} });
  const response = await proxy(new Request("http://belay.test", { method: "POST", body, headers: { key: "right" } }));
  expect(response.status).toBe(400);
});
