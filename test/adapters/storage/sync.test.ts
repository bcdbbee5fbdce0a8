import { fdatasyncSync, fstatSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, open, tempDir } from "./fixtures.js";

const synced = vi.hoisted(() => []);
vi.mock("node:fs", async (original) => {
  const note = (fd) => void synced.push(fstatSync(fd));
  return { ...(await original()), fdatasyncSync: vi.fn(note), fsyncSync: note };
});

describe.each([
  ["SQLite", (dir) => sqliteStorage(join(dir, "a.db")), "-wal"],
  ["JSONL", jsonlStorage, ".jsonl"],
])("%s", (_, storageIn, suffix) => {
  test("the log is synced when asked, after the write, and only then", async () => {
    const dir = tempDir();
    const handle = await open(storageIn(dir));
    const name = readdirSync(dir).find((other) => other.endsWith(suffix));
    const log = () => statSync(join(dir, name));
    synced.length = 0;
    unwrap(await append(handle, 0, 2, false));
    expect(synced).toEqual([]);
    const { ino, size } = log();
    unwrap(await append(handle, 2, 0, true));
    expect(synced).toMatchObject([{ ino, size }]);
    const before = log().size;
    unwrap(await append(handle, 2, 1, true));
    expect(synced[1].size).toBeGreaterThan(before);
  });

  test("after a sync has failed, the writer acknowledges nothing more", async () => {
    const handle = await open(storageIn(tempDir()));
    vi.mocked(fdatasyncSync).mockImplementationOnce(() => {
      throw new Error("EIO: i/o error");
    });
    expect(await append(handle, 0)).toMatchObject(failure("storage_failed", /EIO/));
    for (const end of [0, 1]) expect(await append(handle, end, 0)).toMatchObject(failure("session_fenced"));
  });
});

test.skipIf(process.platform === "win32")("each directory that gained a name is synced", async () => {
  const dir = tempDir();
  synced.length = 0;
  await open(jsonlStorage(join(dir, "a", "b")));
  const wanted = [dir, join(dir, "a"), join(dir, "a", "b")].map((path) => statSync(path).ino);
  expect(synced.map(({ ino }) => ino)).toEqual(expect.arrayContaining(wanted));
});
