import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type Database from "better-sqlite3";
import { messageOf, SessionError } from "../../core/ports/index.js";

type Connect = (file: string) => Database.Database;

let connect: Connect | undefined;

/** Opens an existing SQLite file, loading better-sqlite3 on first use. The connection never waits for a lock. */
export function connectSqlite(file: string): Database.Database {
  // `require` loads this CommonJS package several milliseconds sooner than `import()` does.
  connect ??= loadDriver(createRequire(import.meta.url), process.versions.node);
  return connect(file);
}

/** Loads better-sqlite3 and its native part, or says why this Node cannot. */
export function loadDriver(require: NodeJS.Require, nodeVersion: string): Connect {
  try {
    // The mismatch must be caught beforehand: it ends the process with a segmentation fault.
    const manifest = require.resolve("better-sqlite3/package.json");
    const { version } = require(manifest) as { version: string };
    const major = Number.parseInt(version, 10);
    if (major >= 13 && Number.parseInt(nodeVersion, 10) < 22) {
      throw new Error(`version ${version} needs Node 22 or later`);
    }
    const Driver = require("better-sqlite3") as typeof Database;
    // Left to itself, version 12 spends two milliseconds searching for this file.
    const nativeBinding = join(dirname(manifest), "build", "Release", "better_sqlite3.node");
    const options = {
      timeout: 0,
      fileMustExist: true,
      ...(major < 13 && existsSync(nativeBinding) && { nativeBinding }),
    };
    new Driver(":memory:", options).close();
    return (file) => new Driver(file, options);
  } catch (cause) {
    throw new SessionError(
      "storage_failed",
      `better-sqlite3 cannot run on Node ${nodeVersion}: ${messageOf(cause).split("\n")[0]}. Install it again with this Node ("npm rebuild better-sqlite3"; on Node 20, "npm install better-sqlite3@12").`,
      { cause },
    );
  }
}
