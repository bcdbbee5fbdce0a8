import type { Action, Injection } from "../effects/gate.js";
import { check } from "../ports/check.js";
import type { Outcome } from "../session/records.js";
import { nextTick } from "../session/writer.js";
import { clone } from "../values/json.js";
import { resume } from "./resume.js";
import type { LaneSlot } from "./slot.js";

async function nextParked(lane: LaneSlot) {
  check(lane.shared.options.manual, 'This needs a harness that was created with drive: "manual".');
  await lane.caughtUp();
  while (lane.drive && lane.gate.parked.length === 0) await lane.gate.changed();
  return lane.gate.parked[0];
}

export async function peekAction(lane: LaneSlot): Promise<Action | undefined> {
  const parked = await nextParked(lane);
  return parked && clone(parked.action);
}

/** Resolves when the effect is over and the lane has gone as far as it can, so that a test may crash it there. */
export async function executeAction(lane: LaneSlot, injection?: Injection): Promise<void> {
  const parked = await nextParked(lane);
  if (!parked) throw lane.refusal("lane_idle", "has no action to execute.");
  if (parked !== lane.gate.parked[0]) return executeAction(lane, injection);
  const effect = parked.release(injection?.result === undefined ? undefined : injection).catch(() => {});
  // A call lasts for as long as its subagent or its steps, which park here too, as does the write of a step's intent.
  const isCall = parked.action.type === "tool_call" && !parked.action.step;
  const isWithin = (action: Action) =>
    action.lane.length > parked.action.lane.length || (isCall && ("step" in action || action.type === "storage_write"));
  const childParks = async () => {
    while (lane.drive && !lane.gate.parked.some(({ action }) => isWithin(action))) {
      await lane.gate.changed();
    }
  };
  // Or its subagent may wait for the `once` key of a call that is parked.
  const { onWait } = lane.shared.claims;
  let hear = () => {};
  const childWaits = new Promise<void>((resolve) => {
    hear = resolve;
  });
  if (isCall) onWait.add(hear);
  await Promise.race([effect, childParks(), childWaits]);
  onWait.delete(hear);
  await nextParked(lane);
  await new Promise<void>((resolve) => nextTick(resolve));
  if (!lane.shared.options.pauseAll && !lane.shared.lifetime.ended) await lane.shared.log.writer.commit();
}

export async function runToCompletion(lane: LaneSlot): Promise<Outcome> {
  await nextParked(lane);
  const suspended = !lane.drive && (await lane.inTurn(({ state }) => state.operation !== null));
  if (suspended || !lane.lastOutcome) await resume(lane, {});
  while (await nextParked(lane)) lane.gate.parked[0]?.release(undefined).catch(() => {});
  return lane.lastOutcome as Promise<Outcome>;
}
