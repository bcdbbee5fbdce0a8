import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, open, readAll, tempDir } from "./fixtures.js";
import { start } from "./processes.js";

const READER = { readOnly: true };
const KILLS = Number(process.env.MIGRATION_KILLS ?? 2);

function golden(name) {
  const dir = tempDir();
  cpSync(join(import.meta.dirname, "../../golden/format-1", name), join(dir, name), { recursive: true });
  return { dir, place: join(dir, name) };
}

const filesIn = (dir) =>
  readdirSync(dir, { recursive: true }).flatMap((name) =>
    statSync(join(dir, name)).isFile() ? [[name, readFileSync(join(dir, name), "latin1")]] : [],
  );

/** Takes a session's lock as the first release did. */
function lockAsFirstRelease(locks) {
  mkdirSync(locks, { recursive: true });
  writeFileSync(join(locks, "1"), "");
  return new Database(join(locks, "1")).exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
}

describe.each([
  ["sqlite", sqliteStorage, "store.db", (place) => `${place}-locks`],
  ["jsonl", jsonlStorage, "jsonl", (place) => join(place, ".locks")],
])("%s in format 1", (kind, storageAt, name, locksOf) => {
  test("is read and listed without a change", async () => {
    const { dir, place } = golden(name);
    const [before, storage] = [filesIn(dir), storageAt(place)];
    const reader = await open(storage, "golden", READER);
    expect((await readAll(reader)).length).toBeGreaterThan(100);
    unwrap(await reader.close());
    expect(unwrap(await storage.catalogue({ unsummarised: true, limit: 9 })).sessions).toMatchObject([
      { id: "golden" },
    ]);
    expect(await storage.delete("none")).toMatchObject(failure("session_not_found"));
    expect(filesIn(dir)).toEqual(before);
  });

  test("is migrated by the first writer, and a reader follows it through that", async () => {
    const storage = storageAt(golden(name).place);
    const reader = await open(storage, "golden", READER);
    const [items, keys] = [await readAll(reader), unwrap(await reader.latest(""))];
    const writer = await open(storage, "golden");
    expect(await readAll(writer)).toEqual(items);
    expect(new Set(unwrap(await writer.latest("")))).toEqual(new Set(keys));
    unwrap(await append(writer, items.length));
    expect(await readAll(reader)).toHaveLength(items.length + 1);
  });

  test("is not migrated while the first release writes to it", async () => {
    const { place } = golden(name);
    const old = lockAsFirstRelease(locksOf(place));
    const other = start("hold", kind, place, "another");
    await other.ended;
    expect(other.said).toEqual([{ code: "session_locked", message: expect.stringMatching(/older Belay/) }]);
    old.close();
    await open(storageAt(place), "another");
  });

  test("leaves no text of a session that is deleted", async () => {
    const { dir, place } = golden(name);
    if (kind === "jsonl") writeFileSync(`${join(place, readdirSync(place)[0])}.1700000000000.damaged`, "Answer to");
    else new Database(place).exec("CREATE TABLE gone AS SELECT * FROM items; DROP TABLE gone").close();
    unwrap(await storageAt(place).delete("golden"));
    expect(filesIn(dir).flatMap(([file, text]) => (text.includes("Answer to") ? file : []))).toEqual([]);
  });

  test("loses nothing to a kill during the migration", async () => {
    const items = await readAll(await open(storageAt(golden(name).place), "golden", READER));
    let tookMs = 0;
    // The first is left to finish, which shows how long the others should be given.
    for (let kill = 0; kill <= KILLS; kill++) {
      const { place } = golden(name);
      const migrating = start("migrate", kind, place, "golden");
      await migrating.spoke;
      const startedAt = performance.now();
      if (kill > 0) await setTimeout((tookMs * kill) / (KILLS + 1));
      else while (migrating.said.length < 2) await setTimeout(1);
      tookMs ||= performance.now() - startedAt;
      migrating.child.kill("SIGKILL");
      await migrating.ended;
      for (const options of [READER, {}])
        expect(await readAll(await open(storageAt(place), "golden", options))).toEqual(items);
    }
  }, 600_000);
});

test("after a SQLite store's migration, each write of the first release fails, though it was connected before", async () => {
  const { place } = golden("store.db");
  const old = new Database(place);
  const writes = [
    "INSERT INTO sessions (id, updated_at) VALUES ('\"new\"', 1)",
    "UPDATE sessions SET writer = writer + 1",
    "INSERT INTO items VALUES (1, 'main', NULL, '1')",
    "DELETE FROM streams",
  ].map((sql) => old.prepare(sql));
  await open(sqliteStorage(place), "golden");
  for (const write of writes) expect(() => write.run(), write.source).toThrow();
  old.close();
});

test("after a JSONL store's migration, the first release can lock no session", async () => {
  const { place } = golden("jsonl");
  await open(jsonlStorage(place), "another");
  expect(() => lockAsFirstRelease(join(place, ".locks"))).toThrow(/EEXIST/);
});
