import { acknowledge } from "../effects/sync.js";
import { check } from "../ports/check.js";
import { AgentHarnessError, SessionError, type Storage } from "../ports/index.js";
import type { Entry, EntryData } from "../session/entries.js";
import { type Fact, writeFact } from "../session/facts.js";
import { ENTRY_PREFIX, entryKey, FACT_PREFIX, laneOf, treeStream } from "../session/keys.js";
import { checkFormat, Log, PAGE } from "../session/log.js";
import { walkBack } from "../session/tree.js";
import { listLanes, MAIN, recoverLane, unansweredStarts, writeCheckpoint } from "../state/checkpoint.js";
import { idleAt, type LaneState } from "../state/state.js";
import { summarise } from "../state/summarise.js";
import { checkName } from "../values/input.js";
import { checkEntry, checkFact } from "./import-checks.js";

/** An export holds nothing that format 2 added, so the first release can import it. */
const EXPORT_FORMAT = 1;

/** One piece of an exported session. The header comes first, a parent before its children, and the lanes last. */
export type Exported =
  | { type: "session"; format: number; id: string }
  | { type: "entry"; lane: string; entry: EntryData & { id: string; parentId: string | null; timestamp: number } }
  | ({ type: "fact" } & Fact)
  | { type: "lane"; name: string; leafId: string | null };

/** Exports a session, or only the branch that ends at `leafId`. */
export async function* exportSession(log: Log, leafId?: string): AsyncGenerator<Exported> {
  yield { type: "session", format: EXPORT_FORMAT, id: log.id };
  // The lanes are read first, so that beside a live writer every leaf is among the entries that follow.
  const lanes: Exported[] = [];
  let main: string | null = leafId ?? null;
  for (const [name, operation] of await listLanes(log)) {
    if (leafId !== undefined && !operation) continue;
    const state = (await recoverLane(log, name)) as LaneState;
    if (leafId === undefined && name === MAIN) main = state.leafId;
    else if (leafId === undefined) lanes.push({ type: "lane", name, leafId: state.leafId });
    // The copy will never learn what became of a call that is running now.
    for (const value of unansweredStarts(name, state, ["never", "steps"]))
      yield { type: "fact", kind: "uncertain", name: value.callId, value };
  }
  const branch = leafId === undefined ? undefined : new Set<string>();
  if (branch) await walkBack(log, main, (entry) => Boolean(branch.add(entry.id)));

  for await (const page of log.pages()) {
    for (const item of page) {
      if (item.key?.startsWith(ENTRY_PREFIX)) {
        const { seq: _, ...entry } = log.decode<Entry>(item);
        if (branch?.has(entry.id) ?? true) yield { type: "entry", lane: branch ? MAIN : laneOf(item.stream), entry };
      } else if (item.key?.startsWith(FACT_PREFIX)) {
        const { kind, name, value } = log.decode<Fact>(item);
        if (kind !== "config" && (kind !== "label" || (branch?.has(name) ?? true)))
          yield { type: "fact", kind, name, value };
      }
    }
  }
  // `main` comes last of all, and so shows that an export is whole.
  yield* lanes;
  yield { type: "lane", name: MAIN, leafId: main };
}

/** Writes an exported session into a new log. Until that is complete, its header keeps anyone from opening it. */
export async function importSession(
  storage: Storage,
  id: string,
  source: AsyncIterable<Exported> | Iterable<Exported>,
) {
  const log = await Log.open(storage, id, false);
  if (!log.isNew) {
    await log.close();
    throw new SessionError("session_exists", `There is a session ${JSON.stringify(id)} already. Choose another id.`);
  }
  let count = 0;
  try {
    log.isIncomplete = true;
    const ids = new Set<string | null>([null]);
    let piece: Exported | undefined;
    for await (piece of source) {
      check((piece?.type === "session") === (++count === 1), "The header must come first, and only once.");
      importPiece(log, piece, ids);
      if (count % PAGE === 0) await log.writer.commit();
    }
    check(piece?.type === "lane" && piece.name === MAIN, "It ends before the main lane, so it was cut short.");
    await summarise(log);
    log.isIncomplete = false;
    log.writer.rewrite();
    await acknowledge(log.writer);
    return log;
  } catch (error) {
    await log.close().catch(() => {});
    await storage.delete(id);
    if (!(error instanceof AgentHarnessError) || count === 0) throw error;
    throw new AgentHarnessError(error.code, `Piece ${count} of the import is not valid. ${error.message}`);
  }
}

function importPiece(log: Log, piece: Exported, ids: Set<string | null>): void {
  if (piece.type === "session") {
    checkFormat(piece.format, "The import");
  } else if (piece.type === "entry") {
    const entry = checkEntry(piece.entry);
    checkName(piece.lane, "An entry's lane");
    check(ids.has(entry.parentId), `The parent of entry ${entry.id} does not come before it.`);
    check(!ids.has(entry.id), `Two entries have the id ${entry.id}.`);
    ids.add(entry.id);
    log.writer.append(treeStream(piece.lane), entry, entryKey(entry.id));
  } else if (piece.type === "fact") {
    if (piece.kind !== "config") writeFact(log, checkFact(piece));
  } else {
    check(piece.type === "lane", "Its type is unknown.");
    checkName(piece.name, "A lane's name");
    check(ids.has(piece.leafId), `The leaf of lane ${JSON.stringify(piece.name)} is not among the entries.`);
    writeCheckpoint(log, piece.name, idleAt(piece.leafId));
  }
}
