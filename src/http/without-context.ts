import type { Outcome, QueueItem } from "../core/session/records.js";
import type { LaneStatus } from "../core/state/status.js";
import type { PoolEvent } from "../pool/watch.js";

// A run's `context` is the server's secret. These are the places in outcomes and events that hold one. They are named one by one, since a
// tool's arguments may have a field of that name too.

export function servedItem({ context: _, ...item }: QueueItem): QueueItem {
  return item;
}

export function servedOutcome(outcome: Outcome): Outcome {
  return outcome.unconsumed ? { ...outcome, unconsumed: outcome.unconsumed.map(servedItem) } : outcome;
}

export function servedStatus<Status extends LaneStatus>(status: Status): Status {
  return { ...status, queue: status.queue.map(servedItem) };
}

export function servedEvent(event: PoolEvent): PoolEvent {
  if (event.type !== "snapshot")
    return "outcome" in event ? { ...event, outcome: servedOutcome(event.outcome) } : event;
  return { ...event, snapshot: { ...event.snapshot, lanes: event.snapshot.lanes.map(servedStatus) } };
}
