import { subagent, textOf } from "belay-harness";
import { crashTest, scriptedModel, testClock } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, latch, never, rig, spyTool, transient } from "../support/rig.js";

const MINUTE = 60_000;

/** Refunds when asked to, and otherwise says what it last heard. */
function clerk({ messages }) {
  const { role, resultOf, content } = messages.at(-1);
  if (resultOf) return `Heard: ${content.at(-1).text}`;
  if (role === "toolResult") return "On its way.";
  return textOf(content) === "refund" ? call("refund", { order: "1042" }) : `You said ${textOf(content)}.`;
}

const results = async (harness) => (await harness.snapshot()).messages.filter(({ resultOf }) => resultOf);

async function opened(tool = {}, options = {}, script = clerk) {
  const clock = testClock();
  const refund = spyTool("refund", { execute: () => "Paid.", ...tool });
  const r = rig(script, { tools: [refund], now: clock.now, ...options });
  return { r, clock, refund, harness: await r.open() };
}

describe("a background call", () => {
  const WAITS = { background: true, needsApproval: true };

  test("lets the customer be answered while it waits, and is heard once, across restarts", async () => {
    const { r, refund, harness } = await opened(WAITS);
    const { text, background } = await harness.prompt("refund");
    expect(text).toBe("On its way.");
    await harness.waitForIdle();
    expect((await (await r.crash()).prompt("hello")).text).toBe("You said hello.");
    expect((await r.harness.resume()).pending).toMatchObject([{ callId: background[0].callId }]);

    expect(await r.harness.approve(background[0].callId)).toMatchObject({ status: "completed", text: "Paid." });
    expect(await results(r.harness)).toEqual([]);
    expect((await (await r.crash()).resume()).text).toBe("Heard: Paid.");
    await r.harness.prompt("thanks");
    expect((await results(r.harness)).map(({ resultOf }) => resultOf)).toEqual([
      { callId: background[0].callId, toolName: "refund", isError: false },
    ]);
    expect(refund.starts).toHaveLength(1);
  });

  test("gives its result to the open run, before that ends", async () => {
    const ended = latch();
    const script = async (request) => (request.messages.at(-1).role === "toolResult" ? ended.opened : clerk(request));
    const { r, harness } = await opened({ background: true }, {}, script);
    void r.next("background_end").then(() => ended.open("On its way."));
    expect((await harness.prompt("refund")).text).toBe("Heard: Paid.");
  });

  test("gives its result to the next run that has its context", async () => {
    const { harness } = await opened({ ...WAITS, execute: (_, ctx) => ctx.context.user });
    const { background } = await harness.prompt("refund", { context: { user: "u7" } });
    await harness.waitForIdle();
    await harness.approve(background[0].callId);
    await harness.prompt("hello", { context: { user: "u8" } });
    expect(await results(harness)).toEqual([]);
    await harness.prompt("hello", { context: { user: "u7" } });
    expect((await results(harness))[0].content.at(-1).text).toBe("u7");
  });

  test("of a run with no context gives its result to no run that has one", async () => {
    const { harness } = await opened(WAITS);
    const { background } = await harness.prompt("refund");
    await harness.waitForIdle();
    await harness.approve(background[0].callId);
    await harness.prompt("hello", { context: { user: "admin" } });
    expect(await results(harness)).toEqual([]);
    expect((await harness.resume()).text).toBe("Heard: Paid.");
  });

  test("gets the signals of its lane", async () => {
    const { r, harness } = await opened({ background: true, readOnly: true, execute: (_, ctx) => ctx.waitFor("bank") });
    await harness.prompt("refund");
    await harness.waitForIdle();
    await (await r.crash()).signal("bank", "Cleared.");
    expect((await r.harness.resume()).text).toBe("Cleared.");
  });

  test("ends when its run is aborted, even after that has completed", async () => {
    const entered = latch();
    const execute = (_, { signal }) =>
      new Promise((_resolve, reject) => entered.open(signal.addEventListener("abort", reject)));
    const { harness } = await opened({ background: true, execute });
    const { runId, status } = await harness.prompt("refund");
    expect(status).toBe("completed");
    await entered.opened;
    expect(await harness.abort({ runId: "another" })).toBeUndefined();
    expect((await harness.abort({ runId })).uncertain).toHaveLength(1);
    await expect(harness.resume()).rejects.toMatchObject({ code: "lane_idle" });
    await harness.prompt("hello", { context: { request: 2 } });
    expect((await results(harness))[0].resultOf.isError).toBe(true);
  });

  test("ends with its open run", async () => {
    const script = (request) => (request.messages.length > 1 ? never() : clerk(request));
    const { r, refund, harness } = await opened(WAITS, {}, script);
    await r.promptUntil("run_suspend", "refund");
    await harness.abort();
    expect(await harness.session.lanes({ open: true })).toEqual([]);
    expect(refund.starts).toEqual([]);
  });

  test("spends the budget of its run, and so do the runs that it causes", async () => {
    const again = ({ messages }) => (messages.at(-1).role === "user" ? call("refund") : "On its way.");
    const { r, harness } = await opened(WAITS, {}, again);
    let outcome = await harness.prompt("refund", { budget: { turns: 5 } });
    while (outcome.status === "completed") {
      await harness.waitForIdle();
      await harness.approve(outcome.background[0].callId);
      outcome = await harness.resume();
    }
    expect(outcome.reason).toBe("budget");
    expect(r.requests).toHaveLength(5);
  });

  test("that is a subagent is held to that budget too", async () => {
    const helper = subagent({
      name: "refund",
      description: "",
      background: true,
      tools: [spyTool("t")],
      systemPrompt: "child",
    });
    const script = ({ systemPrompt, messages }) =>
      systemPrompt === "child" ? call("t") : messages.length > 1 ? "On its way." : call("refund", { task: "go" });
    const { r, harness } = await opened({}, { tools: [helper] }, script);
    await harness.prompt("refund", { budget: { turns: 6 } });
    await harness.waitForIdle();
    expect((await harness.resume()).reason).toBe("budget");
    expect(r.requests).toHaveLength(6);
  });

  test("is paid at most once and heard exactly once, whatever crashes", async () => {
    await crashTest(
      () => {
        const refund = spyTool("refund", WAITS);
        return {
          agent: { model: scriptedModel(clerk), tools: [refund] },
          async run(harness) {
            await harness.prompt("refund", { runId: "r" });
            for (;;) {
              const outcome = await harness.resume().catch(() => undefined);
              if (!outcome) return;
              if (outcome.pending) await harness.approve(outcome.pending[0].callId);
            }
          },
          async check(_, harness) {
            expect(refund.starts.length).toBeLessThanOrEqual(1);
            expect(await results(harness)).toHaveLength(1);
          },
        };
      },
      { powerLoss: true },
    );
  });
});

describe("an approval", () => {
  const parameters = z.object({ order: z.string(), cents: z.number().default(5000) });
  const ASKS = { needsApproval: true, parameters };
  const answers = async ({ session }) => (await session.records()).filter(({ type }) => type === "approval_answered");

  test("can edit the arguments, which are validated, stored and told to the model", async () => {
    const { r, refund, harness } = await opened(ASKS);
    const [{ callId }] = (await harness.prompt("refund")).pending;
    await expect(harness.approve(callId, { args: { cents: 100 } })).rejects.toThrow(/do not fit.*\norder/);
    await expect(harness.approve(callId, { args: { order: "1042", cent: 1 } })).rejects.toThrow(/no argument "cent"/);
    await harness.approve(callId, { args: { order: "1042", cents: 100 }, by: "supervisor" });
    expect(refund.starts[0].args.cents).toBe(100);
    expect((await r.transcript())[2]).toMatch(/approver changed the arguments to {"order":"1042","cents":100}.*\nPaid/);
    expect(await answers(harness)).toMatchObject([{ by: "supervisor", edited: { args: { cents: 100 } } }]);
  });

  test("cannot edit its way past a guard or a once key", async () => {
    const guard = ({ args }) =>
      args.order === "77" ? { block: { reason: "No." } } : { args: { ...args, cents: Math.min(args.cents, 5000) } };
    const extensions = [({ hooks }) => hooks.on("before_tool", guard)];
    const script = (request) =>
      request.messages.at(-1).role === "user" ? call("refund", { order: `${request.messages.length}` }) : "Done.";
    const { r, refund, harness } = await opened({ ...ASKS, once: ({ order }) => order }, { extensions }, script);
    const edit = async (args) => harness.approve((await harness.prompt("refund")).pending[0].callId, { args });
    const capped = await edit({ order: "1", cents: 99_999 });
    expect(capped.pending[0].args.cents).toBe(5000);
    await harness.approve(capped.pending[0].callId);
    await edit({ order: "77" });
    await edit({ order: "1" });
    expect((await r.transcript()).at(-2)).toMatch(/approver changed the arguments to {"order":"1"/);
    expect(refund.starts.map(({ args }) => args)).toEqual([{ order: "1", cents: 5000 }]);
  });

  test("is denied at its deadline, which needs no tool", async () => {
    const { r, clock, harness } = await opened({ ...ASKS, approvalTimeoutMs: MINUTE }, { approvalTimeoutMs: 1 });
    const { wakeAt, pending } = await harness.prompt("refund");
    expect(wakeAt).toBe(clock.now() + MINUTE);
    expect((await harness.resume()).pending).toEqual(pending);
    clock.advance(MINUTE);
    await expect(harness.approve(pending[0].callId)).rejects.toThrow(/deadline has passed/);
    expect((await (await r.crash({ tools: [] })).resume()).status).toBe("completed");
    expect((await r.transcript())[2]).toBe("error: Not run: it was denied. Nobody answered in time.");
  });

  test("that was accepted in time wins, however late it arrives", async () => {
    const { clock, refund, harness } = await opened(ASKS, { approvalTimeoutMs: MINUTE });
    const { wakeAt, pending } = await harness.prompt("refund");
    clock.advance(9 * MINUTE);
    await harness.approve(pending[0].callId, { acceptedAt: wakeAt - 1 });
    expect(refund.starts).toHaveLength(1);
  });
});

describe("an outage", () => {
  async function down(failure = transient(), options = {}) {
    const provider = { isUp: false };
    return { provider, ...(await opened({}, options, (request) => (provider.isUp ? clerk(request) : failure))) };
  }

  test("suspends the run, backs off, and lets it finish", async () => {
    const { r, provider, clock, harness } = await down();
    let outcome = await harness.prompt("hello");
    expect(outcome).toMatchObject({ status: "suspended", reason: "outage", error: { code: "provider_failed" } });
    expect(await harness.resume()).toEqual(outcome);
    expect(r.requests).toHaveLength(5);

    const waits = [];
    for (let round = 0; round < 7; round++) {
      waits.push(outcome.wakeAt - clock.now());
      clock.advanceTo(outcome.wakeAt);
      outcome = await (await r.crash()).resume();
    }
    expect(r.requests).toHaveLength(12);
    expect(waits[0]).toBeLessThanOrEqual(15_000);
    expect(waits[6]).toBeGreaterThanOrEqual(2.5 * MINUTE);
    provider.isUp = true;
    clock.advanceTo(outcome.wakeAt);
    expect((await r.harness.resume()).text).toBe("You said hello.");
  });

  test("heeds a long delay that the server asks for", async () => {
    const { r, clock, harness } = await down(transient({ retryAfterMs: 61_000 }));
    expect((await harness.prompt("hello")).wakeAt).toBeGreaterThanOrEqual(clock.now() + 61_000);
    expect(r.requests).toHaveLength(1);
  });

  test("fails the run after giveUpAfterMs", async () => {
    const { clock, harness } = await down(transient(), { retry: { baseDelayMs: 0, giveUpAfterMs: 10 * MINUTE } });
    const start = clock.now();
    let outcome = await harness.prompt("hello");
    for (; outcome.wakeAt; outcome = await harness.resume()) clock.advanceTo(outcome.wakeAt);
    expect(outcome.error.message).toMatch(/outage of 10 minutes/);
    expect(clock.now()).toBe(start + 10 * MINUTE);
  });

  test("gives way to a new prompt, which gets the steering", async () => {
    const { r, provider, harness } = await down();
    await harness.prompt("hello", { runId: "old" });
    await harness.steer("also this");
    provider.isUp = true;
    expect((await harness.prompt("again")).status).toBe("completed");
    expect(await harness.session.getOutcome("old")).toMatchObject({
      status: "failed",
      error: { code: "provider_failed" },
    });
    expect(await r.transcript()).toContain("user: also this");
  });

  test("is not what graceful restarts during a request add up to", async () => {
    const { r, harness } = await opened({}, {}, (request) => (r.requests.length > 7 ? clerk(request) : never()));
    let run = harness.prompt("hello");
    for (let restart = 1; restart <= 7; restart++) {
      run.catch(() => {});
      while (r.requests.length < restart) await new Promise((resolve) => setImmediate(resolve));
      await r.harness.close();
      run = (await r.open()).resume();
    }
    expect((await run).status).toBe("completed");
  });
});

describe("a run's context", () => {
  const context = { user: "secret-u7" };

  test("reaches tools, hooks and the system prompt through an approval, and never a model", async () => {
    const seen = [];
    const note = (from) => (given) => void seen.push([from, given.context]);
    const extensions = [({ hooks }) => ["before_run", "after_tool"].map((name) => hooks.on(name, note(name)))];
    const systemPrompt = (run) => note("systemPrompt")(run) ?? "";
    const execute = (_, ctx) => note(ctx.sessionId)(ctx);
    const { r, harness } = await opened({ needsApproval: true, execute }, { extensions, systemPrompt });
    const { pending } = await harness.prompt("refund", { context });
    await (await r.crash()).approve(pending[0].callId);
    expect(seen).toEqual(
      ["before_run", "systemPrompt", "s", "after_tool", "systemPrompt"].map((from) => [from, context]),
    );
    expect(JSON.stringify([r.requests, r.events])).not.toContain("secret");
  });

  test("is part of what a runId stands for", async () => {
    const { harness } = await opened();
    await harness.prompt("hello", { runId: "r", context });
    expect((await harness.prompt("hello", { runId: "r", context: { ...context } })).status).toBe("completed");
    await expect(harness.prompt("hello", { runId: "r" })).rejects.toMatchObject({ code: "id_conflict" });
  });

  test("keeps out queued input that names another", async () => {
    const { r, harness } = await opened({ needsApproval: true });
    await harness.nextRun("for u8", { context: { user: "u8" } });
    await harness.prompt("refund", { context });
    await expect(harness.steer("from u8", { context: { user: "u8" } })).rejects.toMatchObject({ code: "lane_idle" });
    await harness.abort();
    expect(await r.transcript()).not.toContain("user: for u8");
    await harness.prompt("hello", { context: { user: "u8" } });
    expect(await r.transcript()).toContain("user: for u8");
  });
});
