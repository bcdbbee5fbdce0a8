import { digest } from "../json.js";
import { AgentHarnessError, type UserMessage } from "../ports/index.js";
import type { EntryData } from "../session/entries.js";
import { queuedKey } from "../session/keys.js";
import type { Log } from "../session/log.js";
import type { QueueItem } from "../session/records.js";
import type { Journal } from "./journal.js";

// Two ways into a lane that is at work. Queues carry what a user says, and deferred writes carry entries. Each is
// stored whole when it is accepted, and reaches the tree between turns.

export function announceQueue(journal: Journal): void {
  journal.emit({ type: "queue_update", queue: journal.state.queue.map(({ id, queue }) => ({ id, queue })) });
}

/** Queues an item, unless `idempotent` and its id has been seen. `isStarting` says that a run is about to open. */
export async function enqueue(
  log: Log,
  journal: Journal,
  item: QueueItem,
  idempotent: boolean,
  isStarting: boolean,
): Promise<void> {
  const lane = `Lane ${JSON.stringify(journal.lane)}`;
  const key = idempotent ? queuedKey(journal.lane, item.id) : undefined;
  const stored = key && (await log.get<{ item: QueueItem }>(key))?.item;
  const seen = stored || (idempotent && journal.state.queue.find(({ id }) => id === item.id));
  if (seen && digest(seen) === digest(item)) return;
  if (seen) throw new AgentHarnessError("id_conflict", `${lane} has queued other input as ${JSON.stringify(item.id)}.`);

  const op = journal.state.operation;
  if (item.queue !== "nextRun" && !isStarting && (op?.intent.kind !== "run" || op.aborting)) {
    throw new AgentHarnessError("lane_idle", `${lane} has no run to take a ${item.queue}. Use prompt or nextRun.`);
  }
  journal.addRecord({ type: "message_queued", item }, key);
  announceQueue(journal);
}

export function cancelQueued(journal: Journal, id: string): boolean {
  if (!journal.state.queue.some((item) => item.id === id)) return false;
  journal.addRecord({ type: "message_dequeued", itemId: id, consumed: false });
  announceQueue(journal);
  return true;
}

export function addMessages(journal: Journal, messages: readonly UserMessage[]): void {
  for (const message of messages) journal.addEntry({ type: "message", message });
}

/** Moves a queue's input into the conversation. Follow-ups go one at a time, so that each gets its own answer. */
export function consume(journal: Journal, queue: QueueItem["queue"]): void {
  const waiting = journal.state.queue.filter((item) => item.queue === queue);
  for (const item of queue === "followUp" ? waiting.slice(0, 1) : waiting) {
    journal.addRecord({ type: "message_dequeued", itemId: item.id, consumed: true });
    addMessages(journal, item.messages);
  }
  if (waiting.length > 0) announceQueue(journal);
}

/** The input that the open run must answer before it may end. */
export function unanswered(journal: Journal): QueueItem[] {
  return journal.state.queue.filter((item) => item.queue !== "nextRun");
}

/** Appends an entry now if the lane is idle, and otherwise when its step is over. Returns the entry's id. */
export function write(log: Log, journal: Journal, entry: EntryData): string {
  const entryId = log.newId();
  if (journal.state.operation) journal.record({ type: "write_deferred", entryId, entry });
  else journal.addEntry(entry, entryId);
  return entryId;
}

export function applyWrites(journal: Journal): void {
  for (const { entry, entryId } of journal.state.operation?.writes ?? []) journal.addEntry(entry, entryId);
}
