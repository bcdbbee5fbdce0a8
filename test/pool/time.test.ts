import { AgentHarness, err, ok, subagent, textOf, unwrap } from "belay-harness";
import { scriptedModel, testClock } from "belay-harness/testing";
import { expect, test, vi } from "vitest";
import { z } from "zod";
import { dice } from "../reliability/clock.js";
import { clerk } from "./behaviour/waiting.js";
import { virtualWorld } from "./virtual.js";

const MINUTE = 60_000;
const DAY = 86_400_000;

test("sleeping sessions hold nothing, and each wakes once, also when no pool was up at its time", async () => {
  const world = virtualWorld();
  const woke = [];
  const execute = async (_, ctx) => {
    await ctx.sleep(Number(ctx.sessionId) % 2 ? DAY : 2 * DAY);
    woke.push(Date.now());
  };
  const harness = vi.fn(clerk({ execute }));
  const start = Date.now();
  const first = await world.start({ harness });
  await Promise.all(Array.from({ length: 100 }, (_, id) => first.lane(`${id}`).submit("go")));
  await world.pass(15_000);
  expect(world.writers.size).toBe(0);
  expect(vi.getTimerCount(), "only the poll's timer").toBe(1);
  await first.close();

  vi.setSystemTime(start + 2 * DAY - 5000);
  await world.start({ harness });
  await world.pass(0);
  expect(woke).toHaveLength(50);
  await world.pass(10_000);
  expect(woke.slice(50)).toEqual(Array(50).fill(start + 2 * DAY));
  expect(harness).toHaveBeenCalledTimes(200);
});

test.for([
  ["each to its own session", (at) => `${at}`],
  ["all to one lane", () => "s"],
])("50 prompts, %s, all complete after a provider is down for ten minutes", async ([, sessionOf]) => {
  const world = virtualWorld();
  const backAt = Date.now() + 10 * MINUTE;
  const answered = [];
  const generate = async () => {
    if (Date.now() < backAt) return err({ kind: "transient", message: "503" });
    answered.push(Date.now());
    return ok({ content: [{ type: "text", text: "Back" }], stopReason: "stop" });
  };
  const model = { provider: "test", id: "down", generate };
  const pool = await world.start({ harness: (session) => AgentHarness.create({ session, model }) });
  const runs = await Promise.all(
    Array.from({ length: 50 }, (_, at) => pool.lane(sessionOf(at)).submit(`Prompt ${at}`)),
  );
  const outcomes = Promise.all(runs.map((run) => run.wait()));
  while (answered.length < 50) await world.pass(5000, 5000);

  expect((await outcomes).map(({ status }) => status)).toEqual(Array(50).fill("completed"));
  if (sessionOf(0) !== sessionOf(1)) expect(new Set(answered).size, "moments of return").toBeGreaterThan(5);
  expect(world.problems).toEqual([]);
});

test.for([
  ["a signal", { execute: async (_, ctx) => (await ctx.waitFor("parcel", { timeoutMs: MINUTE })) ?? "Too late" }],
  ["an approval", { needsApproval: true, approvalTimeoutMs: MINUTE, execute: () => "In time" }],
])("%s that was accepted before its deadline counts, though no pool could act until after it", async ([, tool]) => {
  const world = virtualWorld();
  const harness = clerk(tool);
  const first = await world.start({ harness });
  const [early, never] = await Promise.all(
    ["early", "never"].map(async (id) => (await first.lane(id).submit("go")).wait()),
  );
  await first.close();
  const stuck = await world.start({ harness: () => new Promise(() => {}) });
  const lane = stuck.lane("early");
  await (early.pending ? lane.approve(early.pending[0].callId) : lane.signal("parcel", "In time"));
  await stuck.close();

  vi.setSystemTime(Date.now() + DAY);
  const pool = await world.start({ harness });
  expect((await pool.lane("early").run(early.runId).wait()).text).toBe("In time");
  expect((await pool.lane("never").run(never.runId).wait()).text).toMatch(/Too late|Nobody answered in time/);
});

test("a harness whose own clock is behind is not resumed in a tight loop", async () => {
  const world = virtualWorld();
  const stopped = Date.now();
  const harness = vi.fn(clerk({ execute: (_, ctx) => ctx.sleep(1000) }, { now: () => stopped }));
  await (await world.start({ harness })).lane("s").submit("go");
  await world.pass(10_000);
  expect(harness.mock.calls.length).toBeLessThan(12);
});

test("answers that were accepted in time all count, though they reach subagents and background calls late", async () => {
  const world = virtualWorld();
  const done = [];
  const parameters = { type: "object" };
  const pay = { name: "pay", description: "Pay", parameters, needsApproval: true, approvalTimeoutMs: MINUTE };
  pay.execute = () => done.push("approved");
  const parcel = { name: "parcel", description: "Wait", parameters, replay: "steps", background: true };
  parcel.execute = async (_, ctx) => done.push((await ctx.waitFor("parcel", { timeoutMs: MINUTE })) ?? "too late");
  const helper = { name: "helper", args: { task: "help" } };
  const calls = {
    go: [...Array(4).fill({ name: "parcel" }), helper, helper, { name: "pay" }],
    help: [{ name: "pay" }],
  };
  const model = scriptedModel(({ messages }) =>
    messages.length === 1 ? { toolCalls: calls[textOf(messages[0].content)] } : "Done",
  );
  const tools = [pay, parcel, subagent({ name: "helper", description: "Help", tools: [pay] })];
  const harness = (session) => AgentHarness.create({ session, model, tools });
  const first = await world.start({ harness });
  const { pending } = await (await first.lane("s").submit("go")).wait();
  await world.settle();
  await first.close();
  const stuck = await world.start({ harness: () => new Promise(() => {}) });
  for (const { callId } of pending) await stuck.lane("s").approve(callId);
  for (let count = 0; count < 4; count++) await stuck.lane("s").signal("parcel", "signalled");
  await stuck.close();

  vi.setSystemTime(Date.now() + DAY);
  await world.start({ harness });
  await world.pass(3000);
  expect(done.sort()).toEqual([...Array(3).fill("approved"), ...Array(4).fill("signalled")]);
});

test("a signal for a call that must first be approved again leaves the run waiting for that approval", async () => {
  const world = virtualWorld();
  const tool = { needsApproval: true, execute: (_, ctx) => ctx.waitFor("parcel") };
  const first = await world.start({ harness: clerk(tool) });
  const { runId, pending } = await (await first.lane("s").submit("go")).wait();
  await (await first.lane("s").approve(pending[0].callId)).wait();
  await first.close();

  const harness = vi.fn(clerk({ ...tool, parameters: z.object({ currency: z.string().default("EUR") }) }));
  const lane = (await world.start({ harness })).lane("s");
  await lane.signal("parcel", "intact");
  await world.pass(5000);
  expect(harness).toHaveBeenCalledOnce();
  const again = await lane.run(runId).wait();
  expect((await (await lane.approve(again.pending[0].callId)).wait()).text).toBe("intact");
});

test("a prompt is not held up by a run for a background result that has reached its budget", async () => {
  const world = virtualWorld();
  const model = scriptedModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    return role === "user" && textOf(content) !== "hello"
      ? { toolCalls: [{ name: "work", args: { cents: 1 } }] }
      : "Fine";
  });
  const execute = () => new Promise((resolve) => setTimeout(resolve, 500));
  const lane = (await world.start({ harness: clerk({ background: true, execute }, { model }) })).lane("s");
  await lane.submit("go", { budget: { turns: 4 } });
  await world.pass(10_000);
  expect(await (await lane.current()).wait()).toMatchObject({ reason: "budget" });
  expect(await (await lane.submit("hello")).wait()).toMatchObject({ status: "completed" });
});

test("an abort that names no run spares a prompt for later, and a signal needs a lane that exists", async () => {
  const pool = await virtualWorld().start({ harness: clerk({ execute() {} }) });
  await pool.lane("s").submit("hello", { at: Date.now() + DAY });
  expect(await pool.lane("s").abort()).toBeUndefined();
  await expect(pool.lane("s", "mian").signal("parcel")).rejects.toMatchObject({ code: "lane_not_found" });
});

test("a call that is running is not listed as uncertain", async () => {
  const world = virtualWorld();
  const tool = (name, more) => ({
    name,
    parameters: z.object({}),
    execute: () => new Promise(() => {}),
    ...more,
  });
  const tools = [tool("pay", { background: true, needsApproval: true }), tool("mail")];
  const model = scriptedModel([{ toolCalls: [{ name: "pay" }, { name: "mail" }] }]);
  const pool = await world.start({ harness: (session) => AgentHarness.create({ session, model, tools }) });
  await pool.lane("s").submit("go");
  await world.pass(1000);
  expect((await pool.pending()).items.map(({ kind }) => kind)).toEqual(["approval"]);
});

test("as a long schedule is added to, cancelled and run, each prompt starts once at its time, and slots are reused", async () => {
  const world = virtualWorld();
  const random = dice(7);
  const started = new Map();
  const model = scriptedModel(({ messages }) => {
    const runId = textOf(messages.at(-1).content);
    started.set(runId, [...(started.get(runId) ?? []), Date.now()]);
    return "Done";
  });
  const harness = (session) => AgentHarness.create({ session, model });
  let pool = await world.start({ harness });
  const expected = new Map();
  let longest = 0;
  for (let round = 0; round < 12; round++) {
    for (let n = 0; n < 12; n++) {
      const [runId, at] = [`${round}.${n}`, Date.now() + 5000 * (1 + random.below(8))];
      await pool.lane("s", random.pick(["main", "side"])).submit(runId, { runId, at });
      expected.set(runId, [at]);
    }
    await pool.lane("s").submit("cancelled", { runId: `x${round}`, at: Date.now() + 5000 });
    await pool.lane("s").abort({ runId: `x${round}` });
    longest = Math.max(longest, expected.size - started.size);
    if (random.oneIn(3)) pool = await pool.close().then(() => world.start({ harness }));
    await world.pass(5000);
  }
  await world.pass(MINUTE);
  expect(started).toEqual(expected);
  const log = unwrap(await world.storage.open("s", { readOnly: true }));
  expect(unwrap(await log.latest("slot/")).length).toBeLessThanOrEqual(longest + 4);
  expect(world.problems).toEqual([]);
});

test("prompts that join a long schedule one after another share one opening of the session, which then closes", async () => {
  const world = virtualWorld();
  const pool = await world.start({ harness: clerk({}) });
  const schedule = async (count) => {
    for (let n = 0; n < count; n++) await pool.lane("s").submit("later", { at: Date.now() + DAY });
  };
  await schedule(20);
  await world.pass(1000);
  const open = vi.spyOn(world.storage, "open");
  await schedule(20);
  expect(open).toHaveBeenCalledTimes(1);
  await world.pass(1000);
  expect(world.writers.size).toBe(0);
});

test("a test clock wakes a session at once, whether it is let go or held for another lane", async () => {
  const world = virtualWorld();
  const clock = testClock();
  const woke = [];
  const execute = async (_, ctx) => {
    if (ctx.lane === "busy") await new Promise(() => {});
    await ctx.sleep(ctx.sessionId === "soon" ? 1500 : DAY);
    woke.push(ctx.sessionId);
  };
  const pool = await world.start({ clock, harness: clerk({ execute }) });
  await pool.lane("held", "busy").submit("go");
  for (const id of ["held", "free", "soon"]) await pool.lane(id).submit("go");
  await world.pass(5000);
  expect(woke).toEqual([]);
  clock.advance(DAY);
  await world.settle();
  expect(woke.sort()).toEqual(["free", "held", "soon"]);
});
