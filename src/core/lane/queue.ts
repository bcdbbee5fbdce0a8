import { promiseOf } from "../effects/effects.js";
import type { Json, UserMessage } from "../ports/index.js";
import type { EntryData } from "../session/entries.js";
import { queuedKey } from "../session/keys.js";
import type { QueueItem } from "../session/records.js";
import { announceQueue } from "../state/queues.js";
import { contextOf, fitsContext } from "../state/state.js";
import { digest } from "../values/json.js";
import { assertFits } from "./ready.js";
import type { LaneSlot } from "./slot.js";

/** Queues input. With an `id` of the caller's, an item that the lane has seen is not queued again. */
export async function enqueue(
  slot: LaneSlot,
  queue: QueueItem["queue"],
  messages: UserMessage[],
  id?: string,
  context?: Json,
) {
  const { log, models } = slot.shared;
  const item: QueueItem = { id: id ?? log.newId(), queue, messages, context };
  await slot.store(async (journal) => {
    // Input can be queued while the lane's model is missing.
    const model = await promiseOf(() => models.ofLane(journal, slot.profile), undefined).catch(() => undefined);
    await assertFits(models, model, messages);
    const key = id && queuedKey(slot.name, id);
    const stored = key && (await log.get<{ item: QueueItem }>(key))?.item;
    const seen = stored || (id && journal.state.queue.find((other) => other.id === id));
    if (seen && digest(seen) === digest(item)) return;
    if (seen) throw slot.refusal("id_conflict", `has queued other input as ${JSON.stringify(id)}.`);

    const op = journal.state.operation;
    const hasRun = slot.screening ? !slot.screening.abort : op?.intent.kind === "run" && !op.aborting;
    if (queue !== "nextRun" && !hasRun)
      throw slot.refusal("lane_idle", `has no run to take a ${queue}. Use prompt or nextRun.`);
    if (queue !== "nextRun" && !fitsContext(context, slot.screening ? slot.screening.context : contextOf(journal.op)))
      throw slot.refusal("lane_idle", `has no run with that context to take a ${queue}. Use prompt or nextRun.`);
    journal.addRecord({ type: "message_queued", item }, key);
    announceQueue(journal);
  });
  return { id: item.id };
}

export function cancelQueued(slot: LaneSlot, id: string): Promise<boolean> {
  return slot.store((journal) => {
    if (!journal.state.queue.some((item) => item.id === id)) return false;
    journal.addRecord({ type: "message_dequeued", itemId: id, consumed: false });
    // A background result may have been why the lane was due.
    if (!journal.state.operation && journal.state.budgets.length > 0) journal.checkpoint();
    announceQueue(journal);
    return true;
  });
}

/** Appends an entry now if the lane is idle, and otherwise when its step is over. Gives the entry's id. */
export function write(slot: LaneSlot, entry: EntryData): Promise<string> {
  return slot.store((journal) => {
    const entryId = journal.log.newId();
    if (journal.state.operation) journal.record({ type: "write_deferred", entryId, entry });
    else journal.addEntry(entry, entryId);
    return entryId;
  });
}
