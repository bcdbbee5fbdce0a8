import type { UserMessage } from "../ports/index.js";
import type { QueueItem } from "../session/records.js";
import type { Journal } from "./journal.js";
import { mayTake } from "./state.js";

// What reaches a lane while it is at work is stored at once, and joins the conversation between turns. Queues hold
// what a user says, and deferred writes hold other entries.

export function announceQueue(journal: Journal): void {
  journal.emit({ type: "queue_update", queue: journal.state.queue.map(({ id, queue }) => ({ id, queue })) });
}

export function addMessages(journal: Journal, messages: readonly UserMessage[]): void {
  for (const message of messages) journal.addEntry({ type: "message", message });
}

/** The queued input that the open operation may take. */
function available({ state, op }: Journal): QueueItem[] {
  return state.queue.filter((item) => mayTake(op, item));
}

/** Moves a queue's input into the conversation. Follow-ups go one at a time, so that each gets its own answer. */
export function consume(journal: Journal, queue: QueueItem["queue"]): void {
  if (journal.state.queue.length === 0) return;
  const waiting = available(journal).filter((item) => item.queue === queue);
  for (const item of queue === "followUp" ? waiting.slice(0, 1) : waiting) {
    journal.addRecord({ type: "message_dequeued", itemId: item.id, consumed: true });
    addMessages(journal, item.messages);
  }
  if (waiting.length > 0) announceQueue(journal);
}

/** Whether there is input that the open run must answer before it may end. */
export function hasUnanswered(journal: Journal): boolean {
  return available(journal).some((item) => item.queue !== "nextRun");
}

export function applyWrites(journal: Journal): void {
  for (const { entry, entryId } of journal.state.operation?.writes ?? []) journal.addEntry(entry, entryId);
}
