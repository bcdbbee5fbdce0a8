import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, item, open, readAll, tempDir } from "./fixtures.js";
import { start, testAcrossProcesses } from "./processes.js";

const posixTest = test.skipIf(process.platform === "win32");
const everythingIn = (dir) => readdirSync(dir, { recursive: true }).map((name) => join(dir, name));

describe.each([
  ["sqlite", sqliteStorage],
  ["jsonl", jsonlStorage],
])("%s", (kind, storageAt) => {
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

  test("a deleted session leaves no text in any file, though others are open and share its pages", async () => {
    const place = makePlace();
    const storage = storageAt(place);
    const ids = Array.from({ length: kind === "sqlite" ? 24 : 2 }, (_, at) => `<id ${at}>`);
    const handles = await Promise.all(ids.map((id) => open(storage, id)));
    const sizes = fc.sample(fc.noBias(fc.nat(400)), { seed: 1, numRuns: 150 * ids.length });
    for (let end = 0; end < 300; end += 2) {
      const appends = ids.map((id, at) => {
        const body = JSON.stringify(id.repeat(1 + Math.floor(sizes.pop() ** 3 / 1e5)));
        const items = [1, 2].map((step) => ({ seq: end + step, stream: id, key: `${id}${end}`, body }));
        const summary = { state: "idle", needsPerson: false, body };
        return handles[at].append(items, { expectedSeq: end, sync: false, ...(end % 50 === 0 && { summary }) });
      });
      (await Promise.all(appends)).forEach(unwrap);
    }
    const files = () => everythingIn(dirname(place)).filter((path) => statSync(path).isFile());
    const holding = (text) => files().filter((path) => readFileSync(path).includes(text));
    expect(holding(ids[0])).not.toEqual([]);
    for (let at = 0; at < ids.length; at += 2) {
      unwrap(await handles[at].close());
      unwrap(await storage.delete(ids[at]));
      unwrap(await append(handles[at + 1], 300));
      expect(holding(ids[at])).toEqual([]);
    }
    for (let at = 1; at < ids.length; at += 2) expect(await readAll(handles[at])).toHaveLength(301);
  }, 60_000);

  test("the catalogue follows another process's open session, and its death", async () => {
    const place = makePlace();
    const storage = storageAt(place);
    onTestFinished(storage.hold());
    await open(storage, "mine");
    const due = async () => unwrap(await storage.catalogue({ dueBy: 9, limit: 9 })).sessions;
    const other = start("summarise", kind, place);
    await other.spoke;
    expect(await due()).toMatchObject([{ id: "s", summary: { dueAt: 1 } }]);
    other.child.stdin.end();
    await other.ended;
    expect(await due()).toMatchObject([{ id: "s", summary: { dueAt: 2 } }]);
  });

  test("a writer that may not create a session creates nothing", async () => {
    const dir = tempDir();
    expect(await storageAt(join(dir, "store")).open("s", { create: false })).toMatchObject(
      failure("session_not_found"),
    );
    expect(readdirSync(dir)).toEqual([]);
  });

  test("a page of large items is cut short, and paging still gives them all", async () => {
    const handle = await open(storageAt(makePlace()));
    const items = Array.from({ length: 5 }, (_, at) => item(at + 1, `"${String(at).repeat(3e6)}"`));
    unwrap(await handle.append(items, { expectedSeq: 0, sync: false }));
    expect(unwrap(await handle.read({ limit: 1000 })).length).toBe(3);
    expect((await readAll(handle)).map(({ body }, at) => body === items[at].body)).toEqual(Array(5).fill(true));
  });

  test.each([{ stream: "a\tb" }, { key: "\ud800" }, { body: "[\n]" }, { body: '"\ud800"' }])(
    "the item %j is refused",
    async (bad) => {
      const handle = await open(storageAt(makePlace()));
      const result = await handle.append([item(1), { ...item(2), ...bad }], { expectedSeq: 0, sync: false });
      expect(result).toMatchObject(failure("storage_failed", /Nothing of this batch/));
      expect(await readAll(handle)).toEqual([]);
    },
  );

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
