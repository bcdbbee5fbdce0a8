import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type Database from "better-sqlite3";
import { SessionError } from "../../../core/ports/index.js";
import { codeOf } from "../disk.js";
import { requireBeside, whyNotLoaded } from "./require.js";

/** Opens an existing SQLite file. The connection never waits for a lock. */
export type Connect = (file: string) => Database.Database;

type Versions = Partial<Record<"node" | "bun" | "deno", string>>;

let loading: Promise<Connect> | undefined;

/** Loads better-sqlite3 on first use. */
export function sqliteDriver(): Promise<Connect> {
  loading ??= loadDriver(requireBeside(), process.versions);
  return loading;
}

/** Loads better-sqlite3 and its native part, or says why it cannot run here. */
export async function loadDriver(require: NodeJS.Require, versions: Versions): Promise<Connect> {
  const runtime = versions.bun ? "Bun" : versions.deno ? "Deno" : `Node ${versions.node}`;
  const needs13 = Boolean(versions.bun ?? versions.deno);
  const needs12 = Number.parseInt(versions.node ?? "", 10) < 22;
  try {
    const options: Database.Options = { timeout: 0, fileMustExist: true };
    const manifest = manifestPath(require);
    // Next.js moves the package to where only an `import` finds it. That takes several milliseconds longer.
    if (!manifest) return ready((await import("better-sqlite3")).default, options);

    // A mismatch must be caught beforehand: it ends the process.
    const { version } = require(manifest) as { version: string };
    const is12 = Number.parseInt(version, 10) < 13;
    if (is12 ? needs13 : needs12) throw new Error(`version ${version} needs ${is12 ? "Node" : "Node 22 or later"}`);
    // Left to itself, version 12 spends two milliseconds searching for this file.
    const nativeBinding = join(dirname(manifest), "build", "Release", "better_sqlite3.node");
    return ready(
      require("better-sqlite3"),
      is12 && existsSync(nativeBinding) ? { ...options, nativeBinding } : options,
    );
  } catch (cause) {
    const install = `npm install better-sqlite3${needs12 ? "@12" : "@13"}`;
    const cure = `Run "${install}" with this runtime, where the program runs: a bundle cannot hold it.`;
    const message = `better-sqlite3 cannot run on ${runtime}: ${whyNotLoaded(cause)}. ${cure}`;
    throw new SessionError("storage_failed", message, { cause });
  }
}

function manifestPath(require: NodeJS.Require): string | undefined {
  try {
    return require.resolve("better-sqlite3/package.json");
  } catch (thrown) {
    if (codeOf(thrown) === "MODULE_NOT_FOUND") return undefined;
    throw thrown;
  }
}

function ready(Driver: typeof Database, options: Database.Options): Connect {
  new Driver(":memory:", options).close();
  return (file) => new Driver(file, options);
}
