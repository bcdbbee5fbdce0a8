import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { chaos } from "../../scripts/reliability/worker-chaos.mjs";
import { eventually } from "../support/cli.js";
import { application } from "./app.mjs";
import { poolRig } from "./fixtures.js";

/** Keeps one worker process going, as a supervisor would. */
function supervise(context, rig) {
  const state = { deaths: 0, over: false };
  context.onTestFinished(() => {
    state.over = true;
  });
  void (async () => {
    while (!state.over) if ((await rig.spawn().done).signal === "SIGKILL") state.deaths++;
  })();
  return state;
}

/** What a pool does when its workers die, freeze or leave. */
export function testFailures(postgres) {
  test("by default a killed worker's run goes on within 20 seconds, and a longer tool is left alone", async (context) => {
    const rig = await poolRig(context, postgres);
    const victim = rig.spawn();
    const cutOff = await rig.pool.lane("cut off").submit("do hold pay");
    await rig.started("hold");
    await Promise.all([rig.worker(), rig.worker()]);
    victim.process.kill("SIGKILL");
    const killedAt = Date.now();
    const slow = await rig.pool.lane("slow").submit("do hold_safely");

    expect((await rig.started("pay")).time - killedAt).toBeLessThan(20_000);
    expect(await cutOff.wait()).toMatchObject({ status: "completed", uncertain: [{ toolName: "hold" }] });
    await sleep((await rig.started("hold_safely")).time + 22_000 - Date.now());
    rig.release();
    expect(await slow.wait()).toMatchObject({ status: "completed" });
    expect(
      rig
        .effects()
        .map(({ name }) => name)
        .sort(),
    ).toEqual(["hold", "hold_safely", "pay"]);
    expect(rig.problems).toEqual([]);
  });

  test("a stopped worker loses its sessions, is fenced when it continues, and works on", async (context) => {
    const rig = await poolRig(context, postgres);
    await rig.hurry();
    const frozen = rig.spawn("--frozen-after", "5");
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

  test("drains count nothing against a run, even while its harness function hangs", async (context) => {
    const rig = await poolRig(context, postgres);
    const run = await rig.pool.lane("s").submit("do pay");
    for (let round = 0; round < 6; round++) {
      const harness = vi.fn(() => new Promise(() => {}));
      const worker = await rig.worker({ harness });
      await eventually(() => expect(harness).toHaveBeenCalled());
      await worker.stop();
    }
    await rig.worker();
    expect(await run.wait()).toMatchObject({ status: "completed" });
  });

  test.for([
    ["tool", "do crash"],
    ["hook", "Hi"],
    ["function", "Hi"],
  ])("a run whose %s always kills its worker fails, and its neighbour completes", async ([place, prompt], context) => {
    const rig = await poolRig(context, postgres);
    await rig.hurry();
    const lane = rig.pool.lane(`deadly-${place}`);
    // Its tool takes longer than a worker lives beside the other run.
    const neighbour = await rig.pool.lane("innocent").submit("do nap");
    const run = await lane.submit(prompt);
    const supervisor = supervise(context, rig);

    const outcome = await run.wait();
    expect(outcome).toMatchObject({ status: "failed", error: { code: "attempts_exhausted" } });
    expect(outcome.uncertain?.map(({ toolName }) => toolName)).toEqual(place === "tool" ? ["crash"] : undefined);
    expect(await neighbour.wait()).toMatchObject({ status: "completed" });
    expect(supervisor.deaths).toBe(5);
    const logged = await rig.read(lane.session, (session) => session.getOutcome(run.runId));
    expect(logged?.error.message).toBe(place === "function" ? undefined : outcome.error.message);
    if (place === "tool") expect(await (await lane.submit("next")).wait()).toMatchObject({ status: "completed" });
  });

  test("a harness function that always throws fails the approved run with its message", async (context) => {
    const rig = await poolRig(context, postgres);
    let broken = false;
    const working = application(rig.dir);
    await rig.worker({
      harness: (session) => (broken ? Promise.reject(new Error("No such tenant.")) : working(session)),
    });
    const lane = rig.pool.lane("s");
    const { pending } = await (await lane.submit("do ask")).wait();
    broken = true;
    const { status, error } = await (await lane.approve(pending[0].callId)).wait();
    expect([status, error.message]).toEqual(["failed", "The workers gave up after 5 tries. No such tenant."]);
    expect(await lane.current()).toBeUndefined();
    expect(rig.effects()).toEqual([]);
  });

  test("under kills, stops and a database crash, each prompt has one outcome and no payment is made twice", async () => {
    const report = await chaos({ workers: 2, sessions: 18, seed: 1, blows: ["kill", "freeze", "restart", "kill"] });
    expect(report).toMatchObject({ prompts: 36, outcomes: 36, violations: [] });
  });
}
