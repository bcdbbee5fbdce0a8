import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { memoryStorage } from "../../../src/adapters/storage/memory.js";
import { loadDriver } from "../../../src/adapters/storage/native/sqlite.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, open, range, readAll, tempDir } from "./fixtures.js";
import { start } from "./processes.js";

const posixTest = test.skipIf(process.platform === "win32");

/** The store as another copy of this package has it, with a connection and a lock of its own. */
async function rival(file) {
  vi.resetModules();
  return (await import("../../../src/adapters/storage/sqlite/storage.js")).sqliteStorage(file);
}

async function storeWith(count) {
  const dir = tempDir();
  const file = join(dir, "a.db");
  const handle = await open(sqliteStorage(file));
  unwrap(await append(handle, 0, count));
  unwrap(await handle.close());
  return { dir, file };
}

test.each(["DELETE", "WAL"])("another program's database in %s mode is refused untouched", async (mode) => {
  const dir = tempDir();
  const file = join(dir, "a.db");
  new Database(file).exec(`PRAGMA journal_mode = ${mode}; CREATE TABLE sessions (id)`).close();
  const before = readFileSync(file);
  expect(await sqliteStorage(file).open("s")).toMatchObject(failure("not_a_store", /another program/));
  expect([readdirSync(dir), readFileSync(file).equals(before)]).toEqual([["a.db"], true]);
});

test("a directory is refused, and an empty file becomes a store", async () => {
  const dir = tempDir();
  expect(await sqliteStorage(dir).open("s")).toMatchObject(failure("not_a_store", /not a file/));
  writeFileSync(join(dir, "a.db"), "");
  expect(unwrap(await sqliteStorage(join(dir, "a.db")).list())).toEqual([]);
  unwrap(await append(await open(sqliteStorage(join(dir, "a.db"))), 0));
});

test("a newer format is refused by name", async () => {
  const { file } = await storeWith(1);
  new Database(file).exec("PRAGMA user_version = 3").close();
  expect(await sqliteStorage(file).open("s")).toMatchObject(failure("unsupported_format", /format 3/));
});

test("a file that was cut short is reported as damaged", async () => {
  const { file } = await storeWith(3000);
  writeFileSync(file, readFileSync(file).subarray(0, 70_000));
  expect(await sqliteStorage(file).open("s")).toMatchObject(failure("session_corrupt", /a\.db is damaged/));
});

test("a closed store is whole in its one file, which a reader leaves as it is", async () => {
  const { dir, file } = await storeWith(300);
  const before = readFileSync(file);
  const reader = await open(sqliteStorage(file), "s", { readOnly: true });
  expect(await readAll(reader)).toEqual(range(1, 300));
  unwrap(await reader.close());
  expect([readdirSync(dir), readFileSync(file).equals(before)]).toEqual([["a.db", "a.db-locks"], true]);
});

test("a program that ends with a session open leaves the store whole in its one file", async () => {
  const dir = tempDir();
  const holder = start("hold", "sqlite", join(dir, "a.db"));
  holder.child.stdin.end();
  await holder.ended;
  expect(readdirSync(dir)).toEqual(["a.db", "a.db-locks"]);
});

test("what was acknowledged before the write-ahead log was removed is saved", async () => {
  const { file } = await storeWith(1);
  const writer = await open(sqliteStorage(file));
  unwrap(await append(writer, 1));
  rmSync(`${file}-wal`);
  expect(await append(writer, 2)).toMatchObject(failure("session_fenced", /a\.db-wal was removed/));
  expect((await readAll(await open(sqliteStorage(file), "s", { readOnly: true }))).slice(0, 2)).toEqual(range(1, 2));
});

test.each(["PASSIVE", "TRUNCATE"])("another program's %s checkpoint does not disturb a writer", async (mode) => {
  const { file } = await storeWith(1);
  const writer = await open(sqliteStorage(file));
  for (const end of [1, 2, 3]) {
    unwrap(await append(writer, end));
    new Database(file).exec(`PRAGMA wal_checkpoint(${mode})`).close();
  }
  expect(await readAll(writer)).toEqual(range(1, 4));
});

posixTest("a writer whose lock file was removed is fenced by the next, and no other session is", async () => {
  const { file } = await storeWith(1);
  const [stale, other] = [await open(sqliteStorage(file)), await open(sqliteStorage(file), "other")];
  unwrap(await append(stale, 1));
  rmSync(`${file}-locks`, { recursive: true });
  await open(await rival(file));
  const [fenced, kept] = await Promise.all([append(stale, 2), append(other, 0)]);
  expect(fenced).toMatchObject(failure("session_fenced", /taken it over/));
  expect(kept.ok).toBe(true);
  expect(await readAll(await open(sqliteStorage(file), "s", { readOnly: true }))).toEqual(range(1, 2));
});

posixTest(
  "10,000 sessions are open at once with 256 descriptors, and leave no lock files",
  async () => {
    const file = join(tempDir(), "a.db");
    const child = start("crowd", "sqlite", file, "", ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"]);
    await child.ended;
    expect(child.said).toEqual([{ open: 10_000 }]);
    expect(readdirSync(`${file}-locks`)).toEqual(["synced"]);
  },
  60_000,
);

test("another copy of this package in the process is a second writer", async () => {
  const { file } = await storeWith(1);
  await open(sqliteStorage(file));
  expect(await (await rival(file)).open("s")).toMatchObject(failure("session_locked"));
});

test("a store that is held keeps its connection between sessions", async () => {
  const { file } = await storeWith(1);
  const storage = sqliteStorage(file);
  const release = storage.hold();
  unwrap(await (await open(storage)).close());
  expect(existsSync(`${file}-wal`)).toBe(true);
  await release();
  expect(existsSync(`${file}-wal`)).toBe(false);
});

test("a backup with no write-ahead log is read as it is, and can be written", async () => {
  const { dir, file } = await storeWith(2);
  const backup = join(dir, "backup.db");
  new Database(file).exec(`VACUUM INTO '${backup}'`).close();
  const reader = await open(sqliteStorage(backup), "s", { readOnly: true });
  unwrap(await append(await open(sqliteStorage(backup)), 2));
  expect(await readAll(reader)).toEqual(range(1, 3));
});

test("an append waits for another connection's transaction without blocking the thread", async () => {
  const { file } = await storeWith(1);
  const handle = await open(sqliteStorage(file));
  const other = new Database(file).exec("BEGIN IMMEDIATE");
  setImmediate(() => other.close());
  unwrap(await append(handle, 1));
  expect(await readAll(handle)).toEqual(range(1, 2));
});

test("it answers as the memory store does, wherever its indexes have got to", async () => {
  const storage = sqliteStorage(join(tempDir(), "a.db"));
  const bound = fc.option(fc.nat(900), { nil: undefined });
  const stream = fc.constantFrom(undefined, "s0", "s2");
  const query = fc.record({ stream, after: bound, before: bound, limit: fc.nat(400), reverse: fc.boolean() });
  let sessions = 0;
  const agree = async ([streams, steps]) => {
    const handles = [await open(storage, `s${sessions++}`), await open(memoryStorage())];
    const reader = await open(storage, `s${sessions - 1}`, { readOnly: true });
    const both = async (call) => expect(await call(handles[0])).toEqual(await call(handles[1]));
    let end = 0;
    for (const [count, asked] of steps) {
      const items = range(end + 1, count).map((item) => ({
        ...item,
        stream: `s${item.seq % streams}`,
        key: `k${(item.seq * 7) % 641}`.padEnd(40, "."),
      }));
      await both((handle) => handle.append(items, { expectedSeq: end, sync: count % 3 === 0 }));
      await both((handle) => handle.read(asked));
      expect(await reader.read(asked)).toEqual(await handles[1].read(asked));
      await both(async (handle) => unwrap(await handle.latest("k1")).sort((a, b) => a.seq - b.seq));
      end += count;
    }
  };
  const steps = fc.array(fc.tuple(fc.nat(200), query), { minLength: 6 });
  // With many streams the tail grows to its limit.
  const long = [300, Array(9).fill([700, { stream: "s2", limit: 400, reverse: true }])];
  const histories = fc.tuple(fc.constantFrom(3, 20), steps);
  await fc.assert(fc.asyncProperty(histories, agree), { seed: 1, numRuns: 20, examples: [[long]] });
});

test.each([
  ["13.2.0", { node: "20.19.0" }, /13\.2\.0 needs Node 22.*better-sqlite3@12/],
  ["12.11.1", { node: "24.3.0", bun: "1.3.0" }, /on Bun.*better-sqlite3@13/],
  ["12.11.1", { node: "24.3.0", deno: "2.5.0" }, /on Deno.*better-sqlite3@13/],
])("better-sqlite3 %s on %j is refused before it is loaded, with the cure", async (version, runtime, message) => {
  const require = (id) => (id === "manifest" ? { version } : expect.unreachable());
  await expect(loadDriver(Object.assign(require, { resolve: () => "manifest" }), runtime)).rejects.toThrow(message);
});

test.for([
  ["The module 'x.node'\nwas compiled for another Node.", "The module 'x.node' was compiled for another Node. Run"],
  ["Cannot find module 'x'\nRequire stack:\n- /app/y.js", "Cannot find module 'x'. Run"],
])("a driver that does not load is refused with the whole reason: %j", async ([cause, message]) => {
  function require() {
    throw new Error(cause);
  }
  await expect(loadDriver(Object.assign(require, { resolve: () => "manifest" }), {})).rejects.toThrow(message);
});

test(":memory: is not taken for the name of a file", async () => {
  const storage = sqliteStorage(":memory:");
  unwrap(await append(await open(storage), 0));
  expect([storage.paths, readdirSync(".").includes(":memory:")]).toEqual([undefined, false]);
});
