import { AgentHarness, ok } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { readLog } from "../../../src/console/log.js";
import { connectionOf } from "../../../src/pool/pool.js";
import { queuedPrompts } from "../../../src/pool/queued-prompts.js";
import { eventually } from "../../support/cli.js";
import { outcomeOf } from "../stores.js";

/** What can be asked of a pool's lane. */
export function testRequests(rigOf) {
  test("prompts keep their order in each lane, whatever the names", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    const odd = "a\0'\ud800/b";
    const words = Array.from({ length: 6 }, (_, at) => `${at}\0`);
    const lanes = [pool.lane("s"), pool.lane("s", "side"), pool.lane(odd, odd)];
    const runs = await Promise.all(lanes.map((lane) => Promise.all(words.map((word) => lane.submit(word)))));
    for (const sent of runs) expect((await sent.at(-1).wait()).text).toBe(words.join(" | "));
    expect(rig.problems).toEqual([]);
  });

  test("a prompt sent again runs once, and its runId is refused for other input at every stage", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.startFull()).lane("s");
    const send = (text) => lane.submit(text, { runId: "r" });
    const [first] = await Promise.all([send("do ask"), send("do ask")]);
    await expect(send("other"), "while it waits").rejects.toMatchObject({ code: "id_conflict" });
    rig.release();
    const { pending } = await first.wait();
    await expect(send("other"), "while it is open").rejects.toMatchObject({ code: "id_conflict" });
    const outcome = await outcomeOf(lane.approve(pending[0].callId));
    await expect(send("other"), "when it has ended").rejects.toMatchObject({ code: "id_conflict" });
    expect(await outcomeOf(send("do ask"))).toEqual(outcome);
    expect(await lane.run("r").wait()).toEqual(outcome);
    expect(rig.effects("ask")).toHaveLength(1);
  });

  test("a suspended session is let go, and a prompt behind it keeps its place", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.start()).lane("s");
    const asked = await outcomeOf(lane.submit("do ask"));
    expect(asked).toMatchObject({ status: "suspended", reason: "approval", text: "Now ask" });
    const [, third] = await Promise.all([lane.submit("second"), lane.submit("third")]);
    await rig.bare("s", async () => {});

    await expect(lane.approve("typo")).rejects.toMatchObject({ code: "approval_not_pending" });
    expect(await outcomeOf(lane.approve(asked.pending[0].callId))).toMatchObject({ status: "completed" });
    expect((await third.wait()).text).toBe("do ask | second | third");
  });

  test("a reader sees the text of a prompt that waits for its turn", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    await outcomeOf(pool.lane("s").submit("do ask"));
    await pool.lane("s").submit("second");
    await eventually(async () => expect(await rig.read("s", queuedPrompts)).toHaveLength(1));
    const { mailbox } = connectionOf(pool).backend;
    expect(await rig.read("s", (session) => queuedPrompts(session, mailbox))).toMatchObject([{ text: "second" }]);
  });

  test("of two answers to one call the first counts, and a repeat approves no later request", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const [{ callId }] = (await outcomeOf(first.lane("s").submit("do ask"))).pending;
    await first.close();
    const parameters = z.object({ at: z.string(), cents: z.int().default(5000) });
    const redeploy = (harness) => harness.setTools(harness.getTools().map((tool) => ({ ...tool, parameters })));
    const lane = (await rig.startFull({ harness: rig.app({ extensions: [redeploy] }) })).lane("s");

    const [run] = await Promise.all([lane.approve(callId), lane.approve(callId)]);
    await expect(lane.deny(callId)).rejects.toMatchObject({ code: "id_conflict" });
    rig.release();
    expect((await run.wait()).pending).toMatchObject([{ args: { cents: 5000 } }]);
    await expect(lane.approve(callId)).rejects.toMatchObject({ code: "approval_not_pending" });
    expect(rig.effects("ask")).toEqual([]);
  });

  test("steering reaches a run in progress once, and the next run if it comes too late", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.start()).lane("s");
    const run = await lane.submit("do hold");
    await rig.started("hold");
    await Promise.all([lane.followUp("later"), lane.steer("now", { id: "1" }), lane.steer("now", { id: "1" })]);
    await eventually(async () => expect((await rig.read("s", (session) => session.status())).queue).toHaveLength(2));
    rig.release();
    expect((await run.wait()).text).toBe("do hold | now | later");
    await Promise.all([lane.steer("now", { id: "1" }), lane.steer("late", { id: "2" })]);
    expect((await outcomeOf(lane.submit("next"))).text).toBe("do hold | now | later | late | next");
    await expect(lane.steer("other", { id: "2" })).rejects.toMatchObject({ code: "id_conflict" });
    expect(rig.problems).toEqual([]);
  });

  test("an abort reaches a run on a full worker, and a repeat of it spares the next run", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.start({ concurrency: 1 })).lane("s");
    const [first, second] = await Promise.all([lane.submit("do hold"), lane.submit("do hold_safely")]);
    await rig.started("hold");
    const aborted = await outcomeOf(lane.abort());
    expect(aborted).toMatchObject({ status: "aborted", runId: first.runId, uncertain: [{ toolName: "hold" }] });
    await rig.started("hold_safely");
    expect(await outcomeOf(lane.abort({ runId: first.runId }))).toEqual(aborted);
    rig.release();
    expect(await second.wait()).toMatchObject({ status: "completed" });
    expect(await lane.abort()).toBeUndefined();
  });

  test("an abort ends a prompt that waits for its turn, for good, and a suspended run", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.startFull()).lane("s");
    const [never] = await Promise.all([lane.submit("do pay", { runId: "never" }), lane.abort()]);
    rig.release();
    expect(await never.wait()).toMatchObject({ status: "aborted" });
    await outcomeOf(lane.submit("do ask"));
    const [behind, last] = await Promise.all([lane.submit("do pay"), lane.submit("last")]);
    expect(await outcomeOf(lane.abort({ runId: behind.runId }))).toMatchObject({ status: "aborted" });
    expect(await outcomeOf(lane.abort())).toMatchObject({ status: "aborted" });
    expect((await last.wait()).text).toBe("do ask | last");
    expect(await outcomeOf(lane.submit("do pay", { runId: "never" }))).toMatchObject({ status: "aborted" });
    expect(rig.effects("pay")).toEqual([]);
  });

  test("a run at its budget waits for a higher one", async (context) => {
    const lane = (await (await rigOf(context)).start()).lane("s");
    const stopped = await outcomeOf(lane.submit("do pay pay", { budget: { turns: 1 } }));
    expect(stopped).toMatchObject({ status: "suspended", reason: "budget" });
    expect(await outcomeOf(lane.resume({ budget: { turns: Infinity } }))).toMatchObject({ status: "completed" });
    await expect(lane.resume()).rejects.toMatchObject({ code: "lane_idle" });
  });

  test("a deferred request is checked on until it is answered, and the session is let go in between", async (context) => {
    const model = scriptedModel(['{"n":1}']);
    const { poll } = model.deferred;
    let polls = 0;
    let holds = 0;
    model.deferred.poll = async (...args) => (++polls < 2 ? ok({ status: "pending" }) : poll(...args));
    const harness = (session) => ++holds && AgentHarness.create({ session, model });
    const pool = await (await rigOf(context)).start({ harness, deferredPollMs: 1000 });
    const outputSchema = z.toJSONSchema(z.object({ n: z.int() }));
    expect(await outcomeOf(pool.lane("s").submit("Count", { deferred: true, outputSchema }))).toMatchObject({
      output: { n: 1 },
    });
    expect({ polls, holds }).toEqual({ polls: 2, holds: 3 });
  });

  test("settling an uncertain call lets the run that waited to repeat it go on", async (context) => {
    const rig = await rigOf(context);
    const model = scriptedModel([{ toolCalls: [{ name: "pay" }] }, { toolCalls: [{ name: "pay" }] }, "Paid"]);
    let starts = 0;
    const execute = () => Promise.reject(new Error(`Timeout ${++starts}`));
    const tools = [{ name: "pay", description: "Pay", parameters: { type: "object" }, execute }];
    const pool = await rig.start({ harness: (session) => AgentHarness.create({ session, model, tools }) });
    const run = await pool.lane("s").submit("Pay");
    const [{ callId }] = (await run.wait()).uncertain;
    expect((await pool.pending()).items.map(({ kind }) => kind)).toEqual(["uncertain", "approval"]);

    await expect(pool.lane("s").settle("typo", { status: "done" })).rejects.toMatchObject({
      code: "call_not_uncertain",
    });
    await pool.lane("s").settle(callId, { status: "done" }, { by: "support" });
    expect(await run.wait()).toMatchObject({ status: "completed", text: "Paid" });
    await pool.lane("s").settle(callId, { status: "done" }, { by: "support" });
    expect(starts).toBe(1);
    expect(await pool.pending()).toEqual({ items: [] });
  });

  test("a compaction and a navigation take their turn among the prompts", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.start()).lane("s");
    await outcomeOf(lane.submit("one"));
    const { leafId } = await rig.read("s", (session) => session.status());
    const [, compaction, navigation, last] = await Promise.all([
      lane.submit("two"),
      lane.compact(),
      lane.navigateTree(leafId),
      lane.submit("three"),
    ]);
    expect(await compaction.wait()).toMatchObject({ status: "completed", runId: compaction.runId });
    expect(await navigation.wait()).toMatchObject({ status: "completed", runId: navigation.runId });
    expect((await last.wait()).text).toBe("one | three");
    await expect(lane.navigateTree("typo")).rejects.toMatchObject({ code: "entry_not_found" });
    await lane.navigateTree(null);
    expect(await outcomeOf(lane.compact())).toMatchObject({ status: "failed", error: { code: "nothing_to_compact" } });
  });

  test("a prompt that the harness refuses fails with the reason, and the lane goes on", async (context) => {
    const rig = await rigOf(context);
    const screen = ({ prompt }) => {
      if (prompt[0].content[0].text === "bad") throw new Error("Not allowed");
    };
    const pool = await rig.start({ harness: rig.app({ extensions: [({ hooks }) => hooks.on("before_run", screen)] }) });
    expect(await outcomeOf(pool.lane("s").submit("bad"))).toMatchObject({
      status: "failed",
      error: { code: "hook_failed" },
    });
    expect((await outcomeOf(pool.lane("s").submit("good"))).text).toBe("good");
    expect(rig.problems).toEqual([{ session: "s", message: expect.stringMatching(/hook_failed.*Not allowed/) }]);
  });

  test("what before_run removes from a prompt is shown to no model or reader", async (context) => {
    const rig = await rigOf(context);
    const redact = () => ({ messages: "My card is [redacted]" });
    const pool = await rig.start({ harness: rig.app({ extensions: [({ hooks }) => hooks.on("before_run", redact)] }) });
    const outcome = await outcomeOf(pool.lane("s").submit("My card is secret"));
    expect(outcome.text).toBe("My card is [redacted]");
    const shown = await rig.read("s", async (session) => {
      const pieces = [await session.entries(), await session.records(), await readLog(session)];
      for await (const piece of session.export()) pieces.push(piece);
      return pieces;
    });
    expect(JSON.stringify([shown, (await pool.watch("s", () => {})).snapshot])).not.toContain("secret");
  });

  test("bad input is refused at once, and a wait ends with its signal or its pool", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.startFull();
    const lane = pool.lane("s");
    const typo = { typo: 1 };
    for (const call of [
      () => lane.submit("  "),
      () => lane.submit("Hi", { runId: "" }),
      () => lane.submit("Hi", { budget: { turn: 1 } }),
      () => lane.submit("Hi", { outputSchema: z.object({}).refine(Boolean) }),
      () => lane.run("unknown").wait(),
      async () => pool.lane(""),
      () => rig.start({ concurrency: 0 }),
      () => rig.start({ harness: undefined }),
      () => pool.sessions({ state: "open" }),
      () => pool.sessions({ cursor: "typo" }),
      () => pool.pending({ cursor: "typo" }),
      () => pool.prune({}),
      ...["submit", "steer", "followUp", "approve", "navigateTree"].map((method) => () => lane[method]("x", typo)),
      ...["resume", "abort", "current", "compact"].map((method) => () => lane[method](typo)),
      ...["sessions", "pending", "prune", "close"].map((method) => () => pool[method](typo)),
      () => lane.deny("call", "No", typo),
      () => lane.settle("call", { status: "done" }, typo),
      () => lane.run("r").wait(typo),
      () => pool.delete("s", typo),
      () => pool.watch("s", () => {}, typo),
      () => rig.start(typo),
    ]) {
      await expect(call(), String(call)).rejects.toMatchObject({ code: "invalid_argument" });
    }
    const run = await lane.submit("Hi");
    await expect(run.wait({ signal: AbortSignal.timeout(1) })).rejects.toMatchObject({ name: "TimeoutError" });
    await Promise.all([
      expect(run.wait()).rejects.toMatchObject({ code: "harness_closed" }),
      pool.close({ graceMs: 0 }),
    ]);
    await expect(lane.submit("Hi")).rejects.toMatchObject({ code: "harness_closed" });
  });
}
