import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, SessionError, type Storage } from "../../../core/ports/index.js";
import { noteStoreFiles } from "../../../core/ports/store-files.js";
import { codeOf, diskFailure, spellingsOf } from "../disk.js";
import { lockFile } from "../file-lock.js";
import { type Log, logStorage, MAX_SEQ } from "../log-storage.js";
import { memoryStorage } from "../memory.js";
import { refusals } from "../refusals.js";
import { StoreDatabase, whenFree } from "./database.js";
import { place, sqliteLog } from "./log.js";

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

  const using = <T>(create: boolean, work: (database: StoreDatabase | undefined) => T) =>
    whenFree(() => {
      noteStoreFiles(spellingsOf(path), (rest) => /^(-(wal|shm|journal|locks))?([/\\]|$)/.test(rest));
      const database = StoreDatabase.connect(path, create);
      const release = database?.hold();
      try {
        return work(database);
      } finally {
        release?.();
      }
    });

  function openReader(database: StoreDatabase, id: string): Log | undefined {
    const session = numberOf(database, id);
    return session === undefined ? undefined : sqliteLog(database, { id, session });
  }

  function openWriter(database: StoreDatabase, id: string): Log {
    // Committed before its lock is taken, so that a lock file never belongs to a number that is given out again.
    const session = numberOf(database, id) ?? create(database, id);
    const unlock = lockSession(database, id, session);
    try {
      const writer = database.write(() =>
        database
          .statement<[number]>("UPDATE sessions SET writer = writer + 1 WHERE number = ? RETURNING writer")
          .get(session),
      )?.[0];
      if (writer !== undefined) {
        return sqliteLog(database, { id, session, writer }, unlock);
      }
    } catch (thrown) {
      unlock();
      throw thrown;
    }
    // It was deleted just before the lock was taken.
    unlock();
    return openWriter(database, id);
  }

  const storage = logStorage({
    open: (id, readOnly) =>
      using(!readOnly, (database) => {
        const log = database && (readOnly ? openReader(database, id) : openWriter(database, id));
        if (!log) throw refusals.notFound(id, path);
        return log;
      }),
    list: () =>
      using(false, (database) =>
        (database?.statement<[string, number]>("SELECT id, updated_at FROM sessions").all() ?? []).map(
          ([id, updatedAt]) => ({ id: JSON.parse(id) as string, updatedAt }),
        ),
      ),
    delete: (id) =>
      using(false, (database) => {
        const session = database && numberOf(database, id);
        if (!database || session === undefined) throw refusals.notFound(id, path);
        remove(database, id, session);
      }),
    explain(cause) {
      if (codeOf(cause) === "SQLITE_NOTADB") return refusals.notAStore(path, "it is not a SQLite database");
      if (!codeOf(cause).startsWith("SQLITE_CORRUPT")) return diskFailure(path, cause);
      const message = `${path} is damaged (${messageOf(cause)}). Restore it from a backup, or try ".recover" in sqlite3.`;
      return new SessionError("session_corrupt", message, { cause });
    },
  });
  return {
    ...storage,
    get paths() {
      return spellingsOf(path);
    },
  };
}

const lockPath = (database: StoreDatabase, session: number) => join(`${database.path}-locks`, String(session));

function lockSession(database: StoreDatabase, id: string, session: number): () => void {
  const unlock = lockFile(lockPath(database, session));
  if (!unlock) throw refusals.locked(id);
  return unlock;
}

// Ids are stored as JSON strings, because SQLite would change a lone surrogate.
function numberOf(database: StoreDatabase, id: string): number | undefined {
  return database.statement<[number]>("SELECT number FROM sessions WHERE id = ?").get(JSON.stringify(id))?.[0];
}

function create(database: StoreDatabase, id: string): number {
  const insert = database.statement("INSERT INTO sessions (id, updated_at) VALUES (?, ?)");
  return database.write(
    () => numberOf(database, id) ?? Number(insert.run(JSON.stringify(id), Date.now()).lastInsertRowid),
  );
}

function remove(database: StoreDatabase, id: string, session: number): void {
  const unlock = lockSession(database, id, session);
  try {
    database.write(() => {
      for (const sql of [
        `DELETE FROM items WHERE place > ${place(0)} AND place <= ${place(MAX_SEQ)}`,
        "DELETE FROM streams WHERE session = @session",
        "DELETE FROM keys WHERE session = @session",
        "DELETE FROM sessions WHERE number = @session",
      ]) {
        database.statement(sql).run({ session });
      }
    });
    database.sync();
  } finally {
    unlock();
  }
  // Safe only now, since no session will have this number again.
  rmSync(lockPath(database, session), { force: true });
}
