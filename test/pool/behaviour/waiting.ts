import { AgentHarness, textOf } from "belay-harness";
import { scriptedModel, testClock } from "belay-harness/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { Log } from "../../../src/core/session/log.js";
import { connectionOf } from "../../../src/pool/pool.js";
import { queuedPrompts } from "../../../src/pool/queued-prompts.js";
import { eventually } from "../../support/cli.js";
import { outcomeOf } from "../stores.js";

const DAY = 86_400_000;

/** Calls its one tool when told to "go", and otherwise says what it last heard. */
export function clerk(tool, options = {}) {
  const model = scriptedModel(({ messages }) => {
    const { role, resultOf, content } = messages.at(-1);
    if (resultOf) return `Heard: ${content.at(-1).text}`;
    if (role === "toolResult") return tool.background ? "On its way." : textOf(content);
    return textOf(content) === "go"
      ? { toolCalls: [{ name: "work", args: { cents: 5000 } }] }
      : `You said ${textOf(content)}.`;
  });
  const parameters = z.object({ cents: z.int() });
  const tools = [{ name: "work", description: "Work", parameters, replay: "steps", ...tool }];
  return (session) => AgentHarness.create({ session, model, tools, ...options });
}

const parcel = (options = {}) => ({
  execute: async (_, ctx) => (await ctx.waitFor("parcel", options)) ?? "It never came.",
});

const heardIn = (rig) =>
  rig.read("s", async (session) => {
    const texts = (await session.buildContext()).messages.map(({ content }) => textOf(content));
    return texts.filter((text) => text.startsWith("Heard"));
  });

/** By session, how many items of its log have been read. */
const itemsRead = new Map();
const { decode } = Log.prototype;
Log.prototype.decode = function (item) {
  itemsRead.set(this.id, (itemsRead.get(this.id) ?? 0) + 1);
  return decode.call(this, item);
};

/** Runs that wait for a time, a signal or a person. */
export function testWaiting(rigOf) {
  test("a sleeping session is let go and woken, a wait lasts through that, and the context is kept", async (context) => {
    const rig = await rigOf(context);
    const execute = async (_, ctx) => {
      await ctx.sleep(1500);
      return ctx.context.user;
    };
    const lane = (await rig.start({ harness: clerk({ execute }) })).lane("s");
    const run = await lane.submit("go", { runId: "r", context: { user: "u7" } });
    await expect(lane.submit("go", { runId: "r", context: { user: "u8" } })).rejects.toMatchObject({
      code: "id_conflict",
    });
    expect(await run.wait()).toMatchObject({ status: "completed", text: "u7" });
  });

  test("a prompt for later is listed with its time, holds up no other, and starts in the next pool", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const at = Date.now() + 1500;
    const { runId } = await first.lane("s").submit("do pay", { at });
    const far = await first.lane("far").submit("do pay", { at: new Date(at + 3_600_000) });
    expect((await outcomeOf(first.lane("far").submit("now"))).text).toBe("now");
    await eventually(async () =>
      expect((await first.sessions({ prefix: "far" })).sessions).toMatchObject([
        { state: "waiting", wakeAt: at + 3_600_000 },
      ]),
    );
    expect(await first.prune({ idleForMs: 0, prefix: "far" })).toEqual({ deleted: 0 });
    await expect(first.lane("s").submit("Hi", { at: 60_000 })).rejects.toThrow("Unix milliseconds");
    await first.close();

    const next = await rig.start();
    await next.lane("s").run(runId).wait();
    expect(rig.effects()[0].time).toBeGreaterThanOrEqual(at);
    expect(await outcomeOf(next.lane("far").abort({ runId: far.runId }))).toMatchObject({ status: "aborted" });
    expect(rig.effects()).toHaveLength(1);
  });

  test.for(["idle", "at work"])(
    "a prompt joins a long schedule without reading it, on a lane %s",
    async (how, context) => {
      const rig = await rigOf(context);
      const pool = await rig.start();
      const lane = pool.lane(crypto.randomUUID());
      const { mailbox } = connectionOf(pool).backend;
      const { read } = mailbox ?? {};
      const first = Date.now() + 3_600_000;
      const schedule = (n, text = "later") => lane.submit(text, { runId: `r${n}`, at: first + n });
      const listed = async () => (await pool.sessions()).sessions[0];
      for (let n = 150; n > 30; n--) await schedule(n);
      await eventually(async () => expect((await listed()).wakeAt).toBe(first + 31));
      if (how === "at work") await lane.submit("do hold").then(() => rig.started("hold"));

      itemsRead.set(lane.session, 0);
      let rowsNamed = 0;
      if (mailbox) {
        mailbox.read = async (id, except) => {
          const rows = await read(id, except);
          rowsNamed += rows.length + (except?.length ?? 0);
          return rows;
        };
      }
      for (let n = 30; n > 0; n--) await schedule(n);
      rig.release();
      await eventually(async () => expect((await listed()).wakeAt).toBe(first + 1));
      expect(itemsRead.get(lane.session) / 30, "items for each prompt").toBeLessThan(40);
      expect(rowsNamed / 30, "rows for each prompt").toBeLessThan(40);

      for (const n of [1, 150]) {
        await schedule(n);
        await expect(schedule(n, "other")).rejects.toMatchObject({ code: "id_conflict" });
      }
      expect(await rig.read(lane.session, (session) => queuedPrompts(session, mailbox))).toHaveLength(150);
      expect(await outcomeOf(lane.submit("soon", { at: Date.now() + 100 }))).toMatchObject({ status: "completed" });
      expect(rig.problems).toEqual([]);
    },
  );

  test("a test clock moves sleeps, deadlines and schedules on, and until then they stand still", async (context) => {
    const rig = await rigOf(context);
    // Far in the past, so that whatever asked the real clock would find every deadline over.
    const clock = testClock(Date.UTC(2001, 0, 1));
    const start = clock.now();
    const execute = async (_, ctx) => {
      const first = await ctx.waitFor("parcel", { timeoutMs: DAY });
      await ctx.sleep(DAY);
      return `${first}, ${await ctx.waitFor("parcel", { timeoutMs: 14 * DAY })}`;
    };
    const pool = await rig.start({ clock, harness: clerk({ execute }) });
    const lane = pool.lane("s");
    const run = await lane.submit("go");
    const later = await pool.lane("later").submit("hello", { at: start + 30 * DAY });
    expect(await run.wait()).toMatchObject({ reason: "signal", wakeAt: start + DAY });
    expect((await pool.pending()).items).toMatchObject([{ name: "parcel", expiresAt: start + DAY }]);

    clock.advance(1000);
    await lane.signal("parcel", "in time");
    const wakeAtOf = async (prefix) => (await pool.sessions({ prefix })).sessions[0].wakeAt;
    await eventually(async () => expect(await wakeAtOf("s")).toBe(start + 1000 + DAY));
    clock.advance(DAY);
    clock.advanceTo((await run.wait()).wakeAt);
    expect((await run.wait()).text).toBe("in time, undefined");

    await eventually(async () => expect(await wakeAtOf("later")).toBe(start + 30 * DAY));
    clock.advance(15 * DAY);
    expect((await later.wait()).text).toBe("You said hello.");
    expect(rig.problems).toEqual([]);
  });

  test("a session that the worker has opened can be forked", async (context) => {
    const rig = await rigOf(context);
    const execute = (session) => async (_, ctx) => {
      await ctx.sleep(300);
      await (await session.fork({ id: "copy" })).close();
      return "Forked";
    };
    const pool = await rig.start({ harness: (session) => clerk({ execute: execute(session) })(session) });
    expect((await outcomeOf(pool.lane("s").submit("go"))).text).toBe("Forked");
    expect(await rig.read("copy", (session) => session.entries())).toHaveLength(2);
  });

  test("a signal ends a wait once, after a value that did not fit, and one that comes early is kept", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start({ harness: clerk(parcel({ schema: z.string(), data: "Is it back?" })) });
    const lane = pool.lane("s");
    await expect(lane.signal("parcel", "lost")).rejects.toMatchObject({ code: "session_not_found" });
    const run = await lane.submit("go");
    const { reason, waiting } = await run.wait();
    const [{ callId }] = waiting;
    expect(reason).toBe("signal");
    expect((await pool.pending()).items).toMatchObject([
      { kind: "signal", callId, name: "parcel", data: "Is it back?" },
    ]);

    await lane.signal("parcel", 7);
    expect((await run.wait()).waiting).toMatchObject([{ rejected: expect.any(String) }]);
    await Promise.all([
      lane.signal("parcel", "first", { id: "1", callId }),
      lane.signal("parcel", "first", { id: "1", callId }),
    ]);
    await expect(lane.signal("parcel", "other", { callId })).rejects.toMatchObject({ code: "wait_not_open" });
    expect((await run.wait()).text).toBe("first");
    await lane.signal("parcel", "first", { id: "1", callId });
    await lane.signal("parcel", "early");
    expect((await outcomeOf(lane.submit("go"))).text).toBe("early");
    expect(rig.problems).toEqual([]);
  });

  test("an approver's edit is what runs, and one that does not fit leaves the call pending", async (context) => {
    const rig = await rigOf(context);
    const lane = (
      await rig.start({ harness: clerk({ needsApproval: true, execute: ({ cents }) => `Paid ${cents}` }) })
    ).lane("s");
    const [{ callId }] = (await outcomeOf(lane.submit("go"))).pending;
    await expect(outcomeOf(lane.approve(callId, { args: { cents: "all" } }))).rejects.toThrow("do not fit the schema");
    const outcome = await outcomeOf(lane.approve(callId, { args: { cents: 100 }, by: "supervisor" }));
    expect(outcome.text).toContain("Paid 100");
    const records = await rig.read("s", (session) => session.records());
    expect(records).toContainEqual(expect.objectContaining({ type: "approval_answered", by: "supervisor" }));
  });

  test("a customer gets answers while a background refund waits, and hears its result once, across a restart", async (context) => {
    const rig = await rigOf(context);
    let paid = 0;
    const harness = clerk({
      background: true,
      needsApproval: true,
      execute: (_, ctx) => ctx.step("pay", () => `Paid ${++paid}`),
    });
    const first = await rig.start({ harness });
    expect((await outcomeOf(first.lane("s").submit("go"))).text).toBe("On its way.");
    expect((await outcomeOf(first.lane("s").submit("hello"))).text).toBe("You said hello.");
    await first.close();

    const pool = await rig.start({ harness });
    const [{ sessionId, lane, callId }] = await eventually(async () => {
      const { items } = await pool.pending();
      expect(items).toMatchObject([{ kind: "approval", lane: "main" }]);
      return items;
    });
    expect((await outcomeOf(pool.lane(sessionId, lane).approve(callId))).text).toBe("Paid 1");
    await eventually(async () => expect(await heardIn(rig)).toHaveLength(1));
    await outcomeOf(pool.lane("s").submit("thanks"));
    expect(await heardIn(rig)).toEqual(["Heard: Paid 1"]);
    expect(rig.problems).toEqual([]);
  });

  test("a signal reaches a background call, which then works beside the conversation until its run is aborted", async (context) => {
    const rig = await rigOf(context);
    let isWorking = false;
    const execute = async (_, ctx) => {
      await ctx.waitFor("parcel");
      isWorking = true;
      await new Promise((resolve) => ctx.signal.addEventListener("abort", resolve));
    };
    const pool = await rig.start({ harness: clerk({ background: true, execute }) });
    const lane = pool.lane("s");
    const { runId } = await outcomeOf(lane.submit("go"));
    await eventually(async () =>
      expect((await pool.pending()).items).toMatchObject([{ kind: "signal", lane: "main" }]),
    );
    await lane.signal("parcel");
    await eventually(() => expect(isWorking).toBe(true));
    expect((await outcomeOf(lane.submit("hello"))).text).toBe("You said hello.");

    await outcomeOf(lane.abort({ runId }));
    await eventually(async () => expect((await pool.sessions()).sessions).toMatchObject([{ state: "idle" }]));
    expect(await heardIn(rig)).toEqual([]);
  });

  test("an abort or a deletion that races a wake-up has one winner", async (context) => {
    const rig = await rigOf(context);
    const paid = [];
    const wakeAt = Date.now() + 1500;
    const execute = async (_, ctx) => {
      await ctx.sleep(new Date(wakeAt));
      return ctx.step("pay", () => paid.push(ctx.sessionId));
    };
    const pool = await rig.start({ harness: clerk({ execute }) });
    const race = async (id, offset, act) => {
      const run = await pool.lane(id).submit("go");
      await new Promise((resolve) => setTimeout(resolve, wakeAt + offset - Date.now()));
      return act(run);
    };
    const offsets = [-10, 0, 3, 10];
    const abort = (id) => (run) => outcomeOf(pool.lane(id).abort({ runId: run.runId }));
    const [outcomes] = await Promise.all([
      Promise.all(offsets.map((offset) => race(`abort${offset}`, offset, abort(`abort${offset}`)))),
      ...offsets.map((offset) => race(`delete${offset}`, offset, () => pool.delete(`delete${offset}`))),
    ]);
    for (const [at, { status }] of outcomes.entries()) {
      expect(paid.includes(`abort${offsets[at]}`) ? ["completed", "aborted"] : ["aborted"]).toContain(status);
    }
    expect(paid).toEqual([...new Set(paid)]);
    expect(await pool.sessions({ prefix: "delete" })).toEqual({ sessions: [] });
    expect(rig.problems).toEqual([]);
  });
}
