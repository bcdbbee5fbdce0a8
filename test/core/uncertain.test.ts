import { Session, subagent, ToolError, textOf, toolResult } from "belay-harness";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { call, calls, latch, never, rig, spyTool } from "../support/rig.js";

const refund = call("refund", { order: "1042" });
const fail = () => Promise.reject(new Error("The request timed out."));
const failsOnce = (how, options = {}) =>
  spyTool("refund", { execute: (_args, ctx, start) => (start === 1 ? how(ctx) : "Paid."), ...options });

/** Each leaves the first call uncertain, and the model's repeat of it waiting. */
const MISHAPS = {
  async throw(options) {
    const tool = failsOnce(fail, options);
    const r = rig([refund, refund, "Done."], { tools: [tool] });
    return { r, tool, outcome: await (await r.open()).prompt("go") };
  },
  async timeout(options) {
    const tool = failsOnce(never, { timeoutMs: 5, ...options });
    const r = rig([refund, refund, "Done."], { tools: [tool] });
    return { r, tool, outcome: await (await r.open()).prompt("go") };
  },
  async crash(options) {
    const tool = failsOnce(never, options);
    const r = rig([refund, refund, "Done."], { tools: [tool] });
    await r.open();
    await r.promptUntil("tool_start");
    return { r, tool, outcome: await (await r.crash()).resume() };
  },
};

describe.each(Object.keys(MISHAPS))("after a %s", (mishap) => {
  test("the call is uncertain, and its repeat waits", async () => {
    const { r, tool, outcome } = await MISHAPS[mishap]();
    const [{ callId }] = outcome.uncertain;
    expect(outcome.pending).toMatchObject([{ repeats: callId, reason: expect.stringMatching(/ToolError.*recover/) }]);
    expect(await r.harness.session.uncertainCalls()).toEqual([{ lane: "main", ...outcome.uncertain[0] }]);
    expect((await r.transcript())[2]).toMatch(/may have taken effect/);
    expect(tool.starts).toHaveLength(1);

    await r.harness.approve(outcome.pending[0].callId);
    expect(tool.starts.map(({ key }) => key)).toEqual([callId, callId]);
    expect(await r.harness.session.uncertainCalls()).toEqual([]);
  });

  test.each([{}, { once: ({ order }) => order }])("settled as done, its repeat gets that result", async (options) => {
    const { r, tool, outcome } = await MISHAPS[mishap](options);
    await r.harness.settle(outcome.uncertain[0].callId, { status: "done", result: "re_7" }, { by: "ops" });
    expect(await r.harness.session.uncertainCalls()).toEqual([]);
    const ended = await (await r.crash()).resume();
    expect(ended.status).toBe("completed");
    expect(ended.uncertain).toBeUndefined();
    expect((await r.transcript()).at(-2)).toBe("result: re_7");
    expect(tool.starts).toHaveLength(1);
    expect(r.events.find(({ type }) => type === "tool_settled")).toMatchObject({ status: "done", by: "ops" });
  });

  test.each([{}, { once: ({ order }) => order }])("settled as not run, its repeat runs unasked", async (options) => {
    const { r, tool, outcome } = await MISHAPS[mishap](options);
    const [{ callId }] = outcome.uncertain;
    await r.harness.settle(callId, { status: "not_run" });
    await expect(r.harness.approve(outcome.pending[0].callId)).rejects.toMatchObject({ code: "approval_not_pending" });
    expect((await r.harness.resume()).status).toBe("completed");
    expect(tool.starts.map(({ key }) => key)).toEqual([callId, callId]);
  });
});

describe("a throw", () => {
  const throwing = (error, options = {}) => failsOnce(() => Promise.reject(error), options);

  test.each([
    ["a ToolError", throwing(new ToolError("No such order."))],
    ["a ToolError under a once key", throwing(new ToolError("No such order."), { once: ({ order }) => order })],
    ["a read's", throwing(new Error("No such order."), { readOnly: true })],
    ["a safe tool's", throwing(new Error("No such order."), { replay: "safe" })],
  ])("leaves no doubt if it is %s", async (_, tool) => {
    const r = rig([refund, refund, "Done."], { tools: [tool] });
    const outcome = await (await r.open()).prompt("go");
    expect(outcome.status).toBe("completed");
    expect(outcome.uncertain).toBeUndefined();
    expect((await r.transcript())[2]).toBe("error: No such order.");
    expect(tool.starts).toHaveLength(2);
  });

  test("of a ToolError in an approved repeat says nothing of the first call", async () => {
    const execute = (_args, _ctx, start) => (start === 1 ? fail() : Promise.reject(new ToolError("Closed.")));
    const tool = spyTool("refund", { execute, once: ({ order }) => order });
    const harness = await rig([refund, refund, refund], { tools: [tool] }).open();
    const first = await harness.prompt("go");
    const second = await harness.approve(first.pending[0].callId);
    expect(second.pending[0].repeats).toBe(first.uncertain[0].callId);
  });

  test("differs from an error result, which the model may follow with another try", async () => {
    const tool = failsOnce(() => toolResult({ content: "Declined.", isError: true }));
    const outcome = await (await rig([refund, refund, "Done."], { tools: [tool] }).open()).prompt("go");
    expect(outcome.status).toBe("completed");
  });
});

describe("a timeout", () => {
  test("signals the tool", async () => {
    const signals = [];
    const tool = failsOnce((ctx) => never(signals.push(ctx.signal)), { timeoutMs: 1 });
    await (await rig([refund, "Done."], { tools: [tool] }).open()).prompt("go");
    expect(signals[0].aborted).toBe(true);
  });

  test("of a read is only an error", async () => {
    const r = rig([refund, "Done."], { tools: [failsOnce(never, { timeoutMs: 1, readOnly: true })] });
    expect((await (await r.open()).prompt("go")).uncertain).toBeUndefined();
    expect((await r.transcript())[2]).toBe("error: The tool timed out after 1 ms.");
  });

  test.each([0, -1, Number.NaN, "5", 2 ** 31])("of %s is refused", async (timeoutMs) => {
    await expect(rig([], { tools: [spyTool("refund", { timeoutMs })] }).open()).rejects.toThrow(/timeoutMs of tool/);
  });
});

describe("a repeat", () => {
  const parameters = z.object({ order: z.string(), note: z.string().optional() });

  test("is whatever has the same repeatKey", async () => {
    const tool = failsOnce(fail, { parameters, repeatKey: ({ order }) => order.trim() });
    const script = [refund, call("refund", { order: "7" }), call("refund", { order: " 1042", note: "again" })];
    const outcome = await (await rig(script, { tools: [tool] }).open()).prompt("go");
    expect(outcome.pending[0].args.note).toBe("again");
    expect(tool.starts).toHaveLength(2);
  });

  test("is looked for without going through every uncertain call again", async () => {
    const repeatKey = vi.fn(({ order }) => order);
    const tool = spyTool("refund", { execute: fail, repeatKey });
    const script = Array.from({ length: 50 }, (_, order) => call("refund", { order: `${order}` }));
    await (await rig([...script, "Done."], { tools: [tool] }).open()).prompt("go");
    expect(repeatKey.mock.calls.length).toBeLessThan(100);
  });
});

describe("settle", () => {
  async function cutOff() {
    const tool = failsOnce(never);
    const r = rig([refund, "Done."], { tools: [tool] });
    await r.open();
    const { event } = await r.promptUntil("tool_start");
    return { r, tool, callId: event.callId };
  }

  test("answers a call that a crash cut off before its run resumes, with no tool at hand", async () => {
    const { r, tool, callId } = await cutOff();
    await (await r.crash({ tools: [], missing: "No shell." })).settle(callId, { status: "done", result: { id: 7 } });
    expect((await (await r.crash()).resume()).uncertain).toBeUndefined();
    expect((await r.transcript())[2]).toBe('result: {"id":7}');
    expect(tool.starts).toHaveLength(1);
  });

  test("outlasts an abort of that run", async () => {
    const { r, callId } = await cutOff();
    await (await r.crash()).settle(callId, { status: "done" });
    expect((await r.harness.abort()).uncertain).toBeUndefined();
    expect(await r.harness.session.uncertainCalls()).toEqual([]);
  });

  test("is refused for a call that is still running, or that is unknown", async () => {
    const { r, callId } = await cutOff();
    for (const id of [callId, "other"]) {
      await expect(r.harness.settle(id, { status: "not_run" })).rejects.toMatchObject({ code: "call_not_uncertain" });
    }
  });

  test("can be repeated, but not contradicted", async () => {
    const { r, callId } = await cutOff();
    await (await r.crash()).settle(callId, { status: "not_run" }, { by: "ops" });
    await r.harness.settle(callId, { status: "not_run" });
    await expect(r.harness.settle(callId, { status: "done" })).rejects.toThrow(/settled otherwise/);
  });

  test.each([{}, { status: "unknown" }, { status: "not_run", result: 1 }, { status: "done", reslt: 1 }, "done"])(
    "refuses the answer %j",
    async (answer) => {
      const { r, callId } = await cutOff();
      await expect((await r.crash()).settle(callId, answer)).rejects.toMatchObject({ code: "invalid_argument" });
    },
  );

  test("leaves a call that needs approval anyway to be asked about again", async () => {
    const tool = failsOnce(fail, { needsApproval: true });
    const harness = await rig([refund, refund, "Done."], { tools: [tool] }).open();
    const repeat = await harness.approve((await harness.prompt("go")).pending[0].callId);
    await harness.settle(repeat.uncertain[0].callId, { status: "not_run" });
    const [asked] = (await harness.resume()).pending;
    expect(asked).toEqual({ callId: `${repeat.pending[0].callId}-2`, toolName: "refund", args: { order: "1042" } });
  });

  test("frees a subagent's repeat, and its parent with it", async () => {
    const helper = subagent({ name: "helper", description: "", tools: [failsOnce(fail)], systemPrompt: "child" });
    const script = ({ systemPrompt, messages }) => {
      const replies = systemPrompt === "child" ? [refund, refund] : [call("helper", { task: "go" })];
      return replies[(messages.length - 1) / 2] ?? textOf(messages.at(-1).content);
    };
    const r = rig(script, { tools: [helper] });
    const { uncertain } = await (await r.open()).prompt("go");
    const reader = await Session.open(r.storage, "s", { readOnly: true });
    expect((await reader.uncertainCalls())[0].lane).toMatch(/^main\//);
    await r.harness.settle(uncertain[0].callId, { status: "done", result: "re_7" });
    expect((await reader.status()).operation.reason).toBeUndefined();
    const outcome = await r.harness.resume();
    expect(outcome.text).toBe("re_7");
    expect(outcome.uncertain).toBeUndefined();
  });
});

describe.each([
  ["by its arguments", {}],
  ["by its once key", { once: ({ order }) => order }],
])("when a crash cuts off the approved repeat of a call, known %s,", (_, options) => {
  /** Leaves both calls uncertain, and the run aborted. Each later prompt asks for the refund again. */
  async function twiceUncertain() {
    const tool = spyTool("refund", {
      execute: (_args, _ctx, start) => [fail, never, () => "Paid."][start - 1](),
      ...options,
    });
    const r = rig(({ messages }) => (messages.length === 3 || messages.at(-1).role === "user" ? refund : "Done."), {
      tools: [tool],
    });
    const { pending } = await (await r.open()).prompt("go");
    r.harness.approve(pending[0].callId).catch(() => {});
    while (tool.starts.length < 2) await new Promise((resolve) => setImmediate(resolve));
    const harness = await r.crash();
    await harness.abort();
    return { tool, harness, callIds: (await harness.session.uncertainCalls()).map(({ callId }) => callId) };
  }

  test.each([0, 1])("the next repeat waits although call %i of the two did not run", async (index) => {
    const { tool, harness, callIds } = await twiceUncertain();
    await harness.settle(callIds[index], { status: "not_run" });
    expect((await harness.prompt("Again")).pending).toMatchObject([{ repeats: callIds[1 - index] }]);
    await harness.settle(callIds[1 - index], { status: "not_run" });
    expect((await harness.resume()).status).toBe("completed");
    expect(tool.starts).toHaveLength(3);
  });

  test("a repeat that succeeds takes the place of both", async () => {
    const { harness } = await twiceUncertain();
    await harness.approve((await harness.prompt("Again")).pending[0].callId);
    expect(await harness.session.uncertainCalls()).toEqual([]);
  });
});

test("of two like calls that are uncertain, to settle the first as not run does not let a repeat start", async () => {
  const twins = calls(["refund", { order: "1042" }], ["refund", { order: "1042" }]);
  const both = latch();
  const execute = (_args, _ctx, start) => (start === 2 && both.open()) || both.opened.then(fail);
  const harness = await rig([twins, "Oh.", refund], { tools: [spyTool("refund", { execute })] }).open();
  const [first, second] = (await harness.prompt("go")).uncertain;
  await harness.settle(first.callId, { status: "not_run" });
  expect((await harness.prompt("Again")).pending).toMatchObject([{ repeats: second.callId }]);
});
