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
import { type Log, PAGE } from "../session/log.js";
import type { Outcome, RecordData } from "../session/records.js";
import { briefOf } from "./brief.js";
import { reduceEntry, reduceRecord } from "./reduce.js";
import { idleAt, type LaneState, type Operation, STATE_VERSION } from "./state.js";
import { startedCall } from "./status.js";

// A checkpoint is the fold so far, written down so that recovery need not start from the beginning. One is written
// when a lane is created, and whenever an operation starts or ends or what the lane waits for changes. It is only a
// cache. Of one with another version, no more is trusted than its leaf and whether it has an open operation.

interface Checkpoint {
  version?: number;
  state: LaneState;
}

/** The lane that every session has. */
export const MAIN = "main";

export function writeCheckpoint(log: Log, lane: string, state: LaneState): void {
  log.writer.append(
    laneStream(lane),
    { type: "checkpoint", timestamp: Date.now(), version: STATE_VERSION, state },
    checkpointKey(lane),
  );
  log.summary.setLane(lane, briefOf(state));
}

/** Every lane's name, with its open operation as of its last checkpoint. It loads no lane. */
export async function listLanes(log: Log): Promise<Map<string, Operation | null>> {
  const lanes = new Map<string, Operation | null>([[MAIN, null]]);
  const states = new Map<string, LaneState>();
  for (const item of await log.latest(LANE_PREFIX)) {
    const lane = laneOf(item.stream);
    const { version, state } = log.decode<Partial<Checkpoint>>(item);
    const isStale = state?.operation && version !== STATE_VERSION;
    const current = isStale ? await recoverLane(log, lane) : version === STATE_VERSION ? state : undefined;
    lanes.set(lane, current?.operation ?? null);
    if (current) states.set(lane, current);
  }
  log.summary.loadLanes(() => Array.from(states, ([lane, state]) => [lane, briefOf(state)]));
  return lanes;
}

/** The calls of a lane that have started with one of these kinds of replay, and have no result. */
export function unansweredStarts(lane: string, { operation }: LaneState, replays = ["never"]): UncertainCall[] {
  const starts = operation?.calls.flatMap(
    (call) => (replays.includes(call.started?.replay ?? "") && startedCall(call)) || [],
  );
  return starts?.map((call) => ({ ...call, lane })) ?? [];
}

/** A lane's state: its last checkpoint, and the fold of what came after. Undefined if there is no such lane. */
export async function recoverLane(log: Log, lane: string): Promise<LaneState | undefined> {
  const checkpoint = await log.get<Checkpoint & { seq: number }>(checkpointKey(lane));
  if (!checkpoint && lane !== MAIN) return undefined;
  const start = checkpoint && checkpoint.version !== STATE_VERSION ? await originOf(log, lane) : checkpoint;
  const state = start?.state ?? idleAt(null);
  // Beside a live writer, both streams must be read up to the same batch.
  const [last] = await log.read({ reverse: true, limit: 1 });
  const end = (last?.seq ?? 0) + 1;
  for (let after = start?.seq ?? 0; after + 1 < end; ) {
    const items = await log.read({ stream: laneStream(lane), after, before: end, limit: PAGE });
    const before = (items.at(-1)?.seq ?? end - 1) + 1;
    for await (const page of log.pages({ stream: treeStream(lane), after, before })) items.push(...page);
    for (const item of items.sort((a, b) => a.seq - b.seq)) foldItem(log, lane, state, item);
    after = before - 1;
  }
  return state;
}

/** Where a lane began, if not at an empty conversation: one that is created or imported starts with a checkpoint. */
async function originOf(log: Log, lane: string): Promise<{ seq: number; state: LaneState } | undefined> {
  const [first] = await log.read({ stream: laneStream(lane), limit: 1 });
  if (first?.key !== checkpointKey(lane)) return undefined;
  return { seq: first.seq, state: idleAt(log.decode<Checkpoint>(first).state.leafId) };
}

function foldItem(log: Log, lane: string, state: LaneState, item: Item): void {
  if (item.key?.startsWith(LANE_PREFIX)) return;
  const body = log.decode<Entry | RecordData>(item);
  try {
    if (item.key?.startsWith(ENTRY_PREFIX)) reduceEntry(state, body as Entry);
    else reduceRecord(state, body as RecordData);
  } catch (problem) {
    throw log.corrupt(`at item ${item.seq}, on lane ${JSON.stringify(lane)}, ${messageOf(problem)}`);
  }
}

/** How an operation finished, and for a run the digest of its input. */
export function readOutcome(log: Log, lane: string, runId: string) {
  return log.get<{ outcome: Outcome; digest?: string }>(outcomeKey(lane, runId));
}
