import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, calls, lines, never, rig, spyTool, transient } from "../support/rig.js";

const once = ({ order }) => order;
const order = (id) => ["pay", { order: id }];

describe("approval", () => {
  test("holds the call and the later ones, with no process, and is answered once", async () => {
    const pay = spyTool("pay", { needsApproval: (args) => args.order === "big" });
    const r = rig([calls(order("a"), order("big"), order("b")), "done"], { tools: [pay] });
    const { pending } = await (await r.open()).prompt("go");
    const [{ callId }] = pending;
    expect([pending, pay.starts.length]).toEqual([[{ callId, toolName: "pay", args: { order: "big" } }], 1]);
    const harness = await r.crash();
    expect((await harness.session.status()).operation).toMatchObject({ reason: "approval", pending });
    expect((await harness.resume()).pending).toEqual(pending);
    const answers = await Promise.allSettled([harness.approve(callId), harness.approve(callId), harness.deny(callId)]);
    expect(answers.map((answer) => answer.value?.text ?? answer.reason.code)).toEqual([
      "done",
      "done",
      "approval_not_pending",
    ]);
    expect(pay.starts.map((start) => start.args.order)).toEqual(["a", "big", "b"]);
    await expect(harness.approve(callId)).rejects.toMatchObject({ code: "approval_not_pending" });
  });

  test("that is refused leaves no answer behind", async () => {
    const pay = spyTool("pay", { needsApproval: true });
    const r = rig([call("pay"), "sorry"]);
    const [{ callId }] = (await (await r.open({ tools: [pay] })).prompt("go")).pending;
    await expect((await r.crash()).approve(callId)).rejects.toMatchObject({ code: "tool_missing" });
    expect([(await (await r.crash({ tools: [pay] })).deny(callId)).text, pay.starts]).toEqual(["sorry", []]);
  });

  test("a denial reaches the model with its reason", async () => {
    const pay = spyTool("pay", { needsApproval: true });
    const r = rig([call("pay"), "sorry"], { tools: [pay] });
    const { pending } = await (await r.open()).prompt("go");
    await r.harness.deny(pending[0].callId, "Too much.");
    expect([pay.starts, (await r.transcript())[2]]).toEqual([[], "error: Not run: it was denied. Too much."]);
  });

  test.each([
    [{ args: { order: "changed" }, ask: true }, [{ order: "1!" }]],
    [{ block: { reason: "Frozen." } }, []],
  ])("covers the exact arguments, which a hook may block but not change (%#)", async (later, ran) => {
    const pay = spyTool("pay");
    const harness = await rig([calls(order("1")), "done"], { tools: [pay] }).open();
    harness.hooks.on("before_tool", ({ approved }) =>
      approved ? later : { args: { order: "1!" }, ask: { reason: "Sure?" } },
    );
    const { pending } = await harness.prompt("go");
    expect(pending).toMatchObject([{ args: { order: "1!" }, reason: "Sure?" }]);
    await harness.approve(pending[0].callId);
    expect(pay.starts.map((start) => start.args)).toEqual(ran);
  });

  test("does not cover a doubt that arose after it was asked for", async () => {
    const pay = spyTool("pay", { needsApproval: true, once, execute: () => Promise.reject(new Error("Timed out.")) });
    const harness = await rig([calls(order("1")), "done"], { tools: [pay] }).open();
    const side = await harness.createLane("side");
    const [a, b] = await Promise.all([harness.prompt("go"), side.prompt("go")]);
    expect((await harness.approve(a.pending[0].callId)).uncertain).toHaveLength(1);
    expect((await side.approve(b.pending[0].callId)).pending[0].reason).toMatch(/may have taken effect/);
    expect(pay.starts).toHaveLength(1);
  });
});

describe("a once key", () => {
  test("gives parallel calls, other lanes and later runs the stored success", async () => {
    const pay = spyTool("pay", { once, execute: (_args, _ctx, n) => `receipt ${n}` });
    const r = rig([calls(order("1"), order("1"), order("2")), "done"], { tools: [pay] });
    const harness = await r.open();
    await Promise.all([harness.prompt("go"), (await harness.createLane("side")).prompt("go")]);
    await (await (await r.crash()).createLane("late")).prompt("go");
    expect(pay.starts).toHaveLength(2);
    expect((await r.transcript("late")).slice(2, 5)).toEqual([
      "result: receipt 1",
      "result: receipt 1",
      "result: receipt 2",
    ]);
  });

  test("tells a call with other arguments that it did not run", async () => {
    const r = rig([calls(order("5"), order("50")), "done"], { tools: [spyTool("pay", { once: () => "same" })] });
    await (await r.open()).prompt("go");
    expect((await r.transcript())[3]).toMatch(/^result: Not run again.*\{"order":"5"\}.*\nok$/);
  });

  test("of a lane that crashed and has not resumed is uncertain to the others", async () => {
    const pay = spyTool("pay", { once, execute: never });
    const r = rig([calls(order("1")), "done"], { tools: [pay] });
    await r.open();
    await r.promptUntil("tool_start");
    expect((await (await (await r.crash()).createLane("side")).prompt("go")).reason).toBe("approval");
  });

  test("whose call threw is settled by recover, under the first call's key", async () => {
    const keys = [];
    const recover = (_args, ctx) => keys.push(ctx.idempotencyKey) && { status: "done", result: "it went through" };
    const pay = spyTool("pay", { once, recover, execute: () => Promise.reject(new Error("Timed out.")) });
    const r = rig([calls(order("1")), calls(order("1")), calls(order("1")), "done"], { tools: [pay] });
    await (await r.open()).prompt("go");
    expect(keys).toEqual(pay.starts.map((start) => start.key));
    expect((await r.transcript()).filter((line) => line === "result: it went through")).toHaveLength(2);
  });
});

describe("a budget", () => {
  const usage = { input: 70, output: 30, cost: 0.25 };
  const looping = (options) => rig(() => ({ ...call("t"), usage }), { tools: [spyTool("t")], ...options });

  test("is 200 turns unless told otherwise", async () => {
    const r = looping();
    expect(await (await r.open()).prompt("go")).toMatchObject({ status: "suspended", reason: "budget" });
    expect(r.requests).toHaveLength(200);
  });

  test.each([
    [{ turns: 2 }, { turns: 5 }],
    [{ tokens: 200 }, { tokens: 450 }],
    [{ dollars: 0.5 }, { dollars: 1.25 }],
  ])("of %j holds across a restart until it is lifted", async (budget, lifted) => {
    const r = looping({ modelInfo: { priced: true } });
    await (await r.open({ budget })).prompt("go");
    expect([(await (await r.crash()).resume()).reason, r.requests.length]).toEqual(["budget", 2]);
    await r.harness.resume({ budget: lifted });
    expect(r.requests).toHaveLength(5);
  });

  test("is raised, and never lowered, by sending the prompt again", async () => {
    const r = looping();
    const harness = await r.open();
    for (const turns of [1, 3, 1]) await harness.prompt("go", { runId: "r", budget: { turns } });
    expect((await harness.session.records()).filter(({ type }) => type === "budget_changed")).toHaveLength(2);
    expect(r.requests).toHaveLength(3);
  });

  test("holds when the server reports no usage, whose cost is then unknown", async () => {
    const r = rig(() => call("t"), { tools: [spyTool("t")], modelInfo: { priced: true } });
    const harness = await r.open();
    const outcomes = [];
    for (const budget of [{ turns: 1 }, { tokens: 500 }, { dollars: 1 }]) {
      outcomes.push(await (await harness.createLane(JSON.stringify(budget))).prompt("go", { budget }));
    }
    expect(outcomes.map(({ reason, error, usage }) => [reason ?? error.code, usage.cost])).toEqual([
      ["budget", null],
      ["budget", null],
      ["price_unknown", null],
    ]);
    expect(r.requests.length).toBeLessThan(15);
  });

  test("counts failed attempts", async () => {
    const r = rig(() => transient({ usage }), { budget: { tokens: 200 } });
    expect([(await (await r.open()).prompt("go")).reason, r.requests.length]).toEqual(["budget", 2]);
  });

  test("in dollars is refused when the price is unknown, and fails a run that loses track", async () => {
    const r = looping({ budget: { dollars: 1 } });
    await expect((await r.open()).prompt("go")).rejects.toMatchObject({ code: "price_unknown" });
    const model = {
      ...r.model,
      priced: true,
      generate: async () => ({ ok: true, value: { ...call("t"), usage: { input: 1 } } }),
    };
    expect((await (await r.crash({ model })).prompt("go")).error.code).toBe("price_unknown");
  });
});

describe("structured output", () => {
  const outputSchema = z.object({ total: z.number(), note: z.string().default("none") });

  test("is repaired, parsed, and the same from the stored outcome", async () => {
    const r = rig(["It is 3.", '{"total":"3"}', 'Here:\n```json\n{"total":3}\n```']);
    const { output } = await (await r.open()).prompt("go", { outputSchema, runId: "r" });
    expect(output).toEqual({ total: 3, note: "none" });
    expect(r.requests[0].outputSchema.required).toEqual(["total"]);
    expect(lines(r.requests[2].messages).at(-1)).toMatch(/total: .*expected number/);
    expect((await (await r.crash()).prompt("go", { outputSchema, runId: "r" })).output).toEqual(output);
  });

  test("keeps its refinements and defaults through an approval", async () => {
    const r = rig([call("pay"), '{"total":-1}', '{"total":1}'], { tools: [spyTool("pay", { needsApproval: true })] });
    const refined = outputSchema.refine(({ total }) => total > 0);
    const { pending } = await (await r.open()).prompt("go", { outputSchema: refined });
    expect((await r.harness.approve(pending[0].callId)).output).toEqual({ total: 1, note: "none" });
  });

  test("is still checked after a restart, and repairs are bounded", async () => {
    const r = rig(() => (r.requests.length === 1 ? never() : "{}"));
    await r.open();
    await r.promptUntil("message_start", "go", { outputSchema });
    expect([(await (await r.crash()).resume()).error.code, r.requests.length]).toEqual(["output_invalid", 4]);
  });
});
