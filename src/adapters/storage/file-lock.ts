import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, createFile } from "./disk.js";
import { refusals } from "./refusals.js";
import { connectSqlite } from "./sqlite-driver.js";

// A connection that was garbage-collected would give up its lock.
const held = new Set<unknown>();

/**
 * Takes a session's lock, or throws `session_locked`, and returns the function that releases it.
 *
 * Node has no file locks, so this borrows SQLite's: a transaction left open on an empty file. The operating system
 * drops it when the process dies, and also when anything else in the process opens and closes that file.
 */
export function lockSession(id: string, file: string): () => void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  createFile(file);
  const connection = connectSqlite(file);
  try {
    // Not EXCLUSIVE: two processes that ask for that at the same moment can both be refused.
    connection.exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
  } catch (thrown) {
    connection.close();
    throw codeOf(thrown) === "SQLITE_BUSY" ? refusals.locked(id) : thrown;
  }
  held.add(connection);
  return () => {
    held.delete(connection);
    connection.close();
  };
}
