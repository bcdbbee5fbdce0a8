import { context, SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, BatchSpanProcessor, InMemorySpanExporter } from "@opentelemetry/sdk-trace-base";
import * as conventions from "@opentelemetry/semantic-conventions/incubating";
import { err, memoryStorage, SessionError, subagent } from "belay-harness";
import { tracing } from "belay-harness/otel";
import { scriptedModel } from "belay-harness/testing";
import { expect, test, vi } from "vitest";
import { call, latch, never, rig, spyTool, transient } from "../../support/rig.js";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

const usage = { input: 10, output: 5, cacheRead: 100, cacheWrite: 1, cost: 0.5 };

function traced(script, { captureContent = false, ...options } = {}) {
  const started = [];
  const recorder = { onStart: (span) => started.push(span), onEnd() {}, forceFlush: async () => {} };
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [recorder] });
  const self = rig(script, { extensions: [tracing({ tracerProvider, captureContent })], ...options });
  const pathOf = (span) => {
    const parent = started.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
  };
  return Object.assign(self, {
    within: (name, work) => tracerProvider.getTracer("app").startActiveSpan(name, (s) => work().finally(() => s.end())),
    paths: () => started.map(pathOf),
    spans: (prefix = "") => started.filter((span) => span.name.startsWith(prefix)),
    unended: () => started.filter((span) => !span.ended).map(pathOf),
  });
}

test("a run, its requests and its tools are spans under the caller's", async () => {
  const t = traced(
    [
      { ...call("look"), usage },
      { text: "done", usage },
    ],
    { tools: [spyTool("look")] },
  );
  const harness = await t.open();
  await t.within("http", () => harness.prompt("go", { runId: "r1" }));
  expect(t.paths()).toEqual([
    "http",
    "http > invoke_agent",
    "http > invoke_agent > chat scripted",
    "http > invoke_agent > execute_tool look",
    "http > invoke_agent > chat scripted",
  ]);
  expect(t.unended()).toEqual([]);
  expect(t.spans("chat")[0].kind).toBe(SpanKind.CLIENT);
  expect(t.spans("chat")[0].attributes).toMatchObject({
    "gen_ai.conversation.id": "s",
    "gen_ai.request.model": "scripted",
    "gen_ai.response.finish_reasons": ["tool_call"],
    "gen_ai.usage.input_tokens": 111,
    "gen_ai.usage.output_tokens": 5,
    "gen_ai.usage.cache_write.input_tokens": 1,
  });
  const run = { "belay.run.id": "r1", "belay.run.status": "completed", "belay.run.cost": 1 };
  expect(t.spans("invoke_agent")[0].attributes).toMatchObject(run);
});

test("lanes that share a write keep their own callers", async () => {
  const t = traced(["done"]);
  const harness = await t.open();
  const other = await harness.createLane("other");
  await Promise.all([t.within("a", () => harness.prompt("go")), t.within("b", () => other.prompt("go"))]);
  expect(
    t
      .spans("chat")
      .map((span) => [span.attributes["belay.lane"], span.spanContext().traceId])
      .sort(),
  ).toEqual([
    ["main", t.spans("a")[0].spanContext().traceId],
    ["other", t.spans("b")[0].spanContext().traceId],
  ]);
});

test("a subagent is under its call, before and after an approval", async () => {
  const model = scriptedModel([call("pay"), "paid"], { id: "small" });
  const clerk = subagent({ name: "clerk", description: "x", model, tools: [spyTool("pay", { needsApproval: true })] });
  const t = traced([call("clerk", { task: "pay" }), "done"], { tools: [clerk] });
  const harness = await t.open();
  const { pending } = await harness.prompt("go");
  expect(t.unended()).toEqual([]);
  expect(t.spans("invoke_agent")[0].attributes).toMatchObject({
    "belay.run.suspend_reason": "approval",
    "belay.run.pending_calls": [pending[0].callId],
  });
  await t.within("approve", () => harness.approve(pending[0].callId));
  expect(t.paths()).toContain("invoke_agent > execute_tool clerk > invoke_agent clerk > chat small");
  expect(t.paths()).toContain("approve > invoke_agent > execute_tool clerk > invoke_agent clerk > execute_tool pay");
  expect(t.unended()).toEqual([]);
});

test("each attempt is a span, and a failed one keeps its usage", async () => {
  const replies = [transient({ usage }), { failure: { kind: "fatal", message: "No." } }];
  const t = traced(() => replies.shift());
  await (await t.open()).prompt("go");
  expect(t.spans("chat").map((span) => span.attributes)).toMatchObject([
    { "belay.attempt": 1, "error.type": "provider_failed", "gen_ai.usage.output_tokens": 5, "belay.retry.delay_ms": 0 },
    { "belay.attempt": 2, "error.type": "provider_failed" },
  ]);
  expect(t.spans().map((span) => span.status.code)).toEqual(Array(3).fill(SpanStatusCode.ERROR));
});

test("summaries and deferred replies are traced", async () => {
  const t = traced(() => ({ text: "word ".repeat(200), usage }));
  const harness = await t.open();
  await harness.prompt("one", { deferred: true });
  await harness.resume();
  await harness.prompt("two");
  await t.within("tidy", () => harness.compact());
  const [first] = await harness.session.getBranch();
  await t.within("back", () => harness.navigateTree(first.id, { summarize: true }));
  expect(t.paths().slice(-5)).toEqual([
    "tidy",
    "tidy > compact",
    "tidy > compact > chat scripted",
    "back",
    "back > chat scripted",
  ]);
  const chats = t.spans("chat").map(({ attributes }) => [attributes["belay.step"], attributes["belay.usage.cost"]]);
  expect(chats).toEqual([
    ["assistant", undefined],
    ["assistant", 0.5],
    ["assistant", 0.5],
    ["compaction", 0.5],
    ["branch_summary", 0.5],
  ]);
  expect(t.unended()).toEqual([]);
});

test("a close ends what it cuts off, and the resumed run marks the call uncertain", async () => {
  const t = traced([call("refund"), "done"], { tools: [spyTool("refund", { execute: never })] });
  await t.open();
  const { event } = await t.promptUntil("tool_start");
  const harness = await t.crash();
  expect(t.unended()).toEqual([]);
  await harness.resume();
  expect(t.spans("execute_tool").map((span) => span.attributes)).toMatchObject([
    { "error.type": "harness_closed" },
    { "error.type": "uncertain", "belay.tool.uncertain": true, "belay.tool.started": false },
  ]);
  const resumed = { "belay.run.resumed": true, "belay.run.uncertain_calls": [event.callId] };
  expect(t.spans("invoke_agent")[1].attributes).toMatchObject(resumed);
});

test("an abort leaves no span open, whether the run is live or suspended", async () => {
  const t = traced(never);
  const harness = await t.open();
  await t.promptUntil("message_start");
  await harness.abort();
  await harness.prompt("later", { deferred: true });
  await harness.abort();
  const statuses = t.spans("invoke_agent").map((span) => span.attributes["belay.run.status"]);
  expect(statuses).toEqual(["aborted", "suspended", "aborted"]);
  expect(t.unended()).toEqual([]);
});

test("a failed write leaves no span open", async () => {
  const inner = memoryStorage();
  let full = false;
  const open = async (...args) => {
    const { value } = await inner.open(...args);
    const append = async (...batch) =>
      full ? err(new SessionError("storage_failed", "Full.")) : value.append(...batch);
    return { ok: true, value: { ...value, append } };
  };
  const done = latch();
  const t = traced([call("a")], { store: { ...inner, open }, tools: [spyTool("a", { execute: () => done.opened })] });
  await t.open();
  const { run } = await t.promptUntil("tool_start");
  full = true;
  done.open("ok");
  await expect(run).rejects.toThrow("Full.");
  expect(t.unended()).toEqual([]);
  expect(t.spans("execute_tool")[0].attributes["error.type"]).toBe("storage_failed");
});

test.each([false, true])("content, errors included, is recorded only when asked for: %s", async (captureContent) => {
  const replies = [
    transient({ message: "secret-failure" }),
    { text: "secret-reply", ...call("look", { order: "secret-args" }), usage },
    "done",
  ];
  const look = spyTool("look", { execute: () => Promise.reject(new Error("secret-result")) });
  const t = traced(() => replies.shift(), { captureContent, tools: [look], systemPrompt: "secret-system" });
  const harness = await t.open();
  harness.hooks.on("before_run_end", () => Promise.reject(new Error("secret-hook")));
  await harness.prompt("secret-prompt");
  const all = JSON.stringify(
    t.spans().map(({ name, attributes, events, status }) => [name, attributes, events, status]),
  );
  const found = [...new Set(all.match(/(?<=secret-)\w+/g))].sort();
  expect(found).toEqual(captureContent ? ["args", "failure", "hook", "prompt", "reply", "result", "system"] : []);
  const names = t.spans().flatMap((span) => Object.keys(span.attributes).filter((name) => !name.startsWith("belay.")));
  // The package has no constant yet for this name, which replaced cache_creation in the GenAI conventions.
  const known = [...Object.values(conventions), "gen_ai.usage.cache_write.input_tokens"];
  expect(names.filter((name) => !known.includes(name))).toEqual([]);
});

test.each([
  ["anthropic", conventions.GEN_AI_PROVIDER_NAME_VALUE_ANTHROPIC],
  ["ai-sdk:openai.responses", conventions.GEN_AI_PROVIDER_NAME_VALUE_OPENAI],
  ["ai-sdk:amazon-bedrock", conventions.GEN_AI_PROVIDER_NAME_VALUE_AWS_BEDROCK],
  ["ai-sdk:google.generative-ai", conventions.GEN_AI_PROVIDER_NAME_VALUE_GCP_GEMINI],
  ["ai-sdk:google.vertex.chat", conventions.GEN_AI_PROVIDER_NAME_VALUE_GCP_VERTEX_AI],
  ["ai-sdk:azure.responses", conventions.GEN_AI_PROVIDER_NAME_VALUE_AZURE_AI_OPENAI],
  ["ai-sdk:mistral.chat", conventions.GEN_AI_PROVIDER_NAME_VALUE_MISTRAL_AI],
  ["ai-sdk:xai.chat", conventions.GEN_AI_PROVIDER_NAME_VALUE_X_AI],
])("the provider %s is reported as %s", async (provider, name) => {
  const t = traced([], { model: { ...scriptedModel(["done"]), provider } });
  await (await t.open()).prompt("go");
  expect(t.spans("chat")[0].attributes["gen_ai.provider.name"]).toBe(name);
});

test("closing flushes the provider, and a processor that throws fails no run", async () => {
  const exporter = new InMemorySpanExporter();
  const sound = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  const fail = () => {
    throw new Error("broken");
  };
  const broken = new BasicTracerProvider({ spanProcessors: [{ onStart: fail, forceFlush: async () => fail() }] });
  const extensions = [tracing({ tracerProvider: broken }), tracing({ tracerProvider: sound, agentName: "desk" })];
  const harness = await rig(["done"], { extensions }).open();
  expect((await harness.prompt("go")).status).toBe("completed");
  await harness.close();
  expect(exporter.getFinishedSpans().map((span) => span.name)).toEqual(["chat scripted", "invoke_agent desk"]);
});

test("passing tracing without calling it is refused, not silently untraced", async () => {
  await expect(rig([], { extensions: [tracing] }).open()).rejects.toThrow("Pass tracing()");
});

test("a call that waits, and one in the background, leave no span open", async () => {
  const later = spyTool("later", { replay: "safe", background: true, execute: (_, ctx) => ctx.waitFor("b") });
  const wait = spyTool("wait", { replay: "safe", execute: (_, ctx) => ctx.waitFor("a") });
  const t = traced([call("later"), call("wait"), "done", "seen"], { tools: [later, wait] });
  const harness = await t.open();
  await harness.prompt("go");
  await vi.waitFor(() => expect(t.unended()).toEqual([]));
  await harness.signal("a", 1);
  await harness.signal("b", 2);
  await harness.resume();
  await vi.waitFor(() => expect(t.unended()).toEqual([]));
  expect(t.spans().filter((span) => span.status.code === SpanStatusCode.ERROR)).toEqual([]);
});
