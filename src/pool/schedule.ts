import type { LaneBrief, PoolPlan, SummaryKeeper } from "../core/session/summary.js";
import { type Control, isStart, type Request, type Start } from "./request.js";

// When a lane needs a worker, as pure functions of its state and its queue. Times are Unix milliseconds, in which
// 0 is "now" and Infinity is "not until someone writes to the session".

/** A request in the queue. */
export interface Waiting {
  slot: number;
  /** Its place in the log, which is the order of the queue. */
  seq: number;
  request: Request<Start | Control>;
  digest: string;
  /** The letter that holds its text. */
  letter?: string;
}

/** What is known of the tries to move a lane on. */
export interface Tries {
  lane: string;
  /** How many came to nothing. The one under way is counted in advance, since it may kill its worker. */
  count: number;
  /** Of the one under way. */
  id?: string;
  /** What went wrong last time, if the worker lived to tell. */
  problem?: string;
  /** The lane rests `until` then, unless a request newer than `upTo` comes. It has been held up `since`. */
  delay?: { since: number; until: number; upTo: number };
  /** Its tries were spent on a background result, which is kept until the next request comes. */
  isParked?: boolean;
}

export interface LaneQueue {
  /** Oldest first. */
  requests: Set<Waiting>;
  tries?: Tries & { slot: number };
}

/** When a request can be delivered. One for a new operation waits for the open one to end. */
export function requestDueAt({ request }: Waiting, brief: LaneBrief | undefined): number {
  if (!isStart(request)) return 0;
  if (brief?.operation) return Infinity;
  return (request.kind === "prompt" && request.at) || 0;
}

export function laneDueAt(summary: SummaryKeeper, lane: string, queue: LaneQueue | undefined): number {
  const brief = summary.lanes.get(lane);
  const { until = 0, upTo = 0 } = queue?.tries?.delay ?? {};
  let first = queue?.tries?.isParked ? Infinity : Math.max(summary.dueAtOf(lane), until);
  for (const waiting of queue?.requests ?? []) {
    if (first === 0) break;
    const isNews = waiting.seq > upTo && !isStart(waiting.request);
    first = Math.min(first, Math.max(requestDueAt(waiting, brief), isNews ? 0 : until));
  }
  return first;
}

/** What a session's summary says of its queue. */
export function planOf(summary: SummaryKeeper, queues: ReadonlyMap<string, LaneQueue>): PoolPlan {
  let first = Infinity;
  for (const lane of new Set([...summary.lanes.keys(), ...queues.keys()])) {
    first = Math.min(first, laneDueAt(summary, lane, queues.get(lane)));
  }
  return { dueAt: first === Infinity ? undefined : first, hasQueue: queues.size > 0 };
}
