import { fdatasync, fstatSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, item, open, tempDir } from "./fixtures.js";

const synced = vi.hoisted(() => []);
vi.mock("node:fs", async (original) => {
  const note = (fd, done) => {
    synced.push(fstatSync(fd));
    setImmediate(done, null);
  };
  return { ...(await original()), fdatasync: vi.fn(note) };
});

const syncsOf = (path) => synced.filter(({ ino }) => ino === statSync(path).ino);

describe.each([
  ["SQLite", (dir) => sqliteStorage(join(dir, "a.db")), "-wal"],
  ["JSONL", jsonlStorage, ".jsonl"],
])("%s", (_, storageIn, suffix) => {
  test("the log is synced when asked, after the write, and only then", async () => {
    const dir = tempDir();
    const handle = await open(storageIn(dir));
    const log = join(
      dir,
      readdirSync(dir).find((name) => name.endsWith(suffix)),
    );
    synced.length = 0;
    unwrap(await append(handle, 0, 2, false));
    expect(synced).toEqual([]);
    const { size } = statSync(log);
    unwrap(await append(handle, 2, 0, true));
    expect(syncsOf(log)).toHaveLength(1);
    expect(syncsOf(log)[0].size).toBeGreaterThanOrEqual(size);
    const before = statSync(log).size;
    unwrap(await append(handle, 2, 1, true));
    expect(syncsOf(log)[1].size).toBeGreaterThan(before);
  });

  test("after a sync has failed, the writer acknowledges nothing more", async () => {
    const handle = await open(storageIn(tempDir()));
    vi.mocked(fdatasync).mockImplementationOnce((_, done) => done(new Error("EIO: i/o error")));
    expect(await append(handle, 0)).toMatchObject(failure("storage_failed", /EIO/));
    for (const end of [0, 1]) expect(await append(handle, end, 0)).toMatchObject(failure("session_fenced"));
  });

  test.skipIf(process.platform === "win32")("each directory that gained a name is synced", async () => {
    const dir = tempDir();
    synced.length = 0;
    unwrap(await append(await open(storageIn(join(dir, "a", "b"))), 0));
    for (const path of [dir, join(dir, "a"), join(dir, "a", "b")]) expect(syncsOf(path), path).not.toEqual([]);
  });
});

describe("SQLite", () => {
  test.each([
    ["share one sync, whichever object opened them", 100, 1],
    ["take turns of 100", 200, 2],
  ])("sessions that write together %s", async (_, length, syncs) => {
    const file = join(tempDir(), "a.db");
    const handles = await Promise.all(Array.from({ length }, (_, at) => open(sqliteStorage(file), `s${at}`)));
    synced.length = 0;
    (await Promise.all(handles.map((handle) => append(handle, 0)))).forEach(unwrap);
    expect(syncsOf(`${file}-wal`)).toHaveLength(syncs);
  });

  test("a long run of unsynced writes begins a sync, and does not wait for it", async () => {
    const file = join(tempDir(), "a.db");
    const handle = await open(sqliteStorage(file));
    unwrap(await append(handle, 0));
    let finish: () => void;
    vi.mocked(fdatasync).mockImplementationOnce((_, done) => (finish = () => done(null)));
    for (let end = 1; end <= 60; end++) unwrap(await append(handle, end, 1, false));
    expect(finish).toBeDefined();
    finish();
  });

  test("a write does not count on a sync that began before it", async () => {
    const file = join(tempDir(), "a.db");
    const [first, second] = [await open(sqliteStorage(file), "a"), await open(sqliteStorage(file), "b")];
    unwrap(await append(first, 0));
    let finish: () => void;
    vi.mocked(fdatasync).mockImplementationOnce((_, done) => (finish = () => done(null)));
    const slow = append(first, 1);
    await vi.waitFor(() => expect(finish).toBeDefined());
    const later = append(second, 0);
    const reader = await open(sqliteStorage(file), "b", { readOnly: true });
    await vi.waitFor(async () => expect(unwrap(await reader.read({ limit: 1 }))).toHaveLength(1));
    synced.length = 0;
    finish();
    (await Promise.all([slow, later])).forEach(unwrap);
    expect(syncsOf(`${file}-wal`)).toHaveLength(1);
  });

  test("a full log is synced, then the database, and then the new log before it grows", async () => {
    const file = join(tempDir(), "a.db");
    const handle = await open(sqliteStorage(file));
    unwrap(await handle.append([item(1, `"${"x".repeat(5e6)}"`)], { expectedSeq: 0, sync: false }));
    unwrap(await append(handle, 1, 1, false));
    synced.length = 0;
    unwrap(await append(handle, 2, 1, false));
    const [log, database] = [`${file}-wal`, file].map((path) => statSync(path).ino);
    expect(synced.map(({ ino }) => ino).filter((ino) => ino === log || ino === database)).toEqual([log, database, log]);
    expect(syncsOf(file)[0].size).toBeGreaterThan(5e6);
  });
});
