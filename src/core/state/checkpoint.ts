import { type Item, messageOf } from "../ports/index.js";
import type { Entry } from "../session/entries.js";
import type { UncertainCall } from "../session/facts.js";
import {
  checkpointKey,
  ENTRY_PREFIX,
  LANE_PREFIX,
  laneOf,
  laneStream,
  outcomeKey,
  treeStream,
} from "../session/keys.js";
import type { Log } from "../session/log.js";
import type { Outcome, RecordData } from "../session/records.js";
import { reduceEntry, reduceRecord } from "./reduce.js";
import { idleAt, type LaneState, type Operation } from "./state.js";
import { startedCall } from "./status.js";

// A checkpoint is the reduction so far, written down so that recovery need not start from the beginning. One is
// written when a lane is created and when an operation starts, suspends, resumes or ends, so the newest also says
// whether one is open, and whether it was at work.

/** The lane that every session has. */
export const MAIN = "main";

export function writeCheckpoint(log: Log, lane: string, state: LaneState): void {
  log.writer.append(laneStream(lane), { type: "checkpoint", timestamp: Date.now(), state }, checkpointKey(lane));
}

/** Every lane's name, with its open operation as of its last checkpoint. It loads no lane. */
export async function listLanes(log: Log): Promise<Map<string, Operation | null>> {
  const lanes = new Map<string, Operation | null>([[MAIN, null]]);
  for (const item of await log.latest(LANE_PREFIX)) {
    lanes.set(laneOf(item.stream), log.decode<{ state?: LaneState }>(item).state?.operation ?? null);
  }
  return lanes;
}

/** The calls of a lane that have started, have no result, and must not start again. */
export function unansweredStarts(lane: string, { operation }: LaneState): UncertainCall[] {
  const starts = operation?.calls.flatMap((call) => (call.started?.replay === "never" && startedCall(call)) || []);
  return starts?.map((call) => ({ ...call, lane })) ?? [];
}

/** A lane's state: its last checkpoint, and the fold of what came after. Undefined if there is no such lane. */
export async function recoverLane(log: Log, lane: string): Promise<LaneState | undefined> {
  const checkpoint = await log.get<{ seq: number; state: LaneState }>(checkpointKey(lane));
  if (!checkpoint && lane !== MAIN) return undefined;
  const state = checkpoint?.state ?? idleAt(null);
  // Beside a live writer, both streams must be read up to the same batch.
  const [last] = await log.read({ reverse: true, limit: 1 });
  const range = { after: checkpoint?.seq, before: (last?.seq ?? 0) + 1 };
  const items: Item[] = [];
  for (const stream of [laneStream(lane), treeStream(lane)]) {
    for await (const page of log.pages({ stream, ...range })) items.push(...page);
  }
  for (const item of items.sort((a, b) => a.seq - b.seq)) {
    const body = log.decode<Entry | RecordData>(item);
    try {
      if (item.key?.startsWith(ENTRY_PREFIX)) reduceEntry(state, body as Entry);
      // Only a reader beside a live writer meets a later checkpoint, and it has nothing to learn from it.
      else if (!item.key?.startsWith(LANE_PREFIX)) reduceRecord(state, body as RecordData);
    } catch (problem) {
      throw log.corrupt(`at item ${item.seq}, on lane ${JSON.stringify(lane)}, ${messageOf(problem)}`);
    }
  }
  return state;
}

/** How an operation finished, and for a run the digest of its input. */
export function readOutcome(log: Log, lane: string, runId: string) {
  return log.get<{ outcome: Outcome; digest?: string }>(outcomeKey(lane, runId));
}
