// What the first release stored. It had the same `place` for an item, no checksums, and a lock file for each session.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Item } from "../../../core/ports/index.js";
import type { Entry } from "../catalogue.js";
import { seedOf } from "../checksum.js";
import { putEntry } from "../database/catalogue.js";
import type { Database } from "../database/database.js";
import { isFileLocked } from "../file-lock.js";
import { LogIndex } from "../log-index.js";
import { fillPage, itemOf, type Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { locksOf } from "./owner.js";
import { following, place, SCHEMA, SEQ, type SessionKey } from "./schema.js";
import { SessionLog } from "./session-log.js";

type Row = [seq: number, stream: string, key: string | null, body: string];

/** Oldest first. */
export function oldEntries(database: Database): Entry[] {
  const rows = database.statement<[string, number]>("SELECT id, updated_at FROM sessions ORDER BY updated_at").all();
  return rows.map(([id, updatedAt]) => ({ id: JSON.parse(id), updatedAt }));
}

/** Reads a session, which the first release may still be writing. */
export function oldLog(database: Database, { id, session }: SessionKey): Pick<SessionLog, "read" | "latest"> {
  const index = new LogIndex();

  function current(): LogIndex {
    const sql = `SELECT stream, key FROM items WHERE ${following("@after")} ORDER BY place`;
    for (const [stream, key] of database.statement<[string, string | null]>(sql).all({ session, after: index.end })) {
      index.add(stream, key ?? undefined);
    }
    return index;
  }

  function item(seq: number): Item {
    const sql = `SELECT ${SEQ}, stream, key, body FROM items WHERE place = ${place("@seq")}`;
    const row = database.statement<Row>(sql).get({ session, seq });
    if (!row) throw refusals.corrupt(id, `item ${seq} is missing`);
    return itemOf(...row);
  }

  return {
    read: (range: Range) => fillPage(current().select(range), item),
    latest: (prefix) => current().latest(prefix).map(item),
  };
}

/**
 * Rewrites the whole store in the caller's transaction. The first release locks a session before it writes to claim it,
 * so one that comes too late to be seen here finds the tables changed, and every write of its fails.
 */
export function migrate(database: Database): void {
  const directory = locksOf(database);
  const locks = existsSync(directory) ? readdirSync(directory).filter((name) => /^\d+$/.test(name)) : [];
  if (locks.some((name) => isFileLocked(join(directory, name)))) throw refusals.oldWriter(database.path);

  clearFreePages(database);
  database.exec(`
    DROP TABLE streams;
    DROP TABLE keys;
    ALTER TABLE sessions RENAME TO old_sessions;
    ALTER TABLE items RENAME TO old_items;
    ${SCHEMA}`);
  const sessions = database.statement<[number, string, number]>("SELECT number, id, updated_at FROM old_sessions");
  for (const [session, json, updatedAt] of sessions.all()) {
    const id: string = JSON.parse(json);
    moveSession(database, { id, session, seed: seedOf(id) });
    putEntry(database, session, { id, updatedAt });
  }
  database.exec("DROP TABLE old_sessions; DROP TABLE old_items");
  for (const name of locks) rmSync(join(directory, name), { force: true });
}

function moveSession(database: Database, key: SessionKey): void {
  const { session } = key;
  const log = SessionLog.create(database, key.id, null, session);
  const rows = database.statement<Row>(
    `SELECT ${SEQ}, stream, key, body FROM old_items WHERE ${following(0)} ORDER BY place`,
  );
  const next = () => fillPage(rows.iterate({ session }), (row) => itemOf(...row));
  for (let items = next(); items.length > 0; items = next()) {
    // As it goes, so that the new rows take the old ones' space.
    database
      .statement(`DELETE FROM old_items WHERE place >= ${place(0)} AND place <= ${place("@end")}`)
      .run({ session, end: items.at(-1)?.seq });
    log.head = log.append(items, true);
  }
}

/** The first release left text in the pages that it freed. Using them and freeing them again clears it. */
function clearFreePages(database: Database): void {
  database.exec("CREATE TABLE filler (zeros BLOB)");
  const fill = database.statement("INSERT INTO filler VALUES (zeroblob(?))");
  const free = () => database.value("PRAGMA freelist_count") as number;
  while (free() > 0) fill.run(Math.min(free(), 1000) * (database.value("PRAGMA page_size") as number));
  database.exec("DROP TABLE filler");
}
