import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, item, open, range, readAll, tempDir } from "./fixtures.js";
import { start, testAcrossProcesses } from "./processes.js";

const posixTest = test.skipIf(process.platform === "win32");
const everythingIn = (dir) => readdirSync(dir, { recursive: true }).map((name) => join(dir, name));

describe.each([
  ["sqlite", sqliteStorage, (place) => `${place}-locks`],
  ["jsonl", jsonlStorage, (place) => join(place, ".locks")],
])("%s", (kind, storageAt, locksOf) => {
  const makePlace = () => join(tempDir(), "store");
  testAcrossProcesses(kind, storageAt, makePlace);

  test("nothing but a writer creates anything", async () => {
    const dir = tempDir();
    const storage = storageAt(join(dir, "a", "store"));
    expect(unwrap(await storage.list())).toEqual([]);
    expect(await storage.open("s", { readOnly: true })).toMatchObject(failure("session_not_found"));
    expect(await storage.delete("s")).toMatchObject(failure("session_not_found"));
    expect(readdirSync(dir)).toEqual([]);
  });

  posixTest("all that it creates is its owner's alone, and its files lie under `paths`", async () => {
    const dir = tempDir();
    const storage = storageAt(join(dir, "a", "b", "store"));
    unwrap(await append(await open(storage, "../../../x"), 0));
    for (const path of everythingIn(dir)) {
      const stats = statSync(path);
      expect(stats.mode & 0o777).toBe(stats.isFile() ? 0o600 : 0o700);
      if (stats.isFile()) expect(path.startsWith(storage.paths[0])).toBe(true);
    }
  });

  posixTest("every spelling of its path shares the locks", async () => {
    const dir = tempDir();
    await open(storageAt(join(dir, "store")));
    symlinkSync(join(dir, "store"), join(dir, "link"));
    symlinkSync(dir, join(dir, "self"));
    for (const place of [join(dir, "link"), join(dir, "self", "store"), relative(".", join(dir, "store"))]) {
      expect(await storageAt(place).open("s")).toMatchObject(failure("session_locked"));
      expect(storageAt(place).paths).toEqual(expect.arrayContaining(storageAt(join(dir, "store")).paths));
    }
  });

  test("the lock holds against other processes after this one was refused it and has read the store", async () => {
    const place = makePlace();
    await open(storageAt(place));
    await storageAt(place).open("s");
    await storageAt(place).list();
    await (await open(storageAt(place), "s", { readOnly: true })).close();
    const other = start("hold", kind, place);
    await other.spoke;
    expect(other.said[0].code).toBe("session_locked");
  });

  posixTest("a writer whose lock file was removed is fenced by the next", async () => {
    const place = makePlace();
    const stale = await open(storageAt(place));
    unwrap(await append(stale, 0));
    rmSync(locksOf(place), { recursive: true });
    const next = await open(storageAt(place));
    expect(await append(stale, 1)).toMatchObject(failure("session_fenced"));
    unwrap(await append(next, 1, 2));
    expect(await readAll(next)).toEqual(range(1, 3));
  });

  test("a writer keeps its lock when its process reads the store's files", async () => {
    const place = makePlace();
    const writer = await open(storageAt(place));
    for (const path of everythingIn(dirname(place))) if (statSync(path).isFile()) readFileSync(path);
    const other = start("hold", kind, place);
    await other.spoke;
    expect(other.said[0].code).toBe("session_locked");
    unwrap(await append(writer, 0));
  });

  test("an open session does not keep its process alive", async () => {
    const holder = start("hold", kind, makePlace());
    await holder.spoke;
    holder.child.stdin.end();
    expect(await holder.ended).toBe(0);
  });

  test("one process has 300 sessions open", async () => {
    const storage = storageAt(makePlace());
    const handles = await Promise.all(Array.from({ length: 300 }, (_, at) => open(storage, `s${at}`)));
    for (const handle of handles) unwrap(await append(handle, 0, 2, false));
    for (const handle of handles) expect(await readAll(handle)).toEqual(range(1, 2));
    expect(unwrap(await storage.list())).toHaveLength(300);
  });

  test("a page of large items is cut short, and paging still gives them all", async () => {
    const handle = await open(storageAt(makePlace()));
    const items = Array.from({ length: 5 }, (_, at) => item(at + 1, `"${String(at).repeat(3e6)}"`));
    unwrap(await handle.append(items, { expectedSeq: 0, sync: false }));
    expect(unwrap(await handle.read({ limit: 1000 })).length).toBe(3);
    expect((await readAll(handle)).map(({ body }, at) => body === items[at].body)).toEqual(Array(5).fill(true));
  });

  test.each([{ stream: "a\tb" }, { key: "\ud800" }, { body: "[\n]" }])("the item %j is refused", async (bad) => {
    const handle = await open(storageAt(makePlace()));
    const result = await handle.append([item(1), { ...item(2), ...bad }], { expectedSeq: 0, sync: false });
    expect(result).toMatchObject(failure("storage_failed", /Nothing of this batch/));
    expect(await readAll(handle)).toEqual([]);
  });

  test.each(["\n", "my notes\n".repeat(500)])("a text file in its place is refused untouched (%#)", async (text) => {
    const dir = tempDir();
    writeFileSync(join(dir, "store"), text);
    const storage = storageAt(join(dir, "store"));
    for (const result of [await storage.open("s"), await storage.list(), await storage.delete("s")]) {
      expect(result).toMatchObject(failure("not_a_store", /store is not a Belay store/));
    }
    expect([readdirSync(dir), readFileSync(join(dir, "store"), "utf8")]).toEqual([["store"], text]);
  });

  posixTest("an unwritable place gets a message that says so", async () => {
    const dir = tempDir();
    const locked = join(dir, "locked");
    mkdirSync(locked, 0o555);
    chmodSync(dir, 0o755);
    const child = start("unprivileged", kind, join(locked, "store"));
    await child.ended;
    expect(child.said).toEqual([{ code: "storage_failed", message: expect.stringMatching(/store.*writable/) }]);
  });

  posixTest("a full disk gets a message that says so, and reopening recovers", async () => {
    const place = makePlace();
    const child = start("flood", kind, place, "s", ["sh", "-c", 'ulimit -f 1000 && exec "$@"', "sh"]);
    expect(await child.ended).toBe(1);
    const [{ end }, error] = child.said.slice(-2);
    expect(error).toEqual({ code: "storage_failed", message: expect.stringMatching(/disk is full/) });
    const handle = await open(storageAt(place));
    expect(await readAll(handle)).toHaveLength(end);
    unwrap(await append(handle, end));
  });
});
