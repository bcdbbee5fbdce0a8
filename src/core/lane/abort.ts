import { acknowledge } from "../effects/sync.js";
import type { BackgroundCall, ErrorInfo, Outcome } from "../session/records.js";
import type { Journal } from "../state/journal.js";
import { backgroundOf, parentLaneOf } from "../state/status.js";
import { liftSuspension } from "./requests.js";
import type { Drive, LaneSlot } from "./slot.js";

interface Abort {
  error?: ErrorInfo;
  runId?: string;
  /** A subagent's parent must then be told. One that aborts its own child knows, and may be holding its lane's turn. */
  isByCaller?: boolean;
}

/**
 * Ends the open operation, or the prompt that `before_run` is looking at. With `runId`, only if it is that one.
 * Failing that, it ends the background calls of that run or, with no `runId`, all the lane's.
 */
export async function abort(slot: LaneSlot, { error, runId, isByCaller }: Abort = {}): Promise<Outcome | undefined> {
  const isMeant = (found: { runId: string } | null | undefined) => found && (runId ?? found.runId) === found.runId;
  let waitingParent: string | undefined;
  const target = await slot.inTurn((journal) => {
    const { screening } = slot;
    const { operation } = journal.state;
    if (isByCaller && operation?.suspension) waitingParent = parentLaneOf(operation);
    if (screening && isMeant(screening)) {
      screening.abort ??= { error };
      screening.effects.interrupt("abort");
      return screening;
    }
    return isMeant(operation) ? requestAbort(slot, journal, error) : (backgroundOf(journal.state, runId) ?? []);
  });
  if (Array.isArray(target)) return (await abortBackground(slot, target, error))[0];
  if ("accepted" in target) return (await target.accepted).done;
  if (waitingParent !== undefined) await stopWaiting(await slot.shared.lanes.get(waitingParent).root());
  // Tools are signalled only once the abort cannot be lost.
  await acknowledge(slot.shared.writer);
  target.scope.effects.interrupt("abort");
  return target.done;
}

/** What a run waited for in a subagent can no longer come, so it goes on. */
function stopWaiting(top: LaneSlot): Promise<void> {
  return top.inTurn((journal) => {
    if (top.live) top.live.scope.hasNewAnswer = true;
    liftSuspension(journal);
  });
}

/** Stores the abort of the open operation, and gives the drive that carries it out. */
export function requestAbort(slot: LaneSlot, journal: Journal, error: ErrorInfo | undefined): Drive {
  if (!journal.op.aborting) {
    journal.record({ type: "abort_requested", error, cutOff: (!slot.live && !journal.op.suspension) || undefined });
    journal.checkpoint();
  }
  return slot.live ?? slot.start(journal, true);
}

export async function abortBackground(owner: LaneSlot, calls: readonly BackgroundCall[] = [], error?: ErrorInfo) {
  const outcomes = await Promise.all(calls.map(({ lane }) => abort(owner.shared.lanes.get(lane), { error })));
  return outcomes.filter((outcome) => outcome !== undefined);
}
