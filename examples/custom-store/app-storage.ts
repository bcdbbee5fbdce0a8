// A store in two tables of an application's own SQLite database, so that one backup holds both.
import { type Item, type Result, SessionError, type Storage, type StorageHandle } from "belay-harness/core";
import type { Database } from "better-sqlite3";

/** A port never throws: it returns its error. */
async function attempt<T>(work: () => T): Promise<Result<T, SessionError>> {
  try {
    return { ok: true, value: work() };
  } catch (cause) {
    const error = cause instanceof SessionError ? cause : new SessionError("storage_failed", String(cause), { cause });
    return { ok: false, error };
  }
}

function refuse(code: SessionError["code"], name: string, why: string): never {
  throw new SessionError(code, `Session ${name} ${why}.`);
}

/** Call it once for a database, which from then on belongs to this process alone. */
export function appStorage(db: Database): Storage {
  // The operating system keeps other processes out until this one ends, so a Set is lock enough for each session.
  // Every commit is synced, so `append` can ignore `sync`.
  db.exec(`
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS agent_sessions (name TEXT PRIMARY KEY, updatedAt INTEGER);
    CREATE TABLE IF NOT EXISTS agent_items (
      name TEXT, seq INTEGER, stream TEXT, key TEXT, body TEXT, PRIMARY KEY (name, seq)
    );
    CREATE INDEX IF NOT EXISTS agent_items_by_key ON agent_items (name, key, seq);
    COMMIT`);
  const writers = new Set<string>();
  const all = <Row>(sql: string, ...values: unknown[]) => db.prepare(sql).all(...values) as Row[];
  const run = (sql: string, ...values: unknown[]) => db.prepare(sql).run(...values);
  const exists = (name: string) => all("SELECT 1 FROM agent_sessions WHERE name = ?", name).length > 0;
  const items = (sql: string, values: object) =>
    all<Item>(sql, values).map(({ key, ...item }) => (key === null ? item : { ...item, key }));

  function handleOf(name: string, readOnly: boolean): StorageHandle {
    let closed = false;
    const whileOpen = <T>(work: () => T) =>
      attempt(() => (closed ? refuse("session_closed", name, "is closed") : work()));
    const append = db.transaction((batch: readonly Item[], expectedSeq: number) => {
      if (readOnly) refuse("session_read_only", name, "was opened read-only");
      const [last] = all<{ seq: number | null }>("SELECT max(seq) AS seq FROM agent_items WHERE name = ?", name);
      if ((last?.seq ?? 0) !== expectedSeq) refuse("session_fenced", name, `does not end at item ${expectedSeq}`);
      for (const { seq, stream, key, body } of batch) {
        run("INSERT INTO agent_items VALUES (?, ?, ?, ?, ?)", name, seq, stream, key, body);
      }
      run("UPDATE agent_sessions SET updatedAt = ? WHERE name = ?", Date.now(), name);
    });
    return {
      append: (batch, { expectedSeq }) => whileOpen(() => append(batch, expectedSeq)),
      read: ({ stream, after = 0, before = Number.MAX_SAFE_INTEGER, limit, reverse }) => {
        const sql = `SELECT seq, stream, key, body FROM agent_items
          WHERE name = @name AND seq > @after AND seq < @before AND (@stream IS NULL OR stream = @stream)
          ORDER BY seq ${reverse ? "DESC" : "ASC"} LIMIT @limit`;
        return whileOpen(() => items(sql, { name, stream, after, before, limit }));
      },
      latest: (prefix) => {
        // A range, since LIKE would take "%" for a pattern. The byte FF sorts after all text.
        const sql = `SELECT max(seq) AS seq, stream, key, body FROM agent_items
          WHERE name = @name AND key >= @prefix AND key < @prefix || x'ff' GROUP BY key`;
        return whileOpen(() => items(sql, { name, prefix }));
      },
      close: () =>
        attempt(() => {
          if (!closed && !readOnly) writers.delete(name);
          closed = true;
        }),
    };
  }

  return {
    open: (id, { readOnly = false } = {}) =>
      attempt(() => {
        // An id is any text, even text that SQLite would change. As JSON it is safe.
        const name = JSON.stringify(id);
        if (readOnly) return exists(name) ? handleOf(name, true) : refuse("session_not_found", name, "does not exist");
        if (writers.has(name)) refuse("session_locked", name, "is open in another writer");
        run("INSERT OR IGNORE INTO agent_sessions VALUES (?, ?)", name, Date.now());
        writers.add(name);
        return handleOf(name, false);
      }),
    list: () =>
      attempt(() => {
        const rows = all<{ name: string; updatedAt: number }>("SELECT * FROM agent_sessions");
        return rows.map(({ name, updatedAt }) => ({ id: JSON.parse(name), updatedAt }));
      }),
    delete: (id) =>
      attempt(
        db.transaction(() => {
          const name = JSON.stringify(id);
          if (!exists(name)) refuse("session_not_found", name, "does not exist");
          if (writers.has(name)) refuse("session_locked", name, "is open in a writer");
          for (const table of ["agent_items", "agent_sessions"]) run(`DELETE FROM ${table} WHERE name = ?`, name);
        }),
      ),
  };
}
