import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Session, textOf } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { testClock } from "belay-harness/testing";
import { connectPool } from "belay-harness/worker";
import { expect, test } from "vitest";
import { chaos } from "../../../scripts/reliability/worker-chaos.mjs";
import { application } from "../../pool/app.mjs";
import { eventually } from "../../support/cli.js";
import { sql, startProxy } from "../../support/postgres.js";
import { poolRig } from "./fixtures.js";
import { REPLY, streaming } from "./streaming-app.mjs";

/** Starts a worker, and fails its first attempt to remove a row that is in the mailbox now. */
async function serveWithoutRemoving(rig, options = {}) {
  await sql(rig.store, "CREATE TABLE pin (number bigint REFERENCES belay_requests)");
  await sql(rig.store, "INSERT INTO pin SELECT number FROM belay_requests");
  await rig.worker(options);
  await eventually(() => expect(rig.problems).not.toEqual([]));
  await sql(rig.store, "DROP TABLE pin");
}

/** What a pool does when its workers die, freeze, leave or lose the database. */
export function testFailures(postgres) {
  test("a watcher follows a reply through the death of its worker, with no text lost or doubled", async (context) => {
    const rig = await poolRig(context, postgres);
    const victim = rig.cli.start(["worker", "--app", fileURLToPath(new URL("streaming-app.mjs", import.meta.url))]);
    let text = "";
    const shown = [];
    await rig.pool.watch("s", (event) => {
      if (event.type === "message_update") text += event.assistantMessageEvent.delta;
      else if (event.type === "snapshot") {
        const [{ streaming = "", messages }] = event.snapshot.lanes;
        text = textOf(messages[1]?.content ?? []) + streaming;
      }
      shown.push(text);
    });
    const run = await rig.pool.lane("s").submit("Hi");
    await eventually(() => expect(text).toBe(REPLY.slice(0, 2).join("")));
    victim.process.kill("SIGKILL");
    await rig.worker({ harness: streaming(REPLY.length) });

    expect((await run.wait()).text).toBe(REPLY.join(""));
    await eventually(() => expect(text).toBe(REPLY.join("")));
    expect(shown.filter((each) => !text.startsWith(each))).toEqual([]);
    // The second worker's words came one by one, and not only with the finished reply.
    expect(shown).toContain(REPLY.slice(0, 3).join(""));
  });

  test("a stopped worker loses its sessions, is fenced when it continues, and works on", async (context) => {
    const rig = await poolRig(context, postgres, { alone: true });
    const frozen = rig.spawn("--frozen-after", "3");
    const run = await rig.pool.lane("s").submit("do hold pay");
    await rig.started("hold");
    frozen.process.kill("SIGSTOP");
    const other = await rig.worker();
    expect(await run.wait()).toMatchObject({ status: "completed", uncertain: [{ toolName: "hold" }] });
    expect(rig.problems).toEqual([{ message: expect.stringContaining("has frozen") }]);
    await other.stop();
    rig.release();
    frozen.process.kill("SIGCONT");
    expect(await (await rig.pool.lane("s").submit("next")).wait()).toMatchObject({ text: "do hold pay | next" });
    expect(rig.effects().map(({ name }) => name)).toEqual(["hold", "pay"]);
  });

  test("a worker whose network stalls signals its tool, and another finishes the run", async (context) => {
    const rig = await poolRig(context, postgres, { alone: true });
    const proxy = await startProxy(rig.store);
    const faults = [];
    const extensions = [(harness) => harness.subscribe((event) => event.type === "fault" && faults.push(event))];
    await rig.worker({ store: proxy.url, frozenAfterMs: 3000, harness: application(rig.dir, { extensions }) });
    context.onTestFinished(proxy.stop);
    const run = await rig.pool.lane("s").submit("do hold pay");
    await rig.started("hold");
    proxy.stall();
    await rig.worker();
    expect(await run.wait()).toMatchObject({ status: "completed", uncertain: [{ toolName: "hold" }] });
    await eventually(() => expect(faults).toHaveLength(1));
    expect(rig.effects().map(({ name }) => name)).toEqual(["hold", "pay"]);
  });

  test("no worker goes on with a run while a slow client is deleting its session", async (context) => {
    const rig = await poolRig(context, postgres);
    const proxy = await startProxy(rig.store);
    const client = await connectPool(proxy.url);
    context.onTestFinished(() => client.close().finally(proxy.stop));
    // The client is cut off from the moment that the session is let go.
    function close() {
      proxy.stall();
      setTimeout(proxy.resume, 2500);
    }
    const harness = async (session) => ({ ...(await application(rig.dir)(session)), close });
    await Promise.all([rig.worker({ harness }), rig.worker({ harness })]);
    await rig.pool.lane("s").submit("do hold pay");
    await rig.started("hold");
    expect(await client.delete("s")).toBe(true);
    expect(rig.effects("pay")).toEqual([]);
  });

  test("losing its lock, again and again, counts against no run", async (context) => {
    const rig = await poolRig(context, postgres, { alone: true });
    await rig.worker();
    const run = await rig.pool.lane("s").submit("do hold_safely");
    const cut = `SELECT pg_terminate_backend(pid) FROM pg_locks, belay_sessions
      WHERE locktype = 'advisory' AND mode = 'ExclusiveLock' AND (classid::bigint << 32 | objid::bigint) = owner`;
    for (let round = 1; round <= 6; round++) {
      await rig.started("hold_safely", round);
      expect(await sql(rig.store, cut)).toHaveLength(1);
    }
    rig.release();
    expect(await run.wait()).toMatchObject({ status: "completed" });
  });

  test("on SIGTERM a worker lets its tool finish, starts nothing new, and hands the run over", async (context) => {
    const rig = await poolRig(context, postgres);
    const leaving = rig.spawn("--grace", "100");
    const run = await rig.pool.lane("s").submit("do hold pay");
    await rig.started("hold");
    leaving.process.kill("SIGTERM");
    await leaving.until(/Draining/);
    await rig.worker();
    rig.release();
    expect(await leaving.done).toMatchObject({ status: 0, stderr: "The worker is ready.\nDraining.\n" });
    expect(await run.wait()).toEqual({
      status: "completed",
      runId: run.runId,
      text: "do hold pay",
      usage: expect.anything(),
    });
    expect(rig.effects().map(({ pid }) => pid)).toEqual([leaving.process.pid, process.pid]);
  });

  test("a prompt is kept if the write that starts it fails while its worker drains", async (context) => {
    const rig = await poolRig(context, postgres);
    // The drain begins at each moment from before the prompt is accepted until after.
    for (let ticks = 0; ticks < 10; ticks++) {
      let stopped: Promise<void>;
      async function drain() {
        for (let n = 0; n < ticks; n++) await null;
        stopped ??= leaving.stop();
      }
      const extensions = [({ hooks }) => hooks.on("before_run", () => void drain())];
      await sql(rig.store, "ALTER TABLE belay_items ADD CONSTRAINT broken CHECK (body NOT LIKE '%do pay%') NOT VALID");
      const leaving = await rig.worker({ harness: application(rig.dir, { extensions }) });
      const run = await rig.pool.lane(`s${ticks}`).submit("do pay");
      await eventually(() => expect(stopped).toBeDefined());
      await stopped;
      await sql(rig.store, "ALTER TABLE belay_items DROP CONSTRAINT broken");
      const next = await rig.worker();
      expect(await run.wait()).toMatchObject({ status: "completed", text: "do pay" });
      await next.stop();
    }
  });

  test("an abort that a draining worker hands on ends its wait, though its row is not removed at first", async (context) => {
    const rig = await poolRig(context, postgres);
    const lane = rig.pool.lane("s");
    const first = await rig.worker();
    await (await lane.submit("do ask")).wait();
    await first.stop();
    let stopped: Promise<void>;
    const leaving = await rig.worker({
      harness(session) {
        stopped = leaving.stop();
        return application(rig.dir)(session);
      },
    });
    const run = await lane.abort();
    await eventually(() => expect(stopped).toBeDefined());
    await stopped;

    await serveWithoutRemoving(rig);
    expect(await run.wait({ signal: AbortSignal.timeout(20_000) })).toMatchObject({ status: "aborted" });
  });

  test("a session is pruned though the row of its last prompt was not removed", async (context) => {
    const rig = await poolRig(context, postgres);
    const clock = testClock();
    const first = await rig.worker({ clock });
    const run = await rig.pool.lane("s").submit("hello", { at: Date.now() + 3_600_000 });
    await eventually(async () => expect(await sql(rig.store, "SELECT FROM belay_requests WHERE seen")).toHaveLength(1));
    await first.stop();
    clock.advance(2 * 3_600_000);
    await serveWithoutRemoving(rig, { clock });
    expect(await run.wait()).toMatchObject({ status: "completed" });
    await eventually(async () => expect(await rig.pool.prune({ idleForMs: 0 })).toEqual({ deleted: 1 }));
  });

  test("a session goes on after the server has refused for a while to release it", async (context) => {
    const rig = await poolRig(context, postgres);
    const lane = rig.pool.lane("s");
    await rig.worker();
    const run = await lane.submit("do hold ask");
    await rig.started("hold");
    await sql(rig.store, "ALTER TABLE belay_sessions ADD CONSTRAINT broken CHECK (owner IS NOT NULL)");
    rig.release();
    const { pending } = await run.wait();
    await eventually(() => expect(rig.problems).not.toEqual([]));
    await sql(rig.store, "ALTER TABLE belay_sessions DROP CONSTRAINT broken");
    await lane.approve(pending[0].callId);
    expect(await run.wait({ signal: AbortSignal.timeout(20_000) })).toMatchObject({ status: "completed" });
  });

  test("a wait hears that its request's row is gone, though the statement beside the removal failed", async (context) => {
    const rig = await poolRig(context, postgres);
    const lane = rig.pool.lane("s");
    const first = await rig.worker();
    await (await lane.submit("do pay pay pay", { budget: { turns: 1 } })).wait();
    await lane.submit("next");
    await eventually(async () => expect(await sql(rig.store, "SELECT FROM belay_requests WHERE seen")).toHaveLength(1));
    await first.stop();
    // The waiter looks while the row is still there, and no row can be marked as seen.
    await sql(
      rig.store,
      `CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); RETURN OLD; END';
      CREATE TRIGGER slow BEFORE DELETE ON belay_requests FOR EACH ROW EXECUTE FUNCTION slow();
      CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE division_by_zero; END';
      CREATE TRIGGER refuse BEFORE UPDATE ON belay_requests EXECUTE FUNCTION refuse()`,
    );
    const run = await lane.resume({ budget: { turns: 2 } });
    await rig.worker();
    expect(await run.wait({ signal: AbortSignal.timeout(20_000) })).toMatchObject({ reason: "budget" });
  });

  test("a watcher sees the end of a run that ends while it waits in vain for the holder's word", async (context) => {
    const rig = await poolRig(context, postgres);
    // A harness outside the pool is as silent as a worker whose notifications are lost.
    const { harness } = await application(rig.dir)(await Session.open(postgresStorage(rig.store), "s"));
    context.onTestFinished(() => harness.close());
    const ended = harness.prompt("do hold");
    await rig.started("hold");
    const later = [];
    const watching = rig.pool.watch("s", (event) => event.type === "snapshot" && later.push(event.snapshot));
    await sleep(200);
    rig.release();
    await ended;
    const { snapshot } = await watching;
    await eventually(() => expect((later.at(-1) ?? snapshot).lanes[0].messages).toHaveLength(4));
  });

  test("under kills, stops, a stall and a database crash, each prompt has one outcome and no payment is made twice", async () => {
    const report = await chaos({ workers: 2, sessions: 18, seed: 1, blows: ["kill", "lag", "freeze", "restart"] });
    expect(report).toMatchObject({ prompts: 36, outcomes: 36, violations: [] });
  });
}
