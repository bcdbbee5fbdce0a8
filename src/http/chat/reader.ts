import type { Item } from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";
import { ENTRY_PREFIX, LANE_PREFIX, laneOf, laneStream, treeStream } from "../../core/session/keys.js";
import type { Log } from "../../core/session/log.js";
import type { LaneRecord } from "../../core/session/records.js";
import { walkBack } from "../../core/session/tree.js";
import { internalsOf, type Session } from "../../core/session.js";
import { MAIN } from "../../core/state/checkpoint.js";
import { laneState } from "../../pool/reading.js";
import { Transcript } from "./transcript.js";

const RECORDS = laneStream(MAIN);
const ENTRIES = treeStream(MAIN);

/** Reads a session's log into a transcript, and later only what has been added. */
export class ChatReader {
  readonly transcript = new Transcript();
  /** The newest entry of the branch that has been read. */
  leafId: string | null = null;
  /** The last item that has been read. Undefined before the first read. */
  #seq: number | undefined;
  /** The branch as it was when the log ended at `#branchSeq`. A later entry is on it if it follows the leaf. */
  readonly #branch = new Map<number, Entry>();
  #branchSeq = 0;
  /** False while the log is in a run that the lane has since been moved away from. */
  #isOnBranch = true;

  /** With `prompts`, it starts at that many prompts from the end. */
  constructor(readonly prompts = Infinity) {}

  async read(session: Session): Promise<this> {
    const { log } = internalsOf(session);
    this.#seq ??= await this.#begin(session, log);
    for await (const page of log.pages({ after: this.#seq })) {
      for (const item of page) {
        if (item.key?.startsWith(ENTRY_PREFIX)) this.#addEntry(log, item);
        else this.#addRecord(log, item);
      }
      this.#seq = page.at(-1)?.seq;
    }
    return this;
  }

  async #begin(session: Session, log: Log): Promise<number> {
    const after = await startOfLast(log, this.prompts);
    this.#branchSeq = await lastSeq(log);
    const leafId = (await laneState(session, MAIN))?.leafId ?? null;
    await walkBack(log, leafId, (entry) => {
      if (entry.seq > after) this.#branch.set(entry.seq, entry);
      else this.leafId = entry.id;
      return entry.seq > after;
    });
    return after;
  }

  #addRecord(log: Log, item: Item): void {
    if (!item.stream.startsWith(RECORDS) || item.key?.startsWith(LANE_PREFIX)) return;
    const lane = laneOf(item.stream);
    if (lane !== MAIN && !lane.startsWith(`${MAIN}/`)) return;
    const record = Object.assign(log.decode<LaneRecord>(item), { lane });
    // A run's start comes before the entry that shows whether it is on the branch, and a branch may leave a run halfway.
    const isBound = record.type === "operation_started" || record.type === "operation_finished";
    if (this.#isOnBranch || isBound) this.transcript.addRecord(record);
  }

  #addEntry(log: Log, item: Item): void {
    const known = this.#branch.get(item.seq);
    this.#branch.delete(item.seq);
    const entry = known ?? log.decode<Entry>(item);
    const isMain = item.stream === ENTRIES;
    const isOnBranch = known !== undefined || (isMain && item.seq > this.#branchSeq && entry.parentId === this.leafId);
    if (isMain) this.#isOnBranch = isOnBranch;
    if (isOnBranch) {
      this.leafId = entry.id;
      this.transcript.addEntry(entry);
    } else if (entry.type === "message" && entry.message.role === "toolResult")
      this.transcript.addResult(entry.message);
  }
}

export async function lastSeq(log: Log): Promise<number> {
  return (await log.read({ reverse: true, limit: 1 }))[0]?.seq ?? 0;
}

/** The place just before the run of the prompt that is `count` from the end. */
async function startOfLast(log: Log, count: number): Promise<number> {
  let before: number | undefined;
  for (let left = count, limit = 16; left < Infinity; limit = Math.min(4 * limit, 1000)) {
    const page = await log.read({ stream: RECORDS, before, reverse: true, limit });
    if (page.length === 0) break;
    for (const item of page) {
      before = item.seq;
      if (item.key !== undefined) continue;
      const record = log.decode<LaneRecord>(item);
      const isPrompt = record.type === "operation_started" && record.intent.kind === "run" && !record.intent.causedBy;
      if (isPrompt && --left === 0) return item.seq - 1;
    }
  }
  return 0;
}
