import {
  AgentHarness,
  AgentHarnessError,
  defineTool,
  getModel,
  memoryStorage,
  Session,
  toolResult,
} from "belay-harness";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, latch, lines, never, rig, spyTool, transient } from "../support/rig.js";

describe("a run", () => {
  test("calls a tool, answers, and announces each step after it is stored", async () => {
    const r = rig([call("look", { order: "7" }), "done"], { tools: [spyTool("look")] });
    const outcome = await (await r.open()).prompt("go");
    expect(outcome).toMatchObject({ status: "completed", text: "done" });
    expect(await r.transcript()).toEqual(["user: go", "assistant: (look)", "result: ok", "assistant: done"]);
    expect(r.types().filter((type) => type !== "entry_added")).toEqual(
      `run_start turn_start message_start message_end tool_start tool_end turn_end
       turn_start message_start message_update message_end turn_end run_end`.split(/\s+/),
    );
    expect(r.events).toEqual(JSON.parse(JSON.stringify(r.events)));
  });

  test("commits twice a turn, and syncs only on acceptance, before an effect and at the outcome", async () => {
    const inner = memoryStorage();
    const appends = [];
    const store = {
      ...inner,
      async open(id) {
        const { value } = await inner.open(id);
        const append = (items, options) => {
          appends.push(
            `${options.sync ? "sync" : "write"} ${items.map((item) => JSON.parse(item.body).type).join(" ")}`,
          );
          return value.append(items, options);
        };
        return {
          ok: true,
          value: new Proxy(value, { get: (_, name) => (name === "append" ? append : value[name]?.bind(value)) }),
        };
      },
    };
    const r = rig([call("look"), call("pay"), "done"], {
      store,
      tools: [spyTool("look", { readOnly: true }), spyTool("pay")],
    });
    await (await r.open()).prompt("go");
    expect(appends).toEqual([
      "write session",
      "sync operation_started checkpoint message step_attempt session",
      "write message tool_started",
      "write message step_attempt",
      "sync message tool_started",
      "write message step_attempt",
      "sync message operation_finished checkpoint session",
    ]);
  });

  test("tells the model of an unknown tool, bad arguments and a throw, and goes on", async () => {
    const boom = spyTool("boom", { execute: () => Promise.reject(new Error("No stock.")) });
    const r = rig([calls(["nope"], ["boom", { order: 1 }], ["boom"]), "done"], { tools: [boom] });
    expect((await (await r.open()).prompt("go")).status).toBe("completed");
    expect(lines(r.requests[1].messages).slice(2)).toEqual([
      'error: There is no tool named "nope". The tools are: boom.',
      expect.stringMatching(/^error: Not run: the arguments do not fit.*\norder: .*expected string/),
      expect.stringMatching(/^error: No stock.\nThe call may have taken effect/),
    ]);
    expect(boom.starts).toHaveLength(1);
  });

  test("validates a plain JSON Schema in full", async () => {
    const parameters = { properties: { a: { type: "integer" } }, if: { required: ["a"] }, else: { required: ["b"] } };
    const tool = spyTool("t", { parameters });
    const r = rig([calls(["t", { a: 1.5 }], ["t", {}], ["t", { b: 1 }]), "done"], { tools: [tool] });
    await (await r.open()).prompt("go");
    expect(tool.starts.map((start) => start.args)).toEqual([{ b: 1 }]);
  });

  test("takes a string, a JSON value, blocks or nothing from a tool", async () => {
    const image = { type: "image", data: "AAAA", mimeType: "image/png" };
    const outputs = [
      "text",
      { content: 1n, map: new Map([["a", new Set([1])]]) },
      [],
      [image],
      undefined,
      toolResult({ content: "no", isError: true }),
    ];
    const tool = spyTool("t", { execute: (_args, _ctx, n) => outputs[n - 1] });
    const r = rig([calls(...outputs.map(() => ["t"])), "done"], { tools: [tool] });
    await (await r.open()).prompt("go");
    expect(r.requests[1].messages.slice(2).map(({ content }) => content.map((block) => block.text ?? block))).toEqual([
      ["text"],
      ['{"content":"1","map":{"a":[1]}}'],
      ["[]"],
      [image],
      [],
      ["no"],
    ]);
  });

  test("runs calls side by side, and a sequential call alone", async () => {
    const log = [];
    const make = (name, options = {}) =>
      spyTool(name, {
        async execute() {
          log.push(`+${name}`);
          await new Promise((resolve) => setImmediate(resolve));
          log.push(`-${name}`);
        },
        ...options,
      });
    const tools = [make("a"), make("b"), make("w", { executionMode: "sequential" })];
    await (await rig([calls(["a"], ["b"], ["w"], ["a"]), "done"], { tools }).open()).prompt("go");
    expect(log.splice(0).join(" ")).toBe("+a +b -a -b +w -w +a -a");
    await (await rig([calls(["a"], ["b"]), "done"], { tools, toolExecution: "sequential" }).open()).prompt("go");
    expect(log.join(" ")).toBe("+a -a +b -b");
  });

  test("is not corrupted by a tool, a listener or a caller that changes what it was given", async () => {
    const tool = defineTool({
      name: "t",
      description: "",
      parameters: {},
      execute: (args) => Object.assign(args, { x: 2 }),
    });
    const r = rig([call("t", { x: 1 }), "done"], { tools: [tool] });
    const harness = await r.open();
    harness.subscribe((event) => event.entry?.message.content.splice(0));
    harness.subscribe(() => Promise.reject(new Error("Bad listener.")));
    const input = [{ type: "text", text: "go" }];
    const run = harness.prompt(input);
    input[0].text = "changed";
    await run;
    expect((await harness.snapshot()).messages).toEqual((await harness.session.buildContext()).messages);
    expect(r.requests[1].messages.slice(0, 2)).toMatchObject([
      { content: [{ text: "go" }] },
      { content: [{ args: { x: 1 } }] },
    ]);
    expect(r.events).toContainEqual(expect.objectContaining({ type: "handler_error", message: "Bad listener." }));
  });

  test("ends early on terminate and on shouldStopAfterTurn", async () => {
    const last = spyTool("last", { execute: () => toolResult({ content: "bye", terminate: true }) });
    const turns = [];
    const shouldStopAfterTurn = ({ turn, messages }) => turns.push(lines(messages)) && turn === 2;
    const first = rig([call("last"), "never"], { tools: [last] });
    expect((await (await first.open()).prompt("go")).status).toBe("completed");
    expect(first.requests).toHaveLength(1);
    const second = rig(() => call("t"), { tools: [spyTool("t")], shouldStopAfterTurn });
    expect((await (await second.open()).prompt("go")).status).toBe("completed");
    expect(turns).toEqual(Array(2).fill(["assistant: (t)", "result: ok"]));
  });

  test("fails when the model refuses in silence, and reports a reply that was cut off", async () => {
    const r = rig(({ messages }) =>
      messages.length === 1 ? { stopReason: "refusal" } : { text: "Half", stopReason: "length" },
    );
    const harness = await r.open();
    expect((await harness.prompt("a")).error.code).toBe("model_refused");
    expect(await harness.prompt("b")).toMatchObject({ status: "completed", text: "Half", stopReason: "length" });
    expect(lines(r.requests[1].messages)).toEqual(["user: a", "user: b"]);
  });

  test("sends a paused reply back to go on", async () => {
    const r = rig([{ text: "Wait", stopReason: "pause" }, "done"]);
    expect((await (await r.open()).prompt("go")).text).toBe("done");
  });
});

describe("retries", () => {
  test("count the usage of failed attempts, which add nothing to the conversation", async () => {
    const usage = { input: 10, output: 1, cost: 0.5 };
    const r = rig(() => (r.requests.length < 3 ? transient({ usage }) : { text: "done", usage }));
    const outcome = await (await r.open()).prompt("go");
    expect(outcome.usage).toEqual({ input: 30, output: 3, cacheRead: 0, cacheWrite: 0, cost: 1.5 });
    expect(r.events.filter((event) => event.type === "retry").map((event) => event.attempt)).toEqual([1, 2]);
    expect(await r.transcript()).toEqual(["user: go", "assistant: done"]);
  });

  test.each([
    ["an overload for ever", transient(), 5, /Gave up after 5 attempts/],
    ["a wait of an hour", transient({ retryAfterMs: 3_600_000 }), 1, /3600 seconds/],
    ["a wrong key", { failure: { kind: "fatal", message: "Wrong key." } }, 1, /^Wrong key\.$/],
    ["a malformed reply", { content: [{ type: "video" }] }, 1, /malformed/],
  ])("are bounded on %s", async (_name, reply, count, message) => {
    const r = rig(() => reply, { retry: { baseDelayMs: 0, giveUpAfterMs: 0 } });
    const { status, error } = await (await r.open()).prompt("go");
    expect([status, error.code, r.requests.length]).toEqual(["failed", "provider_failed", count]);
    expect(error.message).toMatch(message);
  });

  test("follow a stream that falls silent, whose signal fires", async () => {
    const signals = [];
    const r = rig((_request, ctx) => (signals.push(ctx.signal) === 1 ? never() : "done"));
    const harness = await r.open({ retry: { idleTimeoutMs: 20, baseDelayMs: 0 } });
    expect((await harness.prompt("go")).text).toBe("done");
    expect(signals.map((signal) => signal.aborted)).toEqual([true, false]);
  });

  test("can be aborted while they wait", async () => {
    const r = rig(() => transient({ retryAfterMs: 50_000 }));
    const harness = await r.open();
    await r.promptUntil("retry");
    expect((await harness.abort()).status).toBe("aborted");
  });
});

test("an abort with an error ends the run as failed", async () => {
  const r = rig(never);
  const harness = await r.open();
  await r.promptUntil("message_start", "go", { runId: "r" });
  await harness.abort({ error: new AgentHarnessError("attempts_exhausted", "Enough.") });
  const error = { name: "AgentHarnessError", code: "attempts_exhausted", message: "Enough." };
  expect(await harness.session.getOutcome("r")).toMatchObject({ status: "failed", error });
});

describe("a runId", () => {
  test("joins its run, then gives its stored outcome, and refuses other input", async () => {
    const r = rig(["one"]);
    const harness = await r.open();
    const [first, joined] = await Promise.all([
      harness.prompt("go", { runId: "r/1" }),
      harness.prompt("go", { runId: "r/1" }),
    ]);
    const reopened = await r.crash();
    expect([joined, await reopened.prompt("go", { runId: "r/1" })]).toEqual([first, first]);
    await expect(reopened.prompt("other", { runId: "r/1" })).rejects.toMatchObject({ code: "id_conflict" });
    expect(r.requests).toHaveLength(1);
  });

  test("resumes its run after a crash", async () => {
    const r = rig(() => (r.requests.length === 1 ? never() : "done"));
    await r.open();
    await r.promptUntil("message_start", "go", { runId: "r" });
    expect((await (await r.crash()).prompt("go", { runId: "r" })).text).toBe("done");
    expect(await r.transcript()).toEqual(["user: go", "assistant: done"]);
  });
});

describe("the harness refuses", () => {
  test("a second prompt on a busy lane, and any call once closed", async () => {
    const r = rig(never);
    const harness = await r.open();
    const { run } = await r.promptUntil("message_start");
    await expect(harness.prompt("more")).rejects.toMatchObject({ name: "AgentHarnessError", code: "lane_busy" });
    await harness.close();
    await expect(run).rejects.toMatchObject({ code: "harness_closed" });
    await expect(harness.steer("x")).rejects.toMatchObject({ code: "harness_closed" });
  });

  test.each([[""], ["  \n"], [[]], [42], [undefined], [[{ role: "assistant", content: "x" }]], [[{ type: "video" }]]])(
    "the input %j",
    async (input) => {
      const harness = await rig([]).open();
      await expect(harness.prompt(input)).rejects.toMatchObject({ code: "invalid_argument" });
      expect(await harness.session.records()).toEqual([]);
    },
  );

  test.each([
    [{ model: "gpt" }, /model needs/],
    [{ maxTurns: 1 }, /no field `maxTurns`/],
    [{ models: {} }, /list of models/],
    [{ skills: ["./skills"] }, /loadSkills/],
    [{ tools: ["read"] }, /builtinTools/],
    [{ tools: [spyTool("a", { requiresApproval: true })] }, /needsApproval/],
    [{ tools: [spyTool("a", { parameters: { a: z.string() } })] }, /z\.object/],
    [{ tools: [spyTool("a", { parameters: z.string() })] }, /type "object"/],
    [{ budget: { turn: 1 } }, /no field `turn`/],
    [{ retry: { maxAttempts: -1 } }, /zero or more/],
    [{ tools: [spyTool("a"), spyTool("a")] }, /Two tools/],
    [{ tools: [spyTool("a", { replay: true })] }, /never, safe/],
    [{ tools: [spyTool("a", { parameters: z.object({ at: z.date() }) })] }, /tool a has no JSON Schema/],
  ])("bad options (%#), and leaves the session usable", async (options, message) => {
    const session = await Session.open(memoryStorage());
    const { model } = rig([]);
    await expect(AgentHarness.create({ session, model, ...options })).rejects.toThrow(message);
    await AgentHarness.create({ session, model });
    await expect(AgentHarness.create({ session, model })).rejects.toThrow(/has a harness already/);
  });

  test("a misspelt option", async () => {
    const harness = await rig([]).open();
    await expect(harness.prompt("go", { runID: "r" })).rejects.toThrow(/no field `runID`/);
    await expect(harness.prompt("go", { outputSchema: { type: "OBJECT" } })).rejects.toThrow(/The types are/);
    await expect(harness.compact("focus")).rejects.toThrow(/takes an object/);
    expect(() => getModel("openai", "x", { baseUrl: "http://127.0.0.1" })).toThrow(/no field `baseUrl`/);
  });

  test("a model without its key, and stores no failure under the runId", async () => {
    const r = rig(["done"]);
    const model = getModel("openai", "x", { apiKey: "", baseURL: "http://127.0.0.1" });
    await expect((await r.open({ model })).prompt("go", { runId: "r" })).rejects.toThrow(/OPENAI_API_KEY/);
    expect((await (await r.crash()).prompt("go", { runId: "r" })).text).toBe("done");
  });

  test("data that is nested too deep", async () => {
    const deep = JSON.parse(`${"[".repeat(300)}${"]".repeat(300)}`);
    const r = rig([call("t", { deep }), "done"], { tools: [spyTool("t")] });
    const harness = await r.open();
    await expect(harness.append("note", deep)).rejects.toThrow(/200 levels/);
    await harness.prompt("go");
    expect((await r.transcript())[2]).toMatch(/^error: Not run.*200 levels/);
  });
});

test("closing waits for a running tool, stores its result, and starts nothing new", async () => {
  const gate = latch();
  const r = rig([call("slow"), "done"], { tools: [spyTool("slow", { execute: () => gate.opened })] });
  const harness = await r.open();
  await r.promptUntil("tool_start");
  const closed = harness.close();
  gate.open("paid");
  await closed;
  expect(r.requests).toHaveLength(1);
  expect(await (await r.open()).resume()).not.toHaveProperty("uncertain");
  expect(await r.transcript()).toContain("result: paid");
});
