import { check } from "../core/ports/check.js";
import type { Item } from "../core/ports/index.js";
import type { Entry } from "../core/session/entries.js";
import { ENTRY_PREFIX, FACT_PREFIX, LANE_PREFIX, laneOf, SESSION_STREAM } from "../core/session/keys.js";
import type { Log } from "../core/session/log.js";
import type { LaneRecord } from "../core/session/records.js";
import { detailsOf } from "../core/session/summary.js";
import { internalsOf, type Session } from "../core/session.js";
import { MAIN } from "../core/state/checkpoint.js";
import { statusOf } from "../core/state/status.js";
import { servedItem, servedOutcome, servedStatus } from "../http/without-context.js";
import type { Mailbox } from "../pool/backend.js";
import { queuedPrompts } from "../pool/queued-prompts.js";
import { laneState } from "../pool/reading.js";
import { type Decision, DecisionReader } from "./decisions.js";
import type { LogFact, LogItem, LogPage } from "./log-page.js";

/** A page ends with the item that takes it past this many characters. */
const PAGE_CHARACTERS = 2 ** 21;
const ITEMS_AT_ONCE = 250;
const SHOWN_FACTS = ["name", "label", "uncertain", "step"];

/** The page of a session's log that follows `after`. It has no `context`, and nothing that only a provider can read. */
export async function readLog(session: Session, after = 0, mailbox?: Mailbox): Promise<LogPage> {
  check(Number.isSafeInteger(after) && after >= 0, "after must be 0, or the number that the last page gave.");
  const { log } = internalsOf(session);
  // A prompt passes from the queue to the log, so whoever reads in that order cannot miss it.
  const queued = await queuedPrompts(session, mailbox);
  const [last] = await log.read({ reverse: true, limit: 1 });
  const end = last?.seq ?? 0;
  const items: LogItem[] = [];
  const touched = new Set(after === 0 ? [MAIN] : []);
  for (let size = 0; after < end && size < PAGE_CHARACTERS; ) {
    const stored = await log.read({ after, before: end + 1, limit: ITEMS_AT_ONCE });
    if (stored.length === 0) after = end;
    for (const item of stored) {
      if (size >= PAGE_CHARACTERS) break;
      after = item.seq;
      if (item.stream !== SESSION_STREAM) touched.add(laneOf(item.stream));
      const shown = shownOf(log, item);
      if (!shown) continue;
      items.push(shown);
      size += item.body.length;
    }
  }
  const lanes = [];
  for (const lane of touched) {
    // An import may name a lane in its entries alone.
    const state = await laneState(session, lane);
    if (state) lanes.push(servedStatus(statusOf(lane, state)));
  }
  const { isPooled = false } = detailsOf(log.summary.current);
  return {
    createdAt: await firstTime(log),
    isPooled,
    items,
    lanes,
    after,
    end,
    queued: after >= end ? queued : undefined,
  };
}

/** The decisions in the last few hundred items of a session's log. */
export async function latestDecisions(session: Session): Promise<Decision[]> {
  const { log } = internalsOf(session);
  const reader = new DecisionReader();
  return (await log.read({ reverse: true, limit: ITEMS_AT_ONCE })).reverse().flatMap((item) => {
    const shown = shownOf(log, item);
    return (shown && reader.read(shown)) ?? [];
  });
}

/** A log may begin with a pool's queue, whose items have no time. */
async function firstTime(log: Log, after = 0): Promise<number> {
  const [item] = await log.read({ after, limit: 1 });
  return item ? (log.decode<{ timestamp?: number }>(item).timestamp ?? firstTime(log, item.seq)) : 0;
}

function shownOf(log: Log, item: Item): LogItem | undefined {
  if (item.key?.startsWith(FACT_PREFIX)) {
    const fact = log.decode<LogFact>(item);
    return SHOWN_FACTS.includes(fact.kind) ? fact : undefined;
  }
  if (item.stream === SESSION_STREAM || item.key?.startsWith(LANE_PREFIX)) return undefined;
  const lane = laneOf(item.stream);
  if (!item.key?.startsWith(ENTRY_PREFIX)) return shownRecord({ ...log.decode<LaneRecord>(item), lane });
  const entry = log.decode<Entry>(item);
  for (const block of entry.type === "message" ? entry.message.content : []) {
    if ("providerData" in block) block.providerData = undefined;
  }
  return { ...entry, lane };
}

function shownRecord(record: LaneRecord): LaneRecord | undefined {
  switch (record.type) {
    // A digest covers the context, so a guess at that could be checked against it.
    case "operation_started": {
      const { intent } = record;
      if (intent.kind === "run") return { ...record, intent: { ...intent, context: undefined, digest: "" } };
      return intent.kind === "call" ? { ...record, intent: { ...intent, context: undefined } } : record;
    }
    case "operation_finished":
      return { ...record, digest: undefined, outcome: { ...servedOutcome(record.outcome), text: "" } };
    case "message_queued":
      return { ...record, item: servedItem(record.item) };
    case "step_deferred":
      return { ...record, handle: null };
    case "write_deferred":
      return undefined;
    default:
      return record;
  }
}
