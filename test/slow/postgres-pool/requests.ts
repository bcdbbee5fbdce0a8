import { Session } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { connectPool } from "belay-harness/worker";
import { expect, test } from "vitest";
import { tablesWithRows } from "../../adapters/storage/postgres/sharing.js";
import { goldenHarness } from "../../golden/pool-scenario.mjs";
import { application } from "../../pool/app.mjs";
import { eventually } from "../../support/cli.js";
import { sql } from "../../support/postgres.js";
import { poolRig } from "./fixtures.js";

const outcomeOf = async (sent) => (await sent).wait();
const refusal = (code) => ({ code });

/** Requests that pass between processes. */
export function testRequests(postgres) {
  test("prompts sent before any worker runs keep their order in each lane, and leave nothing behind", async (context) => {
    const rig = await poolRig(context, postgres, { alone: true });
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
    expect(status).toBe("failed");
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
    const store = await postgres.createSchema();
    const shard = await connectPool(store);
    context.onTestFinished(() => shard.close());
    await rig.worker();
    const run = await shard.lane("s").submit("there");
    expect((await outcomeOf(rig.pool.lane("s").submit("here"))).text).toBe("here");
    await rig.worker({ store });
    expect((await run.wait()).text).toBe("there");
  });

  test("a queue that was dropped is made again, by many at once, and no request is lost", async (context) => {
    const rig = await poolRig(context, postgres, { alone: true });
    const run = await rig.pool.lane("s").submit("Hi");
    await sql(rig.store, "UPDATE belay_jobs.version SET version = CASE WHEN version > 24 THEN 24 ELSE 99 END");
    await expect(rig.worker()).rejects.toThrow(/This pool uses pg-boss 1[02], not 1[02]\. .*DROP SCHEMA belay_jobs/);
    await sql(rig.store, "DROP SCHEMA belay_jobs CASCADE");
    await Promise.all([rig.worker(), rig.worker(), rig.worker()]);
    expect((await run.wait()).text).toBe("Hi");
  });

  test("steering, an abort and a deletion reach a run on a worker that has no room", async (context) => {
    const rig = await poolRig(context, postgres);
    await rig.worker({ concurrency: 1 });
    const lane = rig.pool.lane("s");
    await lane.submit("do hold");
    await rig.started("hold");
    await lane.steer("now");
    expect(await outcomeOf(lane.abort())).toMatchObject({ status: "aborted", unconsumed: [{ queue: "steer" }] });

    const [running] = await Promise.all([lane.submit("do hold_safely"), lane.submit("secret")]);
    await rig.started("hold_safely");
    await Promise.all([
      expect(running.wait()).rejects.toMatchObject(refusal("session_not_found")),
      rig.pool.delete("s"),
    ]);
    expect((await outcomeOf(rig.pool.lane("other").submit("Hi"))).text).toBe("Hi");
    await rig.pool.delete("other");
    expect(await tablesWithRows(rig.store)).toEqual(["belay_format"]);
  });

  test("a request that has been changed in its row is not acted on", async (context) => {
    const rig = await poolRig(context, postgres);
    const run = await rig.pool.lane("s").submit("do read");
    await sql(rig.store, "UPDATE belay_requests SET body = replace(body, 'read', 'pay')");
    await rig.worker();
    expect(await run.wait()).toMatchObject({ status: "failed", error: { code: "session_corrupt" } });
    await eventually(() => expect(rig.problems).toMatchObject([{ session: "s" }]));
    expect(rig.effects()).toEqual([]);
  });

  test.for([1, 2])("the requests in the golden store of format %i go on", async (format, context) => {
    const rig = await poolRig(context, postgres, { format });
    await rig.worker({ harness: goldenHarness() });
    const textOf = async (session, runId, lane = "main") => (await rig.pool.lane(session, lane).run(runId).wait()).text;
    expect(await textOf("queued", "asks")).toBe("Answer to: ok");
    expect(await textOf("queued", "behind")).toBe("Answer to: behind");
    expect(await rig.pool.lane("queued").run("aborted").wait()).toMatchObject({ status: "aborted" });
    expect(await textOf("finished", "done")).toBe("Answer to: hello");
    expect(await textOf("running", "cut", "side")).toBe("Answer to: HANG");
    expect(await textOf("unseen", "first")).toBe("Answer to: first");
    const { messages } = await rig.read("unseen", (session) => session.buildContext());
    expect(messages[0].content).toEqual([{ type: "text", text: "early" }]);
    expect(rig.problems).toEqual([]);
  });
}
