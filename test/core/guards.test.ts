import { getModel, requireApproval, subagent } from "belay-harness";
import { crashTest, scriptedModel } from "belay-harness/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, latch, never, rig, spyTool } from "../support/rig.js";

const refund = (args = { order: "1042", cents: 5000 }) => [call("refund", args), "Done."];
const asking = (shape) =>
  spyTool("refund", { needsApproval: true, parameters: z.object({ order: z.string(), ...shape }) });

describe("what is shown is what runs:", () => {
  test("a default is shown, stored and seen by hooks, and a random one is drawn once", async () => {
    const tool = asking({ token: z.string().default(() => crypto.randomUUID()) });
    const seen = [];
    const extensions = [({ hooks }) => hooks.on("before_tool", ({ args }) => void seen.push(args))];
    const r = rig(refund(), { tools: [tool], extensions });
    const [shown] = (await (await r.open()).prompt("go")).pending;
    expect(Object.keys(shown.args)).toEqual(["order", "token"]);
    await (await r.crash()).approve(shown.callId);
    expect(tool.starts[0].args).toEqual(shown.args);
    expect(seen).toEqual([shown.args, shown.args]);
    const intent = (await r.harness.session.records()).find(({ type }) => type === "tool_started");
    expect(intent.effectiveArgs).toEqual(shown.args);
  });

  test("a transform is shown, and applied once", async () => {
    const tool = asking({ cents: z.number().transform((dollars) => dollars * 100) });
    const r = rig(refund({ order: "1042", cents: 5 }), { tools: [tool] });
    const [shown] = (await (await r.open()).prompt("go")).pending;
    expect(shown.args.cents).toBe(500);
    await (await r.crash()).approve(shown.callId);
    expect(tool.starts[0].args.cents).toBe(500);
  });

  test("after a deploy that changes the arguments it asks again, and the old answer does not count", async () => {
    const r = rig(refund(), { tools: [asking({ cents: z.number() })] });
    const [first] = (await (await r.open()).prompt("go")).pending;
    const deployed = asking({ amount: z.number().default(99_999) });
    const [second] = (await (await r.crash({ tools: [deployed] })).approve(first.callId)).pending;
    expect(second.args).toEqual({ order: "1042", amount: 99_999 });
    expect(second.reason).toMatch(/schema has changed/);

    await expect(r.harness.approve(first.callId)).rejects.toMatchObject({ code: "approval_not_pending" });
    expect(deployed.starts).toEqual([]);
    expect((await r.harness.approve(second.callId)).status).toBe("completed");
    expect(deployed.starts[0].args).toEqual(second.args);
  });
});

test("every method refuses an option that it does not have", async () => {
  const tool = asking({ cents: z.number() });
  const r = rig(refund(), { tools: [tool] });
  const harness = await r.open();
  const [{ callId }] = (await harness.prompt("go")).pending;
  const { session } = harness;
  const wrong = { amount: 100 };
  const attempts = {
    approve: () => harness.approve(callId, wrong),
    deny: () => harness.deny(callId, "no", wrong),
    settle: () => harness.settle(callId, { status: "done" }, wrong),
    append: () => harness.append("note", 1, wrong),
    setModel: () => harness.setModel(r.model, wrong),
    createLane: () => harness.createLane("side", null, wrong),
    executeAction: () => harness.executeAction(wrong),
    fork: () => session.fork(wrong),
    lanes: () => session.lanes(wrong),
    entries: () => session.entries(wrong),
    records: () => session.records(wrong),
    subagent: async () => subagent({ name: "a", description: "", ...wrong }),
    crashTest: () => crashTest(() => ({}), wrong),
  };
  for (const [name, attempt] of Object.entries(attempts)) await expect(attempt(), name).rejects.toThrow(/`amount`/);
  expect(tool.starts).toEqual([]);
});

describe("requireApproval", () => {
  const guarded = async (names, tools) => {
    const harness = await rig(refund(), { tools }).open();
    harness.hooks.on("before_tool", requireApproval(names));
    return harness;
  };

  test("with a name that is no tool's refuses the prompt", async () => {
    const harness = await guarded(["issueRefund"], [spyTool("refund")]);
    await expect(harness.prompt("go")).rejects.toThrow('names no tool with "issueRefund". The tools are: refund.');
    expect(await harness.session.entries()).toEqual([]);
  });

  test("blocks calls if it is added with such a name during a run", async () => {
    const tool = spyTool("refund");
    const harness = await rig(refund(), { tools: [tool] }).open();
    harness.hooks.on("before_request", () => void harness.hooks.on("before_tool", requireApproval(["issueRefund"])));
    await harness.prompt("go");
    expect(tool.starts).toEqual([]);
  });

  test("can name a tool that is added later, or a subagent's", async () => {
    const harness = await guarded(
      ["refund", "wire"],
      [subagent({ name: "a", description: "", tools: [spyTool("wire")] })],
    );
    harness.addTool(spyTool("refund"));
    expect((await harness.prompt("go")).reason).toBe("approval");
  });
});

describe("a harness that lacks something", () => {
  async function waiting(options) {
    const r = rig(refund(), { tools: [asking({})] });
    const [{ callId }] = (await (await r.open()).prompt("go")).pending;
    return { r, callId, harness: await r.crash(options) };
  }

  test("refuses to go on, but stores a denial", async () => {
    const { r, callId, harness } = await waiting({ missing: "It needs the host's shell." });
    await expect(harness.approve(callId)).rejects.toMatchObject({ code: "requirement_missing" });
    expect(await harness.deny(callId)).toMatchObject({ status: "suspended", error: { code: "requirement_missing" } });
    expect((await (await r.crash()).resume()).status).toBe("completed");
    expect((await r.transcript())[2]).toBe("error: Not run: it was denied.");
  });

  test("goes on after denying the call whose tool it lacks", async () => {
    const { callId, harness } = await waiting({ tools: [] });
    expect((await harness.deny(callId)).status).toBe("completed");
  });
});

describe("setModel", () => {
  test("refuses one name on two servers", async () => {
    const harness = await rig([]).open();
    const at = (port) => getModel("openai-compatible", "llama", { baseURL: `http://127.0.0.1:${port}/v1` });
    await harness.setModel(at(1));
    await harness.setModel(at(1));
    await expect((await harness.createLane("b")).setModel(at(2))).rejects.toThrow(/on another server/);
  });

  test("keeps apart two lanes' models of one name", async () => {
    const harness = await rig([]).open();
    const other = await harness.createLane("b");
    await harness.setModel(scriptedModel(["first"], { id: "twin" }));
    await other.setModel(scriptedModel(["second"], { id: "twin" }));
    expect((await harness.prompt("go")).text).toBe("first");
    expect((await other.prompt("go")).text).toBe("second");
  });
});

describe("before_run", () => {
  async function stuck() {
    const r = rig(["Done."]);
    const harness = await r.open();
    const entered = latch();
    const remove = harness.hooks.on("before_run", () => never(entered.open()));
    const run = harness.prompt("secret", { runId: "r" });
    await entered.opened;
    return { r, harness, run, remove };
  }

  test("that never returns is ended by an abort, and its prompt is not stored", async () => {
    const { r, harness, run, remove } = await stuck();
    await expect(harness.prompt("other")).rejects.toMatchObject({ code: "lane_busy" });
    const outcome = await harness.abort();
    expect(outcome).toMatchObject({ status: "aborted", runId: "r" });
    expect(await run).toEqual(outcome);
    remove();
    await harness.prompt("hello");
    expect(await r.transcript()).toEqual(["user: hello", "assistant: Done."]);
  });

  test("that never returns is ended by a close", async () => {
    const { harness, run } = await stuck();
    const refused = expect(run).rejects.toMatchObject({ code: "harness_closed" });
    await harness.close();
    await refused;
  });

  test("that refuses its prompt leaves the steering for the next run", async () => {
    const r = rig(() => "Done.");
    const harness = await r.open();
    await harness.prompt("hello");
    const remove = harness.hooks.on("before_run", () =>
      harness.steer("also this").then(() => Promise.reject(new Error("No."))),
    );
    await expect(harness.prompt("go")).rejects.toMatchObject({ code: "hook_failed" });
    remove();
    expect((await harness.compact()).unconsumed).toBeUndefined();
    await harness.prompt("again");
    expect(await r.transcript()).toContain("user: also this");
  });

  test("can await steer and abort on its own lane", async () => {
    const r = rig(["Done."]);
    const harness = await r.open();
    const remove = harness.hooks.on("before_run", async () => void (await harness.steer("also this")));
    await harness.prompt("go");
    expect(await r.transcript()).toEqual(["user: go", "user: also this", "assistant: Done."]);
    remove();
    harness.hooks.on("before_run", async () => void (await harness.abort()));
    expect((await harness.prompt("again")).status).toBe("aborted");
  });
});

describe("size", () => {
  test.each([{ contextWindow: 128_000 }, {}])("a 45 MB input is refused before it is stored", async (modelInfo) => {
    const r = rig(["Hello."], { modelInfo });
    const harness = await r.open();
    const huge = "x".repeat(45e6);
    await expect(harness.prompt(huge)).rejects.toMatchObject({ code: "context_overflow" });
    await expect(harness.nextRun(huge)).rejects.toMatchObject({ code: "context_overflow" });
    expect((await harness.prompt("hi", { budget: { turns: 3 } })).text).toBe("Hello.");
    expect(r.requests).toHaveLength(1);
  });

  test("requests for a summary count against the budget, in a run and in a compaction", async () => {
    const r = rig(() => "Fine.");
    await (await r.open()).prompt("word ".repeat(40_000));
    const small = { model: { ...r.model, contextWindow: 4000 }, budget: { turns: 3 } };
    const summaries = () => r.requests.filter(({ step }) => step === "compaction").length;
    expect((await (await r.crash(small)).prompt("hi")).reason).toBe("budget");
    expect(summaries()).toBe(3);
    await r.harness.abort();
    expect((await r.harness.compact()).reason).toBe("budget");
    expect(summaries()).toBe(6);
    expect((await r.harness.resume({ budget: { turns: 100 } })).status).toBe("completed");
  });
});

test("the idle timeout fires although the clock is set back", async () => {
  const script = (_request, ctx) => {
    ctx.update();
    vi.spyOn(Date, "now").mockReturnValue(Date.now() - 3_600_000);
    return never();
  };
  onTestFinished(() => vi.restoreAllMocks());
  const harness = await rig(script, { retry: { idleTimeoutMs: 10, maxAttempts: 1 } }).open();
  const { error } = await harness.prompt("go");
  expect(error.message).toMatch(/silent/);
});

test("an output that another process accepted is not passed off as fitting a stricter schema", async () => {
  const r = rig([call("refund", { order: "1" }), '{"cents":-5}'], { tools: [asking({})] });
  const options = { runId: "r", outputSchema: z.object({ cents: z.number().refine((cents) => cents > 0) }) };
  const { pending } = await (await r.open()).prompt("go", options);
  await (await r.crash()).approve(pending[0].callId);
  await expect(r.harness.prompt("go", options)).rejects.toMatchObject({ code: "output_invalid" });
});
