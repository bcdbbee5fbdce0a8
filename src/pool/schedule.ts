import type { LaneBrief, PoolPlan, SummaryKeeper } from "../core/session/summary.js";
import type { Control, Request, Start } from "./request.js";

// When a lane needs a worker, from its state and its queue. Times are Unix milliseconds, in which
// 0 is "now" and Infinity is "not until someone writes to the session".

/** A request in the queue. */
export interface Waiting {
  slot: number;
  /** Its place in the log, which is the order of the queue. */
  seq: number;
  request: Request<Start | Control>;
  digest: string;
  /** Its row in the mailbox. */
  mailboxId?: string;
}

/** What is known of the tries to move a lane on. */
export interface Tries {
  lane: string;
  /** How many came to nothing. The one under way is counted in advance, since it may kill its worker. */
  count: number;
  /** Of the one under way. */
  id?: string;
  /** Of those before it whose workers were not heard from again. One that was only frozen may yet take its own back. */
  earlier?: string[];
  /** What went wrong last time, if the worker lived to tell. */
  problem?: string;
  /** The lane waits `until` then, unless a request newer than `upTo` comes. It has been held up `since`. */
  delay?: { since: number; until: number; upTo: number };
  /** Its tries were spent on a background result, which is kept until the next request comes. */
  isParked?: boolean;
}

export interface LaneQueue {
  /** Each oldest first. */
  starts: Set<Waiting>;
  controls: Set<Waiting>;
  tries?: Tries & { slot: number };
  /** The start with the earliest time, remembered so that a long schedule is not searched at each step. */
  earliest?: Waiting;
}

export const startsAt = ({ request }: { request: Request }) => (request.kind === "prompt" && request.at) || 0;

/** The oldest request for an operation that may start by `now` or, without one, the first that will. */
export function nextStart(queue: LaneQueue | undefined, now: number): Waiting | undefined {
  if (!queue) return undefined;
  if (queue.earliest && startsAt(queue.earliest) > now) return queue.earliest;
  let first: Waiting | undefined;
  for (const waiting of queue.starts) {
    if (startsAt(waiting) <= now) return waiting;
    if (!first || startsAt(waiting) < startsAt(first)) first = waiting;
  }
  queue.earliest = first;
  return first;
}

/** Whether a lane can take a new operation, if need be by ending one that yields. */
export const isFree = (brief: LaneBrief | undefined) => !brief?.operation || brief.operation.yields;

export function laneDueAt(summary: SummaryKeeper, lane: string, queue: LaneQueue | undefined, now: number): number {
  const { until = 0, upTo = 0 } = queue?.tries?.delay ?? {};
  const controls = [...(queue?.controls ?? [])];
  if (controls.some(({ seq }) => seq > upTo)) return 0;
  const start = isFree(summary.lanes.get(lane)) ? nextStart(queue, now) : undefined;
  const own = queue?.tries?.isParked ? Infinity : summary.dueAtOf(lane);
  return Math.max(until, controls.length > 0 ? 0 : Math.min(own, start ? startsAt(start) : Infinity));
}

/** What a session's summary says of its queue. */
export function planOf(summary: SummaryKeeper, queues: ReadonlyMap<string, LaneQueue>, now: number): PoolPlan {
  let first = Infinity;
  for (const lane of new Set([...summary.lanes.keys(), ...queues.keys()])) {
    first = Math.min(first, laneDueAt(summary, lane, queues.get(lane), now));
  }
  return { dueAt: first === Infinity ? undefined : first, hasQueue: queues.size > 0 };
}
