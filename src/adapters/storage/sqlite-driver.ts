import { createRequire } from "node:module";
import type Database from "better-sqlite3";
import { messageOf, SessionError } from "../../core/ports/index.js";

let driver: typeof Database | undefined;

/** Opens an existing SQLite file, loading better-sqlite3 on first use. The connection never waits for a lock. */
export function connectSqlite(file: string): Database.Database {
  // `require` loads this CommonJS package several milliseconds sooner than `import()` does.
  driver ??= loadDriver(createRequire(import.meta.url), process.versions.node);
  return new driver(file, { timeout: 0, fileMustExist: true });
}

/** Loads better-sqlite3 and its native part, or says why this Node cannot. */
export function loadDriver(require: (id: string) => unknown, nodeVersion: string): typeof Database {
  try {
    // The mismatch must be caught beforehand: it ends the process with a segmentation fault.
    const { version } = require("better-sqlite3/package.json") as { version: string };
    if (Number.parseInt(version, 10) >= 13 && Number.parseInt(nodeVersion, 10) < 22) {
      throw new Error(`version ${version} needs Node 22 or later`);
    }
    const loaded = require("better-sqlite3") as typeof Database;
    new loaded(":memory:").close();
    return loaded;
  } catch (cause) {
    throw new SessionError(
      "storage_failed",
      `better-sqlite3 cannot run on Node ${nodeVersion}: ${messageOf(cause).split("\n")[0]}. Install it again with this Node ("npm rebuild better-sqlite3"; on Node 20, "npm install better-sqlite3@12").`,
      { cause },
    );
  }
}
