import { AgentHarness, ok, Session } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { scriptedModel } from "belay-harness/testing";
import { connectPool, startWorker } from "belay-harness/worker";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventually } from "../support/cli.js";
import { sql } from "../support/postgres.js";
import { application } from "./app.mjs";
import { poolRig } from "./fixtures.js";

const outcomeOf = async (sent) => (await sent).wait();
const refusal = (code) => ({ code });

/** What clients can ask of a pool. */
export function testRequests(postgres) {
  test("prompts sent before any worker runs keep their order in each lane, and leave nothing behind", async (context) => {
    const rig = await poolRig(context, postgres);
    const odd = "a\0'\ud800/b";
    const words = Array.from({ length: 12 }, (_, at) => `${at}\0`);
    const lanes = [rig.pool.lane("s"), rig.pool.lane("s", "side"), rig.pool.lane(odd, odd)];
    const runs = await Promise.all(lanes.map((lane) => Promise.all(words.map((word) => lane.submit(word)))));
    await Promise.all([rig.worker(), rig.worker()]);
    for (const sent of runs) expect((await sent.at(-1).wait()).text).toBe(words.join(" | "));
    const left = "SELECT 1 FROM belay_requests UNION ALL SELECT 1 FROM belay_jobs.job";
    await eventually(async () => expect(await sql(rig.store, left)).toEqual([]));
    expect(rig.problems).toEqual([]);
  });

  test("a prompt sent again runs once, and its runId is refused for other input", async (context) => {
    const rig = await poolRig(context, postgres);
    const lane = rig.pool.lane("s");
    const send = (text) => lane.submit(text, { runId: "r" });
    const [first] = await Promise.all([send("do pay"), send("do pay")]);
    await expect(send("other")).rejects.toMatchObject(refusal("id_conflict"));
    await rig.worker();
    const outcome = await first.wait();
    await lane.submit("do ask");
    await expect(outcomeOf(send("other"))).rejects.toMatchObject(refusal("id_conflict"));
    expect(await outcomeOf(send("do pay"))).toEqual(outcome);
    expect(await lane.run("r").wait()).toEqual(outcome);
    expect(rig.effects()).toHaveLength(1);
  });

  test("a suspended session is let go, and a prompt behind it keeps its place", async (context) => {
    const rig = await poolRig(context, postgres);
    await Promise.all([rig.worker(), rig.worker()]);
    const lane = rig.pool.lane("s");
    const asked = await outcomeOf(lane.submit("do ask"));
    expect(asked).toMatchObject({ status: "suspended", reason: "approval", text: "Now ask" });
    const [, third] = await Promise.all([lane.submit("second"), lane.submit("third")]);
    const locks = "SELECT 1 FROM pg_locks l JOIN pg_database d ON d.oid = database WHERE datname = current_database()";
    const busy = `${locks} AND locktype = 'advisory' UNION ALL SELECT 1 FROM belay_jobs.job WHERE start_after <= now()`;
    await eventually(async () => expect(await sql(rig.store, busy)).toEqual([]));

    await expect(lane.approve("typo")).rejects.toMatchObject(refusal("approval_not_pending"));
    expect(await outcomeOf(lane.approve(asked.pending[0].callId))).toMatchObject({ status: "completed" });
    expect((await third.wait()).text).toBe("do ask | second | third");
  });

  test("of two answers to one call, from two clients, one counts", async (context) => {
    const rig = await poolRig(context, postgres);
    const worker = await rig.worker();
    const [{ callId }] = (await outcomeOf(rig.pool.lane("s").submit("do ask ask"))).pending;
    await worker.stop();
    const other = await connectPool(rig.store);
    context.onTestFinished(() => other.close());
    const [run] = await Promise.all([rig.pool.lane("s").approve(callId), other.lane("s").approve(callId)]);
    await expect(other.lane("s").deny(callId)).rejects.toMatchObject(refusal("id_conflict"));
    await rig.worker();
    const [next] = (await run.wait()).pending;
    expect(await outcomeOf(other.lane("s").deny(next.callId, "No"))).toMatchObject({ status: "completed" });
    expect(rig.effects()).toHaveLength(1);
  });

  test("a repeated approval does not approve a later request for the same call", async (context) => {
    const rig = await poolRig(context, postgres);
    let parameters = z.object({ at: z.string() });
    const redeploy = (harness) => harness.setTools(harness.getTools().map((tool) => ({ ...tool, parameters })));
    await rig.worker({ harness: application(rig.dir, { extensions: [redeploy] }) });
    const lane = rig.pool.lane("s");
    const [{ callId }] = (await outcomeOf(lane.submit("do ask"))).pending;
    parameters = parameters.extend({ cents: z.int().default(5000) });
    expect((await outcomeOf(lane.approve(callId))).pending).toMatchObject([{ args: { cents: 5000 } }]);
    await expect(lane.approve(callId)).rejects.toMatchObject(refusal("approval_not_pending"));
    expect(rig.effects()).toEqual([]);
  });

  test("steering reaches a run in progress once, and the next run if it comes too late", async (context) => {
    const rig = await poolRig(context, postgres);
    await Promise.all([rig.worker(), rig.worker()]);
    const lane = rig.pool.lane("s");
    const run = await lane.submit("do hold");
    await rig.started("hold");
    await Promise.all([lane.followUp("later"), lane.steer("now", { id: "1" }), lane.steer("now", { id: "1" })]);
    await eventually(async () => expect((await rig.read("s", (session) => session.status())).queue).toHaveLength(2));
    rig.release();
    expect((await run.wait()).text).toBe("do hold | now | later");
    await Promise.all([lane.steer("now", { id: "1" }), lane.steer("late", { id: "2" })]);
    expect((await outcomeOf(lane.submit("next"))).text).toBe("do hold | now | later | late | next");
    await lane.steer("late", { id: "2" });
    expect((await outcomeOf(lane.submit("last"))).text).toBe("do hold | now | later | late | next | last");
    expect(rig.problems).toEqual([]);
  });

  test("an abort reaches a run in progress on a full worker, and a repeat of it spares the next run", async (context) => {
    const rig = await poolRig(context, postgres);
    await rig.worker({ concurrency: 1 });
    const lane = rig.pool.lane("s");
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
    const rig = await poolRig(context, postgres);
    const lane = rig.pool.lane("s");
    const [never] = await Promise.all([lane.submit("do pay", { runId: "never" }), lane.abort()]);
    await rig.worker();
    expect(await never.wait()).toMatchObject({ status: "aborted" });
    await outcomeOf(lane.submit("do ask"));
    const [behind, last] = await Promise.all([lane.submit("do pay"), lane.submit("last")]);
    expect(await outcomeOf(lane.abort({ runId: behind.runId }))).toMatchObject({ status: "aborted" });
    expect(await outcomeOf(lane.abort())).toMatchObject({ status: "aborted" });
    expect((await last.wait()).text).toBe("do ask | last");
    expect(await outcomeOf(lane.submit("do pay", { runId: "never" }))).toMatchObject({ status: "aborted" });
    expect(rig.effects()).toEqual([]);
  });

  test("a run at its budget waits for a higher one", async (context) => {
    const rig = await poolRig(context, postgres);
    await rig.worker();
    const lane = rig.pool.lane("s");
    const stopped = await outcomeOf(lane.submit("do pay pay", { budget: { turns: 1 } }));
    expect(stopped).toMatchObject({ status: "suspended", reason: "budget" });
    expect(await outcomeOf(lane.resume({ budget: { turns: Infinity } }))).toMatchObject({ status: "completed" });
    await expect(lane.resume()).rejects.toMatchObject(refusal("lane_idle"));
  });

  test("a deferred request is checked on until it is answered, and the session is let go in between", async (context) => {
    const rig = await poolRig(context, postgres);
    const model = scriptedModel(['{"n":1}', "second"]);
    const { poll } = model.deferred;
    let polls = 0;
    let holds = 0;
    model.deferred.poll = async (...args) => (++polls < 2 ? ok({ status: "pending" }) : poll(...args));
    const harness = (session) => ++holds && AgentHarness.create({ session, model });
    const lane = rig.pool.lane("s");
    const run = await lane.submit("Count", { deferred: true, outputSchema: z.toJSONSchema(z.object({ n: z.int() })) });
    await rig.worker({ harness, deferredPollMs: 1000 });
    expect(await run.wait()).toMatchObject({ status: "completed", output: { n: 1 } });
    expect({ polls, holds }).toEqual({ polls: 2, holds: 3 });
  });

  test("a run that was cut off outside the pool is finished before the prompt behind it", async (context) => {
    const rig = await poolRig(context, postgres);
    const session = await Session.open(postgresStorage(rig.store), "s");
    const { harness } = await application(rig.dir, { drive: "manual" })(session);
    await harness.prompt("do pay");
    await harness.close();
    await rig.worker();
    expect((await outcomeOf(rig.pool.lane("s").submit("next"))).text).toBe("do pay | next");
    expect(rig.effects()).toHaveLength(1);
  });

  test("a prompt that the harness refuses fails with the reason, without the password, and the lane goes on", async (context) => {
    const rig = await poolRig(context, postgres);
    const store = rig.store.replace("belay@", "belay:s%21cret@");
    const check = ({ prompt }) => {
      if (prompt[0].content[0].text === "bad") throw new Error(`Cannot reach ${store} with s!cret`);
    };
    const extensions = [(harness) => harness.hooks.on("before_run", check)];
    await rig.worker({ store, harness: application(rig.dir, { extensions }) });
    const lane = rig.pool.lane("s");
    const { status, error } = await outcomeOf(lane.submit("bad"));
    expect([status, error.code]).toEqual(["failed", "hook_failed"]);
    expect(error.message).toMatch(/belay:\*\*\*@.* with \*\*\*/);
    expect((await outcomeOf(lane.submit("good"))).text).toBe("good");
  });

  test("a prompt to a damaged session fails", async (context) => {
    const rig = await poolRig(context, postgres);
    await (await Session.open(postgresStorage(rig.store), "s")).close();
    await sql(rig.store, "UPDATE belay_items SET body = 'torn'");
    await rig.worker();
    const outcome = await outcomeOf(rig.pool.lane("s").submit("Hi"));
    expect(outcome).toMatchObject({ status: "failed", error: { code: "session_corrupt" } });
  });

  test("stores in two schemas of one database are two pools", async (context) => {
    const rig = await poolRig(context, postgres);
    await sql(rig.store, "CREATE SCHEMA shard");
    const store = `${rig.store}?options=-csearch_path%3Dshard`;
    const shard = await connectPool(store);
    context.onTestFinished(() => shard.close());
    await rig.worker();
    const run = await shard.lane("s").submit("there");
    expect((await outcomeOf(rig.pool.lane("s").submit("here"))).text).toBe("here");
    await rig.worker({ store });
    expect((await run.wait()).text).toBe("there");
  });

  test("a queue that was dropped is made again, by many at once, and no request is lost", async (context) => {
    const rig = await poolRig(context, postgres);
    const run = await rig.pool.lane("s").submit("Hi");
    await sql(rig.store, "UPDATE belay_jobs.version SET version = CASE WHEN version > 24 THEN 24 ELSE 99 END");
    await expect(rig.worker()).rejects.toThrow(/This pool uses pg-boss 1[02], not 1[02]\. .*DROP SCHEMA belay_jobs/);
    await sql(rig.store, "DROP SCHEMA belay_jobs CASCADE");
    await Promise.all([rig.worker(), rig.worker(), rig.worker()]);
    expect((await run.wait()).text).toBe("Hi");
  });

  test("prompts that wait are deleted with their session, and do not bring it back", async (context) => {
    const rig = await poolRig(context, postgres);
    const storage = postgresStorage(rig.store);
    const worker = await rig.worker();
    await outcomeOf(rig.pool.lane("asked").submit("do ask"));
    await worker.stop();
    await Promise.all([rig.pool.lane("asked").submit("secret"), rig.pool.lane("new").submit("secret")]);

    expect(await storage.delete("asked")).toMatchObject({ ok: true });
    expect(await storage.delete("new")).toMatchObject({ ok: true });
    expect(await sql(rig.store, "SELECT body FROM belay_requests")).toEqual([]);
    await rig.worker();
    await eventually(async () => expect(await sql(rig.store, "SELECT 1 FROM belay_jobs.job")).toEqual([]));
    expect(await storage.list()).toEqual(ok([]));
  });

  test("every method refuses an option that it does not have, and sends nothing", async (context) => {
    const { pool, store } = await poolRig(context, postgres);
    const lane = pool.lane("s");
    const typo = { typo: 1 };
    const worker = await startWorker({ store, harness: application("") });
    context.onTestFinished(() => worker.stop());
    for (const call of [
      () => lane.submit("Hi", typo),
      () => lane.steer("Hi", typo),
      () => lane.followUp("Hi", typo),
      () => lane.approve("call", typo),
      () => lane.deny("call", "No", typo),
      () => lane.resume(typo),
      () => lane.abort(typo),
      () => lane.current(typo),
      () => lane.run("r").wait(typo),
      () => pool.close(typo),
      () => connectPool(store, typo),
      () => startWorker({ store, harness: application(""), ...typo }),
      () => worker.stop(typo),
    ]) {
      await expect(call(), String(call)).rejects.toThrow("has no field `typo`");
    }
    expect(await sql(store, "SELECT 1 FROM belay_requests")).toEqual([]);
  });

  test("bad input is refused at once, and a wait ends with its signal or its client", async (context) => {
    const { pool, store } = await poolRig(context, postgres);
    const lane = pool.lane("s");
    const harness = application("");
    for (const call of [
      () => lane.submit("  "),
      () => lane.submit("Hi", { runId: "" }),
      () => lane.submit("Hi", { budget: { turn: 1 } }),
      () => lane.submit("Hi", { outputSchema: z.object({}) }),
      () => lane.submit("x".repeat(2 ** 26)),
      () => lane.run("unknown").wait(),
      async () => pool.lane(""),
      () => connectPool("sqlite:agent.db"),
      () => startWorker({ store }),
      () => startWorker({ store, harness, concurrency: 0 }),
    ]) {
      await expect(call()).rejects.toMatchObject(refusal("invalid_argument"));
    }
    const run = await lane.submit("Hi");
    await expect(run.wait({ signal: AbortSignal.timeout(1) })).rejects.toMatchObject({ name: "TimeoutError" });
    await Promise.all([expect(run.wait()).rejects.toMatchObject(refusal("harness_closed")), pool.close()]);
    await expect(lane.submit("Hi")).rejects.toMatchObject(refusal("harness_closed"));
  });
}
