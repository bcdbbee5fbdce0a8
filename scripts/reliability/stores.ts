// The stores that the long checks use, each in a directory that goes when the check ends.
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { jsonlStorage } from "belay-harness/jsonl";
import { sqliteStorage } from "belay-harness/sqlite";

export const STORES = {
  sqlite: (dir) => sqliteStorage(join(dir, "store", "agent.db")),
  jsonl: (dir) => jsonlStorage(join(dir, "store")),
};

export function scratch() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "belay-reliability-")));
  process.once("exit", () => rmSync(dir, { recursive: true, force: true }));
  return dir;
}
