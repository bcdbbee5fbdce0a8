import { resolve } from "node:path";
import {
  type CataloguePage,
  type CatalogueQuery,
  messageOf,
  SessionError,
  type Storage,
} from "../../../core/ports/index.js";
import { noteStoreFiles } from "../../../core/ports/store-files.js";
import { findEntries } from "../database/catalogue.js";
import { type Database, isDamage, type Layout } from "../database/database.js";
import { DatabasePlace } from "../database/place.js";
import { codeOf, diskFailure, spellingsOf } from "../disk.js";
import { logStorage, MAX_SEQ } from "../log-storage.js";
import { memoryStorage } from "../memory.js";
import { MemoryCatalogue } from "../memory-catalogue.js";
import { refusals } from "../refusals.js";
import { migrate, oldEntries } from "./format-1.js";
import { APPLICATION_ID, FORMAT, SCHEMA } from "./schema.js";
import { damagedCatalogue, deleteSession, numberOf, openReader, openWriter, recoverEntry } from "./sessions.js";

const LAYOUT: Layout = {
  applicationId: APPLICATION_ID,
  format: FORMAT,
  upgrade: (database, from) => (from === 0 ? database.exec(SCHEMA) : migrate(database)),
};

/** What may follow the file's path in that of one of the store's files. */
const SUFFIX = /^(-(wal|shm|journal|locks))?([/\\]|$)/;

/**
 * A store in one SQLite file, which is created with its directory on the first write. Any number of processes on one
 * machine can share it, each session having one writer.
 */
export function sqliteStorage(file: string): Storage {
  if (typeof file !== "string") throw refusals.notAStore(String(file), "sqliteStorage takes the path of a file");
  // SQLite's name for a database with no file.
  if (file === ":memory:") return memoryStorage();
  // better-sqlite3 trims the name, so every other use of it must agree.
  const path = resolve(file.trimEnd());
  const place = new DatabasePlace(path, LAYOUT, (real) => noteStoreFiles([path, real], (rest) => SUFFIX.test(rest)));

  /** Runs `work` on a session that exists. Nothing is created or migrated for one that does not. */
  async function changing<T>(id: string, work: (database: Database) => Promise<T>): Promise<T> {
    const done = await place.use(async (database) => {
      if ((await database.read(() => numberOf(database, id))) === undefined) return undefined;
      await database.upgrade();
      return { value: await work(database) };
    });
    if (!done) throw refusals.notFound(id, path);
    return done.value;
  }

  function explain(cause: unknown): SessionError {
    if (cause instanceof SessionError) return cause;
    if (codeOf(cause) === "SQLITE_NOTADB") return refusals.notAStore(path, "it is not a SQLite database");
    if (!isDamage(cause)) return diskFailure(path, cause);
    const message = `${path} is damaged (${messageOf(cause)}). Restore it from a backup, or try ".recover" in sqlite3.`;
    return new SessionError("session_corrupt", message, { cause });
  }

  const storage = logStorage({
    async open(id, readOnly, create) {
      const writer = (database: Database) => openWriter(database, id, create, explain);
      if (!readOnly) return create ? place.withCurrent(writer) : changing(id, writer);
      const log = await place.use((database) => openReader(database, id));
      if (!log) throw refusals.notFound(id, path);
      return log;
    },
    list: async () => (await place.use((database) => database.read(() => listAll(database)))) ?? [],
    catalogue: async (query) =>
      (await place.use((database) => database.read(() => find(database, query)))) ?? { sessions: [] },
    delete: (id) => changing(id, (database) => deleteSession(database, id)),
    explain,
  });
  return {
    ...storage,
    hold: () => place.hold(),
    get paths() {
      return spellingsOf(path);
    },
  };
}

function find(database: Database, query: CatalogueQuery): CataloguePage {
  const { format } = database;
  if (format === FORMAT) return findEntries(database, query, (session) => recoverEntry(database, session));
  // Format 1 has no summaries, and a pool asks every second what is due.
  const hasNone = format === 0 || query.state || query.dueBy !== undefined || query.needsPerson;
  return new MemoryCatalogue(hasNone ? [] : oldEntries(database)).find(query);
}

function listAll(database: Database): CataloguePage["sessions"] {
  const { sessions } = find(database, { limit: MAX_SEQ });
  const expected = database.format === FORMAT ? database.value("SELECT count(*) FROM sessions") : sessions.length;
  if (new Set(sessions.map(({ id }) => id)).size !== expected) throw damagedCatalogue(database);
  return sessions;
}
