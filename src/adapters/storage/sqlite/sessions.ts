import { SessionError, type SessionSummary } from "../../../core/ports/index.js";
import type { Entry } from "../catalogue.js";
import { seedOf } from "../checksum.js";
import { getEntry, putEntry, removeEntry } from "../database/catalogue.js";
import type { Database } from "../database/database.js";
import type { Log } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { oldLog } from "./format-1.js";
import { Owner } from "./owner.js";
import { FORMAT, following, type SessionKey } from "./schema.js";
import { SessionLog } from "./session-log.js";

/** An append that leaves the summary as it is changes the session's entry no more often than this. */
const TOUCH_EVERY_MS = 1000;

/** The number that a table has for an id. The row is asked too, since a damaged index could name another session's. */
function numberIn(database: Database, table: "sessions" | "catalogue", id: string): number | undefined {
  const sql = `SELECT rowid FROM ${table} WHERE rowid = (SELECT rowid FROM ${table} WHERE id = @id) AND +id = @id`;
  return database.value(sql, { id: JSON.stringify(id) });
}

/** Both tables must agree that a session is not there, or damage could make it start again from nothing. */
export function findSession(database: Database, id: string): SessionKey | undefined {
  const { format } = database;
  const session = format === 0 ? undefined : numberIn(database, "sessions", id);
  if (session !== undefined) return { id, session, seed: seedOf(id) };
  if (format === FORMAT && numberIn(database, "catalogue", id) !== undefined) throw missingRow(id);
  return undefined;
}

const missingRow = (id: string) => refusals.corrupt(id, "its row is changed or missing");

/** Stands in for a damaged entry of the catalogue. */
export function recoverEntry(database: Database, session: number): Entry {
  const id = database.value<string>("SELECT id FROM sessions WHERE number = ?", session);
  // As if it were in use now, so that nothing takes it for one that has long been idle.
  if (id !== undefined) return { id: JSON.parse(id), updatedAt: Date.now() };
  throw damagedCatalogue(database);
}

export const damagedCatalogue = ({ path }: Database) =>
  new SessionError("session_corrupt", `The list of sessions in ${path} is damaged. Restore the store from a backup.`);

/** `undefined` if there is no such session. */
export async function openReader(database: Database, id: string): Promise<Log | undefined> {
  const key = await database.read(() => findSession(database, id));
  if (!key) return undefined;
  const [log, old] = [new SessionLog(database, key), oldLog(database, key)];

  function current() {
    if (database.format !== FORMAT) return old;
    if (log.load()) return log;
    throw findSession(database, id)?.session === key?.session ? missingRow(id) : refusals.notFound(id, database.path);
  }

  return {
    end: 0,
    append: () => Promise.reject(refusals.readOnly(id)),
    read: (range) => database.read(() => current().read(range)),
    latest: (prefix) => database.read(() => current().latest(prefix)),
    close: database.hold(),
  };
}

/** Runs `work` for a session that nothing else in this process has. It is let go again if `work` fails. */
async function taking<T>(database: Database, id: string, work: (owner: Owner) => T): Promise<T> {
  const owner = Owner.of(database);
  if (owner.sessions.has(id)) throw refusals.locked(id);
  owner.sessions.set(id, undefined);
  try {
    return await database.write({ work: () => work(owner) });
  } catch (thrown) {
    owner.sessions.delete(id);
    throw thrown;
  }
}

function checkFree(database: Database, owner: Owner, id: string, session: number): void {
  const named = database.value<number | null>("SELECT owner FROM sessions WHERE number = ?", session);
  if (owner.isAnother(named ?? null)) throw refusals.locked(id);
}

function claim(database: Database, owner: Owner, id: string, create: boolean): [SessionLog, Entry | undefined] {
  owner.lock();
  const key = findSession(database, id);
  if (!key && !create) throw refusals.notFound(id, database.path);
  if (!key) {
    const [log, entry] = [SessionLog.create(database, id, owner.number), { id, updatedAt: Date.now() }];
    putEntry(database, log.key.session, entry);
    return [log, entry];
  }
  checkFree(database, owner, id, key.session);
  const log = new SessionLog(database, key);
  if (!log.load()) throw missingRow(id);
  database.statement("UPDATE sessions SET owner = ? WHERE number = ?").run(owner.number, key.session);
  const entry = getEntry(database, key.session);
  return [log, entry?.id === id ? entry : undefined];
}

export async function openWriter(
  database: Database,
  id: string,
  create: boolean,
  explain: (thrown: unknown) => SessionError,
): Promise<Log> {
  const owner = Owner.of(database);
  let [log, entry] = await taking(database, id, () => claim(database, owner, id, create));
  const { session } = log.key;
  const release = database.hold();
  let checkedAt: number | undefined;

  /** A damaged entry stays until there is a summary to replace it, since queries still find the session by it. */
  function nextEntry(summary: SessionSummary | undefined): Entry | undefined {
    const updatedAt = Date.now();
    if (!summary && (!entry || Math.abs(updatedAt - entry.updatedAt) < TOUCH_EVERY_MS)) return entry;
    return { id, updatedAt, summary: summary ?? entry?.summary };
  }

  /** Only another process can have taken the session, so there is no need to ask until one has written. */
  function isOurs(): boolean {
    if (checkedAt !== database.othersWrites && log.isOwnedBy(owner.number)) checkedAt = database.othersWrites;
    return checkedAt === database.othersWrites;
  }

  function letGo(): void {
    if (!isOurs()) return;
    log.append([], true);
    database.statement("UPDATE sessions SET owner = NULL WHERE number = ?").run(session);
  }

  return {
    end: log.head.end,
    async append(items, sync, summary) {
      const next = nextEntry(summary);
      const isAlone = owner.sessions.size === 1 || owner.lastToAppend === session;
      owner.lastToAppend = session;
      log.head = await database.write({
        isAlone,
        sync,
        bytes: items.reduce((sum, { body }) => sum + body.length, 0),
        work() {
          if (!isOurs()) throw refusals.fenced(id, "another writer has taken it over");
          if (next && !entry) removeEntry(database, session);
          if (next && next !== entry) putEntry(database, session, next);
          return log.append(items, sync);
        },
      });
      entry = next;
    },
    onLost: (listener) => void owner.sessions.set(id, (failure) => listener(explain(failure))),
    read: (range) => database.read(() => log.read(range)),
    latest: (prefix) => database.read(() => log.latest(prefix)),
    async close() {
      // If this fails, the session is still free for this process, and for others once the connection has closed.
      await database.write({ work: letGo }).catch(() => {});
      owner.sessions.delete(id);
      await release();
    },
  };
}

/** The number of a session, even of one whose row is damaged. */
export function numberOf(database: Database, id: string): number | undefined {
  const { format } = database;
  if (format === 0) return undefined;
  return numberIn(database, "sessions", id) ?? (format === FORMAT ? numberIn(database, "catalogue", id) : undefined);
}

export async function deleteSession(database: Database, id: string): Promise<void> {
  await taking(database, id, (owner) => {
    const session = numberOf(database, id);
    if (session === undefined) throw refusals.notFound(id, database.path);
    checkFree(database, owner, id, session);
    for (const sql of [
      `DELETE FROM items WHERE ${following(0)}`,
      "DELETE FROM indexes WHERE session = @session",
      "DELETE FROM sessions WHERE number = @session",
    ]) {
      database.statement(sql).run({ session });
    }
    removeEntry(database, session);
  });
  Owner.of(database).sessions.delete(id);
  await database.erase();
}
