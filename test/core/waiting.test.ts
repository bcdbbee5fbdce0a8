import { AgentHarness, askUser, subagent, ToolError, textOf } from "belay-harness";
import { crashTest, scriptedModel, testClock } from "belay-harness/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { call, calls, latch, never, rig, spyTool } from "../support/rig.js";

const DAY = 86_400_000;
const PARCEL = call("return_parcel", { order: "1042" });

function shop({ label = () => "L1", refund = () => "Refunded.", ...options } = {}) {
  const world = { labels: [], refunds: [] };
  const tool = spyTool("return_parcel", {
    replay: "steps",
    async execute({ order }, ctx) {
      await ctx.step("label", ({ idempotencyKey }) => label(world.labels.push(idempotencyKey)));
      const schema = z.object({ intact: z.boolean() });
      const parcel = await ctx.waitFor(`parcel:${order}`, { schema, timeoutMs: 14 * DAY, data: { order } });
      if (!parcel) return "It never came back.";
      return ctx.step("refund", () => refund(world.refunds.push(ctx.context?.user)));
    },
    ...options,
  });
  return { world, tool };
}

async function opened(tools, script, options = {}) {
  const clock = testClock();
  const r = rig(script, { tools, now: clock.now, ...options });
  return { r, clock, harness: await r.open() };
}

/** Runs one call of a tool that has steps. */
async function started(execute, options = {}) {
  const tool = spyTool("t", { replay: "steps", execute, ...options });
  const all = await opened([tool], [call("t"), "Done."]);
  return { ...all, tool, outcome: await all.harness.prompt("go"), result: async () => (await all.r.transcript())[2] };
}

describe("a tool that waits for a signal", () => {
  test("suspends, and goes on from its stored steps in another process", async () => {
    const { world, tool } = shop();
    const { r, clock, harness } = await opened([tool], [PARCEL, "Done."]);
    const outcome = await harness.prompt("go", { context: { user: "u7" } });
    expect(outcome).toMatchObject({ status: "suspended", reason: "signal", wakeAt: clock.now() + 14 * DAY });
    expect(outcome.waiting).toEqual([{ callId: expect.any(String), name: "parcel:1042", data: { order: "1042" } }]);

    clock.advance(DAY);
    expect(await (await r.crash()).resume()).toEqual(outcome);
    expect(tool.starts).toHaveLength(1);
    await r.harness.signal("parcel:1042", { intact: true });
    expect((await (await r.crash()).resume()).status).toBe("completed");
    expect(world.labels).toHaveLength(1);
    expect(world.refunds).toEqual(["u7"]);
    expect(await r.harness.session.status()).toEqual({ lane: "main", leafId: expect.any(String), queue: [] });
  });

  test.each([
    ["before", 14 * DAY - 1, "result: Refunded."],
    ["after", 14 * DAY + 1, "result: It never came back."],
  ])("lets a signal that is accepted %s its deadline decide, whenever it wakes", async (_, at, result) => {
    const { r, clock, harness } = await opened([shop().tool], [PARCEL, "Done."]);
    await harness.prompt("go");
    const acceptedAt = clock.now() + at;
    clock.advance(60 * DAY);
    await harness.signal("parcel:1042", { intact: true }, { acceptedAt });
    await harness.resume();
    expect((await r.transcript())[2]).toBe(result);
  });

  test("reports a value that does not fit, and waits on", async () => {
    const { r, harness } = await opened([shop().tool], [PARCEL, "Done."]);
    const { wakeAt } = await harness.prompt("go");
    await harness.signal("parcel:1042", { intact: "yes" });
    expect(await harness.resume()).toMatchObject({ wakeAt, waiting: [{ rejected: expect.stringMatching(/intact/) }] });
    expect(r.events.filter(({ type }) => type === "signal_rejected")).toHaveLength(1);
    await harness.signal("parcel:1042", { intact: true });
    expect((await harness.resume()).status).toBe("completed");
  });

  test("gets a signal that comes while another call is at work", async () => {
    const slow = latch();
    const tools = [shop().tool, spyTool("slow", { execute: () => slow.opened })];
    const { r, harness } = await opened(tools, [calls(["return_parcel", { order: "1" }], ["slow"]), "Done."]);
    const run = harness.prompt("go");
    while (!(await harness.snapshot()).waits) await new Promise((resolve) => setImmediate(resolve));
    await new Promise((resolve) => setTimeout(resolve, 5));
    await harness.signal("parcel:1", { intact: true });
    slow.open();
    expect((await run).status).toBe("completed");
    expect(r.types()).not.toContain("run_suspend");
  });

  test("can be a subagent's, and gets the run's context", async () => {
    const { world, tool } = shop();
    const helper = subagent({ name: "helper", description: "", tools: [tool], systemPrompt: "child" });
    const script = ({ systemPrompt, messages }) =>
      messages.length > 1 ? "Done." : systemPrompt === "child" ? PARCEL : call("helper", { task: "go" });
    const { r, harness } = await opened([helper], script);
    expect((await harness.prompt("go", { context: { user: "u7" } })).waiting[0].name).toBe("parcel:1042");
    await (await r.crash()).signal("parcel:1042", { intact: true });
    expect((await r.harness.resume()).status).toBe("completed");
    expect(world.refunds).toEqual(["u7"]);
  });

  test("owns its once key, and is not asked to recover", async () => {
    const recover = () => expect.unreachable();
    const { world, tool } = shop({ once: ({ order }) => order, recover });
    const { r, harness } = await opened([tool], [PARCEL, "Done."]);
    await harness.prompt("go");
    const other = await (await r.crash()).createLane("other");
    expect((await other.prompt("go")).status).toBe("completed");
    expect((await r.transcript("other"))[2]).toMatch(/^error: Not run: .* still in progress/);
    expect(world.labels).toHaveLength(1);
    expect(r.types()).not.toContain("handler_error");
  });

  test("holds up a later sequential call, and no parallel one", async () => {
    const [parallel, sequential] = [spyTool("parallel"), spyTool("sequential", { executionMode: "sequential" })];
    const reply = calls(["return_parcel", { order: "1" }], ["parallel"], ["sequential"]);
    const { harness } = await opened([shop().tool, parallel, sequential], [reply, "Done."]);
    await harness.prompt("go");
    await harness.resume();
    expect(parallel.starts).toHaveLength(1);
    expect(sequential.starts).toHaveLength(0);
  });
});

describe("a signal", () => {
  const listener = () => spyTool("t", { readOnly: true, execute: (_, ctx) => ctx.waitFor("bell") });

  test("that comes early is kept through an abort, is used once, and is safe to repeat by its id", async () => {
    const sleeper = spyTool("nap", { readOnly: true, execute: (_, ctx) => ctx.sleep(DAY) });
    const { r, harness } = await opened([listener(), sleeper], [call("nap"), call("t"), call("t")]);
    await harness.prompt("go");
    for (const _ of [1, 2]) await harness.signal("bell", "ding", { id: "a" });
    await expect(harness.signal("bell", "dong", { id: "a" })).rejects.toMatchObject({ code: "id_conflict" });
    await harness.abort();
    expect((await (await r.crash()).prompt("again")).reason).toBe("signal");
    expect(await r.transcript()).toContain("result: ding");
  });

  test("goes to the oldest wait, or to the one that it names", async () => {
    const { r, harness } = await opened([listener()], [calls(["t"], ["t"], ["t"]), "Done."]);
    const { waiting } = await harness.prompt("go");
    await harness.signal("bell", "last", { callId: waiting[2].callId });
    await expect(harness.signal("bell", 1, { callId: waiting[2].callId })).rejects.toMatchObject({
      code: "wait_not_open",
    });
    await harness.signal("bell", "first");
    expect((await harness.resume()).waiting).toEqual([waiting[1]]);
    expect((await r.transcript()).slice(2)).toEqual(["result: first", "result: last"]);
  });

  test("is kept for 30 days, and with at most 999 others", async () => {
    const { clock, harness } = await opened([listener()], [call("t")]);
    await Promise.all(Array.from({ length: 1000 }, () => harness.signal("bell", 1)));
    await expect(harness.signal("bell", 1)).rejects.toThrow(/1000 signals/);
    clock.advance(31 * DAY);
    expect((await harness.prompt("go")).reason).toBe("signal");
    await harness.signal("other", 1);
  });
});

describe("a sleep", () => {
  test("fixes its deadline once, and waking is not an attempt", async () => {
    const { clock, harness, outcome, result } = await started(async (_, ctx) => {
      for (let day = 0; day < 12; day++) await ctx.sleep(DAY);
      return "Rested.";
    });
    const start = clock.now();
    expect(outcome).toMatchObject({ reason: "timer", wakeAt: start + DAY });
    for (let next = outcome; next.wakeAt; next = await harness.resume()) clock.advanceTo(next.wakeAt);
    expect(clock.now()).toBe(start + 12 * DAY);
    expect(await result()).toBe("result: Rested.");
  });

  test.each([false, true])(
    "ends in its time, again and again, while another call is at work (subagent: %s)",
    async (isBelow) => {
      vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
      onTestFinished(() => void vi.useRealTimers());
      const rested = latch();
      const nap = spyTool("nap", {
        readOnly: true,
        async execute(_, ctx) {
          for (let day = 0; day < 8; day++) await ctx.sleep(DAY);
          rested.open("ok");
          return "Rested.";
        },
      });
      const model = scriptedModel([call("nap"), "Rested."]);
      const napper = isBelow ? subagent({ name: "nap", description: "", tools: [nap], model }) : nap;
      const slow = spyTool("slow", { execute: () => rested.opened });
      const { r, clock, harness } = await opened([napper, slow], [calls(["nap", { task: "Nap" }], ["slow"]), "Done."]);
      const run = harness.prompt("go");
      do {
        await new Promise((resolve) => setImmediate(resolve));
        clock.advanceTo((await harness.snapshot()).waits?.[0].wakeAt);
        vi.advanceTimersByTime(250);
      } while (!r.types().includes("turn_end") || (await harness.snapshot()).operation);
      expect((await run).status).toBe("completed");
      expect((await r.transcript()).slice(2, 4)).toEqual(["result: Rested.", "result: ok"]);
      expect(vi.getTimerCount()).toBe(0);
    },
  );

  test("until a date that is past does not suspend", async () => {
    expect((await started((_, ctx) => ctx.sleep(new Date(0)))).outcome.status).toBe("completed");
  });

  test("cannot be swallowed by a catch, and signals the tool", async () => {
    const seen = [];
    const { outcome } = await started(async (_, ctx) => {
      ctx.signal.addEventListener("abort", () => seen.push("signal"));
      await ctx.sleep(DAY).catch(() => seen.push("catch"));
      return "Went on.";
    });
    expect(outcome.reason).toBe("timer");
    expect(seen).toEqual(["signal"]);
  });

  test("waits for the steps in flight before it suspends", async () => {
    let starts = 0;
    const slowly = () => new Promise((resolve) => setTimeout(resolve, 10, ++starts));
    const { clock, harness, result } = await started((_, ctx) =>
      Promise.all([ctx.sleep(DAY), ctx.step("a", slowly).then(() => ctx.step("b", slowly))]),
    );
    expect(starts).toBe(2);
    clock.advance(DAY);
    await harness.resume();
    expect(await result()).toBe("result: [null,2]");
  });
});

describe("a step", () => {
  const failing = (error) => (count) => (count === 1 ? Promise.reject(error) : "Refunded.");
  const ONCE = { once: ({ order }) => order };

  async function twice(options) {
    const { world, tool } = shop(options);
    const { r, harness } = await opened([tool], [PARCEL, PARCEL, "Done."]);
    await harness.signal("parcel:1042", { intact: true });
    return { r, world, harness };
  }

  test("that throws stops its call, caught or not", async () => {
    const { harness, outcome, result } = await started(async (_, ctx) => {
      await ctx.step("pay", () => Promise.reject(new Error("Timed out."))).catch(() => {});
      return "Went on.";
    });
    expect(outcome.uncertain).toHaveLength(1);
    expect(await result()).toMatch(/^error: The step "pay" failed. Timed out./);
    expect((await harness.session.uncertainCalls())[0].steps).toEqual(["pay"]);
  });

  test.each([
    ["done", { status: "done", result: "By hand." }, 1, "result: By hand."],
    ["not run", { status: "not_run" }, 2, "result: Refunded."],
  ])("that is settled as %s lets the repeat go on from there", async (_, answer, refunds, result) => {
    const { r, world, harness } = await twice({ refund: failing(new Error("Timed out.")), ...ONCE });
    const { uncertain, reason } = await harness.prompt("go");
    expect(reason).toBe("approval");
    for (const _again of [1, 2]) await harness.settle(uncertain[0].callId, answer);
    expect((await (await r.crash()).resume()).status).toBe("completed");
    expect((await r.transcript()).at(-2)).toBe(result);
    expect(world.labels).toHaveLength(1);
    expect(world.refunds).toHaveLength(refunds);
  });

  test("that is uncertain runs again, under its own key, in an approved repeat", async () => {
    const { world, harness } = await twice({ label: failing(new Error("Timed out.")) });
    const { pending } = await harness.prompt("go");
    expect((await harness.approve(pending[0].callId)).status).toBe("completed");
    expect(world.labels).toEqual([world.labels[0], world.labels[0]]);
    expect(await harness.session.uncertainCalls()).toEqual([]);
  });

  test.each([{}, ONCE])("that is refused leaves the earlier steps and the signal to a repeat", async (options) => {
    const { world, harness } = await twice({ refund: failing(new ToolError("Try later.")), ...options });
    const outcome = await harness.prompt("go");
    expect(outcome.status).toBe("completed");
    expect(outcome.uncertain).toBeUndefined();
    expect(world.labels).toHaveLength(1);
    expect(world.refunds).toHaveLength(2);
  });

  test("cannot be settled once its approved repeat has begun", async () => {
    const { world, tool } = shop({ label: failing(new Error("Timed out.")) });
    const { harness } = await opened([tool], [PARCEL, PARCEL]);
    const { pending, uncertain } = await harness.prompt("go");
    expect((await harness.approve(pending[0].callId)).reason).toBe("signal");
    await expect(harness.settle(uncertain[0].callId, { status: "not_run" })).rejects.toMatchObject({
      code: "call_not_uncertain",
    });
    expect(world.labels).toHaveLength(2);
  });

  test("whose refusal the tool has handled is not tried again by a repeat", async () => {
    const paid = [];
    const execute = async (_, ctx, start) => {
      const pay = (how) =>
        ctx.step(how, () => (how === "card" && start === 1 ? Promise.reject(new ToolError("No.")) : paid.push(how)));
      await pay("card").catch(() => pay("voucher"));
      if (start === 1) throw new ToolError("Something else.");
    };
    const { harness } = await opened([spyTool("t", { replay: "steps", execute })], [call("t"), call("t"), "Done."]);
    await harness.prompt("go");
    expect(paid).toEqual(["voucher"]);
  });

  test("that has taken effect is kept by an abort, with the deadline", async () => {
    const { world, tool } = shop(ONCE);
    const { clock, harness } = await opened([tool], [PARCEL, PARCEL]);
    const { wakeAt } = await harness.prompt("go");
    expect((await harness.abort()).uncertain).toBeUndefined();
    expect((await harness.snapshot()).waits).toBeUndefined();
    clock.advance(DAY);
    expect(await harness.prompt("again")).toMatchObject({ reason: "signal", wakeAt });
    expect(world.labels).toHaveLength(1);
  });

  test("is needed for a repeat to inherit a deadline", async () => {
    const tool = spyTool("t", { replay: "steps", execute: (_, ctx) => ctx.sleep(DAY), ...ONCE });
    const { clock, harness } = await opened([tool], [call("t", { order: "1" }), call("t", { order: "1" })]);
    await harness.prompt("go");
    await harness.abort();
    clock.advance(5 * DAY);
    expect((await harness.prompt("again")).wakeAt).toBe(clock.now() + DAY);
  });

  test.each([
    ["is uncertain", {}, 1, /^error: The step "pay" was interrupted/],
    ["starts again if it is safe", { replay: "safe" }, 2, /^result: Paid/],
    ["takes what recover found", { recover: () => ({ status: "done", result: "Found." }) }, 1, /^result: Found/],
    ["starts again if recover says so", { recover: () => ({ status: "not_run" }) }, 2, /^result: Paid/],
  ])("that a crash cuts off %s", async (_, options, count, result) => {
    const [entered, keys] = [latch(), []];
    const pay = ({ idempotencyKey }) => (keys.push(idempotencyKey) === 1 ? never(entered.open()) : "Paid.");
    const tool = spyTool("t", { replay: "steps", execute: (_args, ctx) => ctx.step("pay", pay, options) });
    const { r, harness } = await opened([tool], [call("t"), "Done."]);
    harness.prompt("go").catch(() => {});
    await entered.opened;
    await (await r.crash()).resume();
    expect((await r.transcript())[2]).toMatch(result);
    expect(keys).toEqual(Array(count).fill(keys[0]));
  });

  test("parks in manual drive", async () => {
    const { world, tool } = shop();
    const { harness } = await opened([tool], [PARCEL], { drive: "manual" });
    await harness.prompt("go");
    for (const _ of ["request", "call"]) await harness.executeAction();
    expect(await harness.peekAction()).toMatchObject({ type: "tool_call", step: "label" });
    expect(world.labels).toEqual([]);
    expect((await harness.runToCompletion()).reason).toBe("signal");
  });
});

const circular = () => ((self) => Object.assign(self, { self }))({});
test.each([
  ["a wait without the right replay", (ctx) => ctx.sleep(1), /cannot use ctx.sleep.*replay: "steps"/, "never"],
  ["two steps of one name", (ctx) => ctx.step("a", () => 1).then(() => ctx.step("a", () => 2)), /Two steps .* "a"/],
  [
    "a value that cannot be stored",
    (ctx) => ctx.step("a", circular),
    /"a" ran, but its result cannot be stored.*circular/,
  ],
  ["a function as a value", (ctx) => ctx.step("a", () => circular), /cannot be stored. It is a function/],
  ["a wait inside a step", (ctx) => ctx.step("a", () => Promise.resolve().then(() => ctx.sleep(1))), /inside a step/],
  ["a negative sleep", (ctx) => ctx.sleep(-1), /must be a number of milliseconds.*is -1/],
  ["a sleep in words", (ctx) => ctx.sleep("3 days"), /must be a number of milliseconds.*is 3 days/],
  ["an invalid date", (ctx) => ctx.sleep(new Date("soon")), /valid Date/],
  ["a timeout that is no number", (ctx) => ctx.waitFor("a", { timeoutMs: Number.NaN }), /timeoutMs of a wait/],
  ["a misspelt option", (ctx) => ctx.waitFor("a", { timeout: 5 }), /no field `timeout`/],
  ["a race of two waits", (ctx) => Promise.race([ctx.waitFor("a"), ctx.sleep(5)]), /one sleep or waitFor at a time/],
])("%s gets a clear error", async (_, use, message, replay = "steps") => {
  const { harness, result } = await started((_args, ctx) => use(ctx), { replay });
  expect(await result()).toMatch(message);
  expect((await harness.snapshot()).waits).toBeUndefined();
});

test("in a fork, the repeat of a call that was waiting asks first, and inherits its steps", async () => {
  const { world, tool } = shop({ once: ({ order }) => order });
  const { r, harness } = await opened([tool], [PARCEL, PARCEL]);
  await harness.prompt("go");
  const { harness: copy } = await AgentHarness.create({
    session: await harness.session.fork(),
    model: r.model,
    tools: [tool],
  });
  const { pending } = await copy.prompt("again");
  expect((await copy.approve(pending[0].callId)).reason).toBe("signal");
  expect(world.labels).toHaveLength(1);
});

test.each([true, false])("no crash sends two labels or pays two refunds (the parcel comes: %s)", async (comes) => {
  const { histories } = await crashTest(
    () => {
      const { world, tool } = shop({ once: ({ order }) => order });
      return {
        agent: { model: scriptedModel([PARCEL, "Done."]), tools: [tool] },
        async run(harness, _suspended, clock) {
          const outcome = await harness.prompt("go", { runId: "r" });
          if (!outcome.wakeAt) return outcome;
          if (comes) await harness.signal("parcel:1042", { intact: true }, { id: "hook" });
          else clock.advanceTo(outcome.wakeAt);
          return harness.resume();
        },
        async check({ status, uncertain }, harness) {
          expect(status).toBe("completed");
          expect(world.labels.length).toBeLessThanOrEqual(1);
          expect(world.refunds.length).toBeLessThanOrEqual(comes ? 1 : 0);
          const result = textOf((await harness.snapshot()).messages[2].content);
          if (!uncertain) expect(result).toBe(comes ? "Refunded." : "It never came back.");
        },
      };
    },
    { powerLoss: true },
  );
  expect(histories).toBeGreaterThan(20);
});

describe("a call with steps that did not finish", () => {
  const parameters = z.object({ order: z.string(), cents: z.number().optional() });
  const pays = (execute, options = {}) => spyTool("t", { replay: "steps", parameters, execute, ...options });
  const refuse = () => Promise.reject(new ToolError("Closed."));
  const again = ({ messages }) => (messages.at(-1).role === "user" ? call("t", { order: "1" }) : "Done.");

  test("is uncertain as soon as a crash has cut a step off, and no other lane repeats it", async () => {
    const [entered, paid] = [latch(), []];
    const tool = pays((_, ctx) => ctx.step("pay", () => never(entered.open(paid.push(1)))));
    const { r, harness } = await opened([tool], again);
    harness.prompt("go").catch(() => {});
    await entered.opened;
    const [{ callId, steps }] = await (await r.crash()).session.uncertainCalls();
    expect(steps).toEqual(["pay"]);
    await (await r.harness.createLane("other")).prompt("go");
    expect((await r.transcript("other"))[2]).toMatch(/still in progress/);

    await r.harness.settle(callId, { status: "done", result: "By hand." });
    expect((await (await r.crash()).resume()).uncertain).toBeUndefined();
    expect((await r.transcript())[2]).toBe("result: By hand.");
    expect(paid).toHaveLength(1);
  });

  test("is taken over by only one of two repeats", async () => {
    const keys = [];
    const tool = pays(async (_, ctx, start) => {
      await ctx.step("label", () => 1);
      await ctx.step("pay", ({ idempotencyKey }) => (start === 1 ? refuse() : keys.push(idempotencyKey)));
    });
    const { harness } = await opened([tool], again);
    await harness.prompt("go");
    const lanes = [await harness.createLane("a"), await harness.createLane("b")];
    await Promise.all(lanes.map((lane) => lane.prompt("go")));
    expect(new Set(keys).size).toBe(2);
  });

  test("tells a repeat with other arguments what was done with the first", async () => {
    const execute = async ({ cents }, ctx, start) => {
      await ctx.step("pay", () => cents);
      return start === 1 ? refuse() : `Refunded ${cents}.`;
    };
    const script = [100, 900].map((cents) => call("t", { order: "1", cents }));
    const { r, harness } = await opened([pays(execute, { once: ({ order }) => order })], [...script, "Done."]);
    await harness.prompt("go");
    expect((await r.transcript()).at(-2)).toMatch(/"cents":100}, had already done these steps.*: pay\./);
  });

  test("keeps a signal that it consumed for its repeat", async () => {
    const execute = async (_, ctx, start) => {
      const parcel = await ctx.waitFor("parcel");
      return ctx.step("pay", () => (start === 1 ? refuse() : parcel));
    };
    const { r, harness } = await opened(
      [pays(execute)],
      [call("t", { order: "1" }), call("t", { order: "1" }), "Done."],
    );
    await harness.signal("parcel", "Intact.");
    await harness.prompt("go");
    expect((await r.transcript()).at(-2)).toBe("result: Intact.");
  });

  test("goes on through any number of graceful closes", async () => {
    const closes = [];
    const execute = async (_, ctx) => {
      for (let step = 0; step < 8; step++) await ctx.step(`${step}`, () => closes.push(r.harness.close()));
      return "All done.";
    };
    const { r, harness } = await opened([pays(execute)], again);
    let outcome = await harness.prompt("go").catch(() => closes.at(-1));
    while (!outcome) outcome = await (await r.open()).resume().catch(() => closes.at(-1));
    expect((await r.transcript())[2]).toBe("result: All done.");
  });

  test("frees the once key of a read that is aborted", async () => {
    const tool = pays((_, ctx) => ctx.waitFor("bell"), { readOnly: true, once: ({ order }) => order });
    const { harness } = await opened([tool], again);
    await harness.prompt("go");
    await harness.abort();
    expect((await harness.prompt("again")).reason).toBe("signal");
  });

  test("keeps its signal while a changed schema has it asked about again", async () => {
    const execute = (_, ctx) => ctx.waitFor("bell");
    const { r, harness } = await opened([pays(execute, { needsApproval: true })], again);
    const { waiting } = await harness.approve((await harness.prompt("go")).pending[0].callId);
    await harness.signal("bell", "Ding.", { callId: waiting[0].callId });
    const changed = pays(execute, { parameters: parameters.extend({ fee: z.number().default(1) }) });
    const { pending } = await (await r.crash({ tools: [changed] })).resume();
    expect((await r.harness.snapshot()).waits).toBeUndefined();
    await r.harness.approve(pending[0].callId);
    expect((await r.transcript())[2]).toBe("result: Ding.");
  });
});

test("an answer that came before its question does not answer it", async () => {
  const { harness } = await opened([askUser()], [call("ask_user", { question: "Delete everything?" })]);
  await harness.signal("ask_user", "yes");
  expect((await harness.prompt("go")).reason).toBe("signal");
});
