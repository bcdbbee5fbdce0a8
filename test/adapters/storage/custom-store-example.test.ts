import { join } from "node:path";
import Database from "better-sqlite3";
import { onTestFinished, test } from "vitest";
import { appStorage } from "../../../examples/custom-store/app-storage.js";
import { storageConformance } from "../../../src/testing/conformance/storage.js";
import { tempDir } from "./fixtures.js";

function makeStorage() {
  const db = new Database(join(tempDir(), "app.db"));
  onTestFinished(() => void db.close());
  return appStorage(db);
}

for (const { name, run } of storageConformance(makeStorage)) test(name, run);
