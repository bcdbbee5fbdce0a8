import { expect, test } from "vitest";
import { eventually } from "../../support/cli.js";
import { outcomeOf } from "../stores.js";

const idsOf = ({ sessions }) => sessions.map(({ id }) => id);
const pause = () => new Promise((resolve) => setTimeout(resolve, 25));

/** Every page of a list. `between` is given each page before the next is asked for. */
async function pagesOf(list, between = async (_page) => {}) {
  const pages = [];
  let cursor: string | undefined;
  do {
    pages.push(await list(cursor));
    await between(pages.at(-1));
    cursor = pages.at(-1).cursor;
  } while (cursor);
  return pages;
}

/** Finding sessions, and removing them. */
export function testQueries(rigOf) {
  test("sessions are listed newest first with their state, a bare harness's too", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    const { usage } = await rig.bare("a/bare", (harness) => harness.prompt("Hi"));
    await pause();
    await outcomeOf(pool.lane("a/asks").submit("do ask"));
    await pause();
    await pool.lane("b/works").submit("do hold");
    await rig.started("hold");

    await eventually(async () =>
      expect((await pool.sessions()).sessions).toMatchObject([
        { id: "b/works", state: "running" },
        { id: "a/asks", state: "waiting" },
        { id: "a/bare", state: "idle", lastStatus: "completed", usage, updatedAt: expect.any(Number) },
      ]),
    );
    expect(idsOf(await pool.sessions({ state: "waiting" }))).toEqual(["a/asks"]);
    const pages = await pagesOf((cursor) => pool.sessions({ prefix: "a/", limit: 1, cursor }));
    expect(pages.flatMap(idsOf)).toEqual(["a/asks", "a/bare"]);
  });

  test("pending calls are paged without a gap while they are being answered", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    const lanes = ["a", "b", "c"].flatMap((id) => [pool.lane(id), pool.lane(id, "side")]);
    const outcomes = await Promise.all(lanes.map((lane) => outcomeOf(lane.submit("do ask"))));
    await eventually(async () => expect(idsOf(await pool.sessions({ state: "waiting" }))).toHaveLength(3));
    for (const id of ["a", "b", "c"]) await rig.bare(id, async () => {});
    expect((await pool.pending({ prefix: "b", limit: 1 })).items).toMatchObject([
      { kind: "approval", sessionId: "b", toolName: "ask", args: { at: "0.0" } },
    ]);

    const answer = ({ sessionId, lane, callId }) => outcomeOf(pool.lane(sessionId, lane).approve(callId));
    const pages = await pagesOf(
      (cursor) => pool.pending({ limit: 3, cursor }),
      ({ items }) => Promise.all(items.map(answer)),
    );
    const listed = pages.flatMap(({ items }) => items.map(({ callId }) => callId));
    expect(listed.sort()).toEqual(outcomes.map(({ pending }) => pending[0].callId).sort());
    expect(await pool.pending()).toEqual({ items: [] });
  });

  test("deleting a session ends its run, and nothing that was sent to it brings it back", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    const lane = pool.lane("s");
    const runs = await Promise.all([lane.submit("do hold pay"), lane.submit("do pay")]);
    await rig.started("hold");
    const waits = runs.map((run) => expect(run.wait()).rejects.toMatchObject({ code: "session_not_found" }));
    expect(await pool.delete("s")).toBe(true);
    await Promise.all(waits);
    rig.release();

    await expect(lane.steer("late")).rejects.toMatchObject({ code: "session_not_found" });
    expect(await pool.delete("s")).toBe(false);
    expect(await pool.sessions()).toEqual({ sessions: [] });
    expect((await outcomeOf(lane.submit("afresh"))).text).toBe("afresh");
    expect(rig.effects("pay")).toEqual([]);
  });

  test("a prompt that waits is gone with a session that is deleted from the store", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.startFull();
    await pool.lane("s").submit("do pay");
    await eventually(async () => expect(await rig.storage.delete("s")).toMatchObject({ ok: true }));
    rig.release();
    await outcomeOf(pool.lane("last").submit("Hi"));
    expect(idsOf(await pool.sessions()).sort()).toEqual(["blocker", "last"]);
    expect(rig.effects("pay")).toEqual([]);
  });

  test("a prompt behind an approval is gone with its session, and no later pool finds it", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    await outcomeOf(pool.lane("s").submit("do ask"));
    await pool.lane("s").submit("do pay");
    await eventually(async () => expect(await rig.storage.delete("s")).toMatchObject({ ok: true }));
    await pool.close();

    const next = await rig.start();
    expect(await next.lane("s").current()).toBeUndefined();
    expect((await outcomeOf(next.lane("s").submit("afresh"))).text).toBe("afresh");
    expect(rig.effects()).toEqual([]);
  });

  test("pruning removes idle sessions, and spares open and uncertain work", async (context) => {
    const rig = await rigOf(context);
    const pool = await rig.start();
    await Promise.all(["t/idle", "other"].map((id) => outcomeOf(pool.lane(id).submit("Hi"))));
    await outcomeOf(pool.lane("t/asks").submit("do ask"));
    await Promise.all(["t/works", "t/uncertain"].map((id) => pool.lane(id).submit("do hold")));
    await rig.started("hold", 2);
    await outcomeOf(pool.lane("t/uncertain").abort());
    await pause();

    expect(await pool.prune({ idleForMs: 3_600_000 })).toEqual({ deleted: 0 });
    expect(await pool.prune({ idleForMs: 0, prefix: "t/" })).toEqual({ deleted: 1 });
    expect(idsOf(await pool.sessions()).sort()).toEqual(["other", "t/asks", "t/uncertain", "t/works"]);
  });
}
