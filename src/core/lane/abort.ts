import { acknowledge } from "../effects/sync.js";
import type { BackgroundCall, ErrorInfo, Outcome } from "../session/records.js";
import type { Journal } from "../state/journal.js";
import type { Operation } from "../state/state.js";
import { backgroundOf, parentLaneOf } from "../state/status.js";
import { stopWaiting } from "./requests.js";
import type { Drive, LaneSlot } from "./slot.js";

/**
 * Ends the open operation, or the prompt that `before_run` is looking at. With `runId`, only if it is that one.
 * Failing that, it ends the background calls of that run or, with no `runId`, all the lane's.
 */
export async function abort(slot: LaneSlot, error?: ErrorInfo, runId?: string): Promise<Outcome | undefined> {
  const isMeant = (found: { runId: string } | null | undefined) => found && (runId ?? found.runId) === found.runId;
  const target = await slot.inTurn(async (journal) => {
    const { screening } = slot;
    if (screening && isMeant(screening)) {
      screening.abort ??= { error };
      screening.effects.interrupt("abort");
      return screening;
    }
    if (!isMeant(journal.state.operation)) return backgroundOf(journal.state, runId) ?? [];
    return { parent: waitingParent(slot, journal.op), drive: await requestAbort(slot, journal, error) };
  });
  if (Array.isArray(target)) return (await abortBackground(slot, target, error))[0];
  if ("accepted" in target) return (await target.accepted).done;
  if (target.parent) await stopWaiting(await target.parent.top());
  // Tools are signalled only once the abort cannot be lost.
  await acknowledge(slot.shared.writer);
  target.drive.scope.effects.interrupt("abort");
  return target.drive.done;
}

/** The lane that waits for what a suspended subagent does. One that is being aborted waits for nothing. */
function waitingParent({ shared }: LaneSlot, op: Operation): LaneSlot | undefined {
  const name = op.suspension && parentLaneOf(op);
  const parent = name ? shared.lanes.get(name) : undefined;
  return parent?.live?.op.aborting ? undefined : parent;
}

/** Stores the abort of the open operation, and gives the drive that carries it out. */
export async function requestAbort(slot: LaneSlot, journal: Journal, error: ErrorInfo | undefined): Promise<Drive> {
  const { live } = slot;
  const root = live ? undefined : await slot.rootOf(journal);
  slot.shared.lifetime.assertRunning();
  if (!journal.op.aborting) {
    journal.record({ type: "abort_requested", error, cutOff: (!live && !journal.op.suspension) || undefined });
    journal.checkpoint();
  }
  return live ?? slot.start(journal, { isResumed: true, root });
}

export async function abortBackground(owner: LaneSlot, calls: readonly BackgroundCall[] = [], error?: ErrorInfo) {
  const outcomes = await Promise.all(calls.map(({ lane }) => abort(owner.shared.lanes.get(lane), error)));
  return outcomes.filter((outcome) => outcome !== undefined);
}
