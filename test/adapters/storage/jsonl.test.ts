import {
  appendFileSync,
  copyFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, item, open, range, readAll, tempDir } from "./fixtures.js";

const READER = { readOnly: true };

/** A closed session of batches of two items, the first `synced` of them synced. `ends` has each batch's last byte. */
async function session(batches, synced = batches) {
  const dir = tempDir();
  const storage = jsonlStorage(dir);
  const handle = await open(storage);
  const named = (suffix) => readdirSync(dir).flatMap((name) => (name.endsWith(suffix) ? join(dir, name) : []));
  const [file] = named(".jsonl");
  const ends = [readFileSync(file).length];
  for (let at = 0; at < batches; at++) {
    unwrap(await append(handle, at * 2, 2, at < synced));
    ends.push(readFileSync(file).length);
  }
  // As a crash would leave it: closing syncs the rest.
  const bytes = readFileSync(file);
  unwrap(await handle.close());
  writeFileSync(file, bytes);
  return { dir, storage, file, ends, bytes, setAside: () => named(".damaged") };
}

/** What a session holds, or the error that refuses it. A writer also shows that the log goes on from there. */
async function contents(storage, options = {}) {
  const result = await storage.open("s", options);
  if (!result.ok) return result.error;
  const items = await readAll(result.value);
  if (!options.readOnly) unwrap(await append(result.value, items.length));
  unwrap(await result.value.close());
  if (!options.readOnly) expect(await contents(storage, READER)).toEqual(range(1, items.length + 1));
  return items;
}

test("a file is plain JSON Lines", async () => {
  const lines = (await session(1)).bytes.toString().trim().split("\n");
  const crc = expect.stringMatching(/^[0-9a-f]{8}$/);
  expect(lines.map((line) => JSON.parse(line))).toEqual([
    { belay: "session", format: 2, id: "s" },
    { seq: 1, stream: "main", key: "k/1/", more: true, body: { n: 1 }, crc },
    { seq: 2, stream: "main", key: "k/2/", body: { n: 2 }, crc },
    { synced: 2, crc },
  ]);
});

test("a file cut at any byte keeps its whole batches, even one without its newline", async () => {
  const { storage, file, bytes, ends } = await session(2, 0);
  onTestFinished(storage.hold());
  for (let size = ends[0] - 1; size <= bytes.length; size++) {
    writeFileSync(file, bytes.subarray(0, size));
    const kept = range(1, 2 * ends.findLastIndex((end) => end - 1 <= size));
    expect(await contents(storage, READER)).toEqual(kept);
    expect(readFileSync(file)).toHaveLength(size);
    // A writer costs far more, so it meets each end of a line, and a few cuts between.
    if (size % 16 === 0 || bytes.subarray(size - 2, size + 1).includes("\n"))
      expect(await contents(storage)).toEqual(kept);
  }
});

test("a hole after the last sync is set aside with all that follows, until the session is deleted", async () => {
  const { storage, file, bytes, ends, setAside } = await session(4, 1);
  writeFileSync(file, bytes.fill(0, ends[2] + 5, ends[2] + 30));
  expect(await contents(storage)).toEqual(range(1, 4));
  expect(setAside().map((path) => readFileSync(path))).toEqual([bytes.subarray(ends[2])]);
  unwrap(await storage.delete("s"));
  expect(setAside()).toEqual([]);
});

test.each([
  ["an edited line", (text) => text.replace('{"n":3}', '{"n":9}'), 5],
  ["an edit in the last synced batch", (text) => text.replace('{"n":6}', '{"n":9}'), 9],
  ["a lost newline before the last sync", (text) => text.replace('\n{"synced":6', '{"synced":6'), 9],
  ["a missing line", (text) => text.replace(/\{"seq":3.*\n/, ""), 5],
  ["a missing last batch", (text) => text.replace(/\{"seq":[56].*\n/g, ""), 8],
  ["a file that another program has reformatted", (text) => text.replaceAll('":', '": '), 2],
  ["a repeated line", (text) => text.replace(/\{"seq":3.*\n/, "$&$&"), 6],
])("%s is refused, naming the line, and nothing is overwritten", async (_, change, line) => {
  const { storage, file, bytes, setAside } = await session(3);
  writeFileSync(file, change(bytes.toString()));
  for (const options of [READER, {}, {}]) {
    expect(await storage.open("s", options)).toMatchObject(
      failure("session_corrupt", `jsonl is damaged at line ${line} `),
    );
  }
  expect([readFileSync(file, "utf8"), setAside()]).toEqual([change(bytes.toString()), []]);
});

test.each([
  ["a BOM", (text) => `\ufeff${text}`],
  ["CRLF", (text) => text.replaceAll("\n", "\r\n")],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n \n\n")}`],
  ["no last newline", (text) => text.trimEnd()],
  ["all of these", (text) => `\ufeff\r\n${text.replaceAll("\n", " \r\n\r\n").trimEnd()}`],
])("a file saved again with %s reads the same", async (_, change) => {
  const { storage, file, bytes, setAside } = await session(3);
  writeFileSync(file, change(bytes.toString()));
  expect(unwrap(await storage.list())).toMatchObject([{ id: "s" }]);
  expect([await contents(storage), setAside()]).toEqual([range(1, 6), []]);
});

test("random damage gives a refusal or whole batches, and never drops what was synced", async () => {
  const { storage, file, bytes, ends } = await session(6, 3);
  onTestFinished(storage.hold());
  const lastSync = bytes.lastIndexOf('{"synced"');
  const noise = fc.oneof(fc.uint8Array({ maxLength: 9 }), fc.nat(6000).map(Buffer.alloc));
  const survive = async (at, removed, inserted) => {
    const cut = at < lastSync ? Math.min(at + removed, lastSync) : at + removed;
    const damaged = Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(cut)]);
    writeFileSync(file, damaged);
    const result = await contents(storage);
    if (Array.isArray(result)) {
      const sound = Math.max(
        3,
        ends.findLastIndex((end) => end <= at),
      );
      expect(result.length).toBeGreaterThanOrEqual(2 * sound);
      expect(result).toEqual(range(1, result.length - (result.length % 2)));
    } else {
      expect(at).toBeLessThan(ends[3]);
      expect(["session_corrupt", "not_a_store", "unsupported_format"]).toContain(result.code);
      expect(readFileSync(file).equals(damaged)).toBe(true);
    }
  };
  const property = fc.asyncProperty(fc.noBias(fc.nat(bytes.length)), fc.nat(200), noise, survive);
  await fc.assert(property, { seed: 1, numRuns: 80 });
});

test("a reader waits for the rest of a batch that is being written", async () => {
  const { storage, file, bytes, ends } = await session(2, 0);
  truncateSync(file, ends[2] - 20);
  const reader = await open(storage, "s", READER);
  expect(await readAll(reader)).toEqual(range(1, 2));
  appendFileSync(file, bytes.subarray(ends[2] - 20));
  expect(await readAll(reader)).toEqual(range(1, 4));
});

test.skipIf(process.platform === "win32")("a writer is fenced when an editor replaces its file", async () => {
  const { storage, file } = await session(1);
  const writer = await open(storage);
  copyFileSync(file, `${file}~`);
  renameSync(`${file}~`, file);
  expect(await append(writer, 2)).toMatchObject(failure("session_fenced", /something else changed/));
});

test.each([
  ['{"belay":"session","format":3,"id":"s"}\n', "unsupported_format", /format 3/],
  ['{"belay":"session","format":1,"id":"t"}\n', "not_a_store", /another session/],
  ['{"my":"data"}\n', "not_a_store", /header/],
  ["", "not_a_store", /header/],
])("a file that holds %j is refused untouched", async (text, code, message) => {
  const { storage, file } = await session(0);
  writeFileSync(file, text);
  expect(await storage.open("s")).toMatchObject(failure(code, message));
  expect(await storage.delete("s")).toMatchObject(failure(code, message));
  expect(readFileSync(file, "utf8")).toBe(text);
});

test("other files in the directory are not sessions", async () => {
  const { dir, storage, file } = await session(1);
  copyFileSync(file, join(dir, "backup.jsonl"));
  writeFileSync(join(dir, "notes.txt"), "hello");
  expect(unwrap(await storage.list())).toMatchObject([{ id: "s" }]);
});

describe("the catalogue", () => {
  const waiting = { state: "waiting", dueAt: 5, needsPerson: false, body: "{}" };
  const due = async (storage) => unwrap(await storage.catalogue({ dueBy: 9, limit: 9 })).sessions;

  async function summarised() {
    const made = await session(1);
    const handle = await open(made.storage);
    unwrap(await handle.append([item(3)], { expectedSeq: 2, sync: false, summary: waiting }));
    unwrap(await handle.close());
    return made;
  }

  test("follows a file that is copied in, overwritten and removed by hand", async () => {
    const { file, bytes } = await summarised();
    const storage = jsonlStorage(tempDir());
    await open(storage, "other");
    const copy = join(storage.paths[0], basename(file));
    copyFileSync(file, copy);
    expect(await due(storage)).toMatchObject([{ id: "s", summary: waiting }]);
    writeFileSync(copy, bytes);
    expect(await due(storage)).toEqual([]);
    rmSync(copy);
    expect(unwrap(await storage.list())).toMatchObject([{ id: "other" }]);
  });

  test.each([
    ["removed", (dir) => rmSync(join(dir, ".belay"), { recursive: true })],
    ["overwritten", (dir) => writeFileSync(join(dir, ".belay", "catalogue.db"), "junk".repeat(2000))],
  ])("is made again from the files when it was %s, and still follows an open session", async (_, harm) => {
    const { dir, storage } = await summarised();
    const writer = await open(storage, "open");
    harm(dir);
    expect(await due(storage)).toMatchObject([{ id: "s", summary: waiting }]);
    unwrap(await writer.append([], { expectedSeq: 0, sync: false, summary: { ...waiting, dueAt: 6 } }));
    expect(await due(storage)).toMatchObject([{ id: "s" }, { id: "open" }]);
  });

  test("lists a session whose header is damaged, which can be deleted but not opened", async () => {
    const { storage, file, bytes } = await session(1);
    writeFileSync(file, bytes.fill("x", 2, 3));
    expect(unwrap(await storage.list())).toMatchObject([{ id: "s" }]);
    expect(await storage.open("s")).toMatchObject(failure("session_corrupt", /line 1 /));
    unwrap(await storage.delete("s"));
  });
});
