import { acknowledge } from "../effects/sync.js";
import type { ErrorInfo, Outcome } from "../session/records.js";
import type { LaneSlot } from "./slot.js";

/** Ends the open operation, or the prompt that `before_run` is looking at. */
export async function abort(slot: LaneSlot, error?: ErrorInfo): Promise<Outcome | undefined> {
  const target = await slot.inTurn((journal) => {
    const { screening } = slot;
    if (screening) {
      screening.abort ??= { error };
      screening.effects.interrupt("abort");
      return screening;
    }
    const op = journal.state.operation;
    if (op && !op.aborting) journal.record({ type: "abort_requested", error });
    return op ? (slot.live ?? slot.start(journal, true)) : undefined;
  });
  if (!target) return undefined;
  if ("accepted" in target) return (await target.accepted).done;
  // Tools are signalled only once the abort cannot be lost.
  await acknowledge(slot.shared.writer);
  target.scope.effects.interrupt("abort");
  return target.done;
}
