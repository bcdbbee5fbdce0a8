import { expect, test, vi } from "vitest";
import { eventually } from "../../support/cli.js";
import { latch } from "../../support/rig.js";
import { outcomeOf } from "../stores.js";

const without = (name) => (harness) => harness.setTools(harness.getTools().filter((tool) => tool.name !== name));

/** How runs go on from one pool to the next, and beside other writers. */
export function testRecovery(rigOf) {
  test("the next pool finishes what the last one left, and repeats no effect", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const [cutOff, behind] = await Promise.all([first.lane("s").submit("do hold pay"), first.lane("s").submit("next")]);
    await rig.started("hold");
    await first.close({ graceMs: 0 });

    const lane = (await rig.start()).lane("s");
    expect(await lane.run(cutOff.runId).wait()).toMatchObject({
      status: "completed",
      uncertain: [{ toolName: "hold" }],
    });
    expect((await lane.run(behind.runId).wait()).text).toBe("do hold pay | next");
    expect(rig.effects().map(({ name }) => name)).toEqual(["hold", "pay"]);
    expect(rig.problems).toEqual([]);
  });

  test("closing lets a running tool finish, and counts nothing against a run whose harness function hangs", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const { runId } = await first.lane("s").submit("do hold pay");
    await rig.started("hold");
    const closed = first.close();
    rig.release();
    await closed;
    for (let round = 0; round < 6; round++) {
      const harness = vi.fn(() => new Promise(() => {}));
      const pool = await rig.start({ harness });
      await eventually(() => expect(harness).toHaveBeenCalled());
      await pool.close();
    }
    const outcome = await (await rig.start()).lane("s").run(runId).wait();
    expect(outcome.status).toBe("completed");
    expect(outcome.uncertain).toBeUndefined();
  });

  test("it takes up only the sessions that were given to it, and then finishes their open runs first", async (context) => {
    const rig = await rigOf(context);
    await rig.bare("s", (harness) => harness.prompt("do pay"), { drive: "manual" });
    const pool = await rig.start();
    await outcomeOf(pool.lane("other").submit("Hi"));
    expect(rig.effects()).toEqual([]);
    expect((await outcomeOf(pool.lane("s").submit("next"))).text).toBe("do pay | next");
    expect(rig.effects()).toHaveLength(1);
  });

  test("it notices an approval that was given outside it, and runs the prompt behind", async (context) => {
    const rig = await rigOf(context);
    const lane = (await rig.start()).lane("s");
    const { pending } = await outcomeOf(lane.submit("do ask"));
    const behind = await lane.submit("next");
    await rig.bare("s", (harness) => harness.approve(pending[0].callId));
    expect((await behind.wait()).text).toBe("do ask | next");
  });

  test("a pool that lacks a run's tool reports that, and leaves the run to one that has it", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const { runId, pending } = await outcomeOf(first.lane("s").submit("do ask"));
    await first.close();
    const rollback = await rig.start({ harness: rig.app({ extensions: [without("ask")] }) });
    await rollback.lane("s").approve(pending[0].callId);
    await eventually(() =>
      expect(rig.problems).toEqual([{ session: "s", message: expect.stringContaining("tool ask") }]),
    );
    await rollback.close();
    expect(await (await rig.start()).lane("s").run(runId).wait()).toMatchObject({ status: "completed" });
    expect(rig.effects()).toHaveLength(1);
  });

  test("a pool that lacks a run's tool can deny the call, even after an approval that it could not act on", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const [{ callId }] = (await outcomeOf(first.lane("s").submit("do ask"))).pending;
    await first.close();
    const lane = (await rig.start({ harness: rig.app({ extensions: [without("ask")] }) })).lane("s");
    await lane.approve(callId);
    expect(await outcomeOf(eventually(() => lane.deny(callId)))).toMatchObject({ status: "completed" });
    expect(rig.effects()).toEqual([]);
  });

  test("a denial that comes while such an approval is tried again is not lost", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    const [{ callId }] = (await outcomeOf(first.lane("s").submit("do ask"))).pending;
    await first.close();
    const lacking = rig.app({ extensions: [without("ask")] });
    const again = latch();
    const answered = latch();
    const harness = async (...given) => {
      if (rig.problems.length > 0) {
        again.open();
        await answered.opened;
      }
      return lacking(...given);
    };
    const lane = (await rig.start({ harness })).lane("s");
    await lane.approve(callId);
    await again.opened;
    const denial = eventually(() => lane.deny(callId).finally(() => setTimeout(answered.open, 300)));
    expect(await outcomeOf(denial)).toMatchObject({ status: "completed" });
    expect(rig.effects()).toEqual([]);
  });

  test("a run can be aborted while the harness function throws", async (context) => {
    const rig = await rigOf(context);
    const first = await rig.start();
    await outcomeOf(first.lane("s").submit("do ask"));
    await first.close();
    const broken = await rig.start({ harness: () => Promise.reject(new Error("No such tenant.")) });
    expect(await outcomeOf(broken.lane("s").abort())).toMatchObject({ status: "aborted" });
  });
}
