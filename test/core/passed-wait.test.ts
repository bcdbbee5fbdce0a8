import { expect, test } from "vitest";
import { recordPassedWait } from "../../src/core/loop/tools/waits.js";
import { internalsOf } from "../../src/core/session.js";
import { call, never, rig, spyTool } from "../support/rig.js";

test("a lane whose wait has passed is listed as running, wherever the periodic checkpoint falls", async () => {
  const r = rig([call("slow")], { tools: [spyTool("slow", { execute: never })] });
  const { session } = await r.open();
  await r.promptUntil("tool_start");
  const { log, journals } = internalsOf(session);
  const [journal] = journals();
  let fellBetween = 0;
  log.summary.onLane = (_, { operation }) => (fellBetween += Number(operation.wait !== undefined));

  for (let before = 250; before < 260; before++) {
    journal.checkpoint();
    for (let n = 0; n < before; n++) journal.record({ type: "budget_changed", budget: {} });
    recordPassedWait(journal, { reason: "timer", wakeAt: 1 });
    await log.writer.commit();
    const { sessions } = (await r.storage.catalogue({ limit: 1 })).value;
    expect(sessions[0].summary.state, `after ${before} items`).toBe("running");
  }
  expect(fellBetween, "checkpoints between the suspension and its end").toBe(1);
});
