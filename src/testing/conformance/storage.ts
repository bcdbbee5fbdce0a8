import assert from "node:assert/strict";
import {
  type Item,
  type ReadQuery,
  type Result,
  type SessionError,
  type Storage,
  type StorageHandle,
  unwrap,
} from "../../core/ports/index.js";
import { CATALOGUE_CHECKS, type Subject } from "./catalogue.js";

type Draft = [stream: string, key?: string, body?: string];

const READER = { readOnly: true };
const ODD_TEXT = ["a", "A", "a ", "a%", "a_", "a*", 'a"', "a'", "a\\", "é", "e\u0301", "1", "01", "NULL", "__proto__"];
const WIDE_TEXT = ["a\uffff", "a😀", "a\u{10ffff}", "a\u{10ffff}z", "a\u2028"];
// Too varied to compress into an index entry.
const LONG = Array.from({ length: 3000 }, (_, at) => ((at * 2654435761) % 1679609).toString(36)).join("");

const CHECKS: Record<string, (subject: Subject) => Promise<void>> = {
  async "a new session is empty"({ storage, open }) {
    assert.deepEqual(unwrap(await storage.list()), []);
    const writer = await open();
    assert.deepEqual(await readAll(writer), []);
    assert.deepEqual(await latest(writer, ""), []);
    assert.deepEqual(await idsOf(storage), ["s"]);
  },

  async "items outlast their handle, synced or not, and the log goes on from them"({ open }) {
    const first = await open();
    const items = [...(await add(first, 0, [["a", "k"], ["b"]], true)), ...(await add(first, 2, [["a"]]))];
    unwrap(await first.close());
    const second = await open();
    items.push(...(await add(second, 3, [["b", "k"]])));
    assert.deepEqual(await readAll(second), items);
    assert.deepEqual(await latest(second, "k"), items.slice(3));
  },

  async "an empty batch syncs and adds nothing"({ open }) {
    const writer = await open();
    await add(writer, 0, [], true);
    const items = await add(writer, 0, [["a"]]);
    await add(writer, 1, [], true);
    assert.deepEqual(await readAll(writer), items);
  },

  async "a body comes back exactly as it was given"({ open }) {
    const bodies = [
      '{"b":1, "a":1.0,"a":1e400}',
      " null ",
      '"\\u0000\\ud800\\n"',
      '"\u2028é😀"',
      `"${"x".repeat(2e6)}"`,
    ];
    const writer = await open();
    const drafts = bodies.map((body): Draft => ["a", undefined, body]);
    const items = await add(writer, 0, drafts);
    assert.deepEqual(await readAll(await open("s", READER)), items);
  },

  async "read honours stream, bounds, limit and direction"({ open }) {
    const writer = await open();
    const items = await addMany(writer);
    for (const stream of [undefined, "s1", "missing"]) {
      for (const bounds of [{}, { after: 4 }, { before: 8 }, { after: 250, before: 590 }, { after: 7, before: 8 }]) {
        const { after = 0, before = Number.POSITIVE_INFINITY }: Partial<ReadQuery> = bounds;
        const all = items.filter(
          (item) => item.seq > after && item.seq < before && item.stream === (stream ?? item.stream),
        );
        const query = stream === undefined ? bounds : { ...bounds, stream };
        assert.deepEqual(await readAll(writer, query), all, `read(${JSON.stringify(query)})`);
        assert.deepEqual(await readAll(writer, { ...query, reverse: true }), all.reverse());
      }
    }
  },

  async "latest gives the newest item of each key with the prefix"({ open }) {
    const writer = await open();
    const items = await addMany(writer);
    for (const prefix of ["", "k/", "k/1", "k/1/", "k/1/x", "K/", "/", "l"]) {
      assert.deepEqual(await latest(writer, prefix), newest(items, prefix), `latest("${prefix}")`);
    }
  },

  async "streams and keys are plain text of any length"({ open }) {
    const names = [...ODD_TEXT, ...WIDE_TEXT, "", `${LONG}1`, `${LONG}2`];
    const writer = await open();
    const drafts = names.map((name): Draft => [name, name]);
    const items = await add(writer, 0, drafts);
    for (const item of items) assert.deepEqual(await readAll(writer, { stream: item.stream }), [item]);
    for (const prefix of [...names, LONG]) assert.deepEqual(await latest(writer, prefix), newest(items, prefix));
  },

  async "any text is a session id, and sessions share nothing"({ storage, open }) {
    const ids = ["", "a", "A", "a ", "a\0", "a\0b", "../a", "a/b", ".", "con", "'; --", "\ud800", "\ud801", "\ufffd"];
    ids.push("é", "e\u0301", "__proto__", `${LONG}1`, `${LONG}2`);
    for (const [at, id] of ids.entries()) {
      const writer = await open(id);
      await add(writer, 0, [["a", "k", `${at}`]]);
      unwrap(await writer.close());
    }
    assert.deepEqual(await idsOf(storage), ids.toSorted());
    for (const [at, id] of ids.entries()) {
      const reader = await open(id, READER);
      const items = [{ seq: 1, stream: "a", key: "k", body: `${at}` }];
      assert.deepEqual([await readAll(reader, { stream: "a" }), await latest(reader, "k")], [items, items]);
    }
  },

  async "an append that expects another end is fenced and adds nothing"({ open }) {
    for (const expectedSeq of [0, 1, 3]) {
      const writer = await open(`s${expectedSeq}`);
      const items = await add(writer, 0, [["a"], ["a"]]);
      const stale = numbered(expectedSeq, [["b", "k"], ["b"], ["b"]]);
      refused(await writer.append(stale, { expectedSeq, sync: false }), "session_fenced");
      assert.deepEqual([await readAll(writer), await latest(writer, "")], [items, []]);
    }
  },

  async "a second writer is refused until the first has closed"({ storage, open }) {
    const first = await open();
    await assert.rejects(open(), { code: "session_locked" });
    await assert.rejects(open(), { code: "session_locked" }, "a refusal must not release the lock");
    refused(await storage.delete("s"), "session_locked");
    await open("another");
    await add(first, 0, [["a"]]);
    unwrap(await first.close());
    await open();
    unwrap(await first.close());
    await assert.rejects(open(), { code: "session_locked" }, "closing twice must not release the next writer's lock");
  },

  async "of several writers that race for a new session, one gets it"({ open }) {
    const results = await Promise.allSettled([open(), open(), open(), open()]);
    const refusals = results.flatMap((result) => (result.status === "rejected" ? [result.reason.code] : []));
    assert.deepEqual(refusals, ["session_locked", "session_locked", "session_locked"]);
  },

  async "a reader creates nothing, takes no lock and cannot append"({ storage, open }) {
    await assert.rejects(open("s", READER), { code: "session_not_found" });
    assert.deepEqual(await idsOf(storage), []);
    unwrap(await (await open()).close());
    const reader = await open("s", READER);
    refused(await reader.append(numbered(0, [["a"]]), { expectedSeq: 0, sync: true }), "session_read_only");
    assert.deepEqual(await readAll(await open()), []);
    unwrap(await reader.close());
    await assert.rejects(open(), { code: "session_locked" }, "a reader's close must not release the lock");
  },

  async "a reader follows a live writer, and never sees part of a batch"({ open }) {
    const writer = await open();
    const reader = await open("s", READER);
    for (let end = 0; end < 30; end += 3) {
      let appending = true;
      const added = add(writer, end, [["a"], ["b"], ["a", "k"]]).finally(() => {
        appending = false;
      });
      const seen: number[] = [];
      while (appending && seen.length < 20)
        seen.push(unwrap(await reader.read({ limit: 1, reverse: true }))[0]?.seq ?? 0);
      const items = await added;
      for (const seq of seen) assert.ok(seq === end || seq === end + 3, `saw the log end at ${seq}, inside a batch`);
      assert.deepEqual(await latest(reader, "k"), items.slice(2));
      assert.deepEqual(await readAll(reader, { after: end }), items);
    }
  },

  async "a closed handle refuses every call"({ open }) {
    for (const handle of [await open(), await open("s", READER)]) {
      unwrap(await handle.close());
      refused(await handle.append(numbered(0, [["a"]]), { expectedSeq: 0, sync: false }), "session_closed");
      refused(await handle.read({ limit: 1 }), "session_closed");
      refused(await handle.latest(""), "session_closed");
    }
  },

  async "list says about when each session was written"({ storage, open }) {
    await add(await open(), 0, [["a"]], true);
    const [info] = unwrap(await storage.list());
    assert.ok(info && Math.abs(info.updatedAt - Date.now()) < 600_000, "updatedAt must be in Unix milliseconds");
  },

  async "delete removes one session, whose id can then be used afresh"({ storage, open }) {
    refused(await storage.delete("s"), "session_not_found");
    const kept = await open("kept");
    const items = await add(kept, 0, [["s1", "k/1/"]]);
    const writer = await open();
    await addMany(writer);
    unwrap(await writer.close());
    unwrap(await storage.delete("s"));
    refused(await storage.delete("s"), "session_not_found");
    assert.deepEqual(await idsOf(storage), ["kept"]);
    assert.deepEqual(await readAll(kept), items);
    const fresh = await open();
    const again = await add(fresh, 0, [["s1"]]);
    assert.deepEqual([await readAll(fresh, { stream: "s1" }), await latest(fresh, "")], [again, []]);
  },
};

/**
 * The checks that every `Storage` must pass, for any test runner: `for (const { name, run } of checks) test(name, run)`.
 * `makeStorage` is called once for each check, and must give an empty store. The checks run in one process, so they
 * cannot show that a lock dies with its process or that a sync reaches the disk. Those of the catalogue pass on a
 * store that has none.
 */
export function storageConformance(
  makeStorage: () => Storage | Promise<Storage>,
): { name: string; run(): Promise<void> }[] {
  return Object.entries({ ...CHECKS, ...CATALOGUE_CHECKS }).map(([name, check]) => ({
    name,
    async run() {
      const storage = await makeStorage();
      const handles: StorageHandle[] = [];
      const open: Subject["open"] = async (id = "s", options = undefined) => {
        const handle = unwrap(await storage.open(id, options));
        handles.push(handle);
        return handle;
      };
      try {
        await check({ storage, open });
      } finally {
        await Promise.allSettled(handles.map((handle) => handle.close()));
      }
    },
  }));
}

function numbered(end: number, drafts: Draft[]): Item[] {
  return drafts.map(([stream, key, body], at) =>
    plain({ seq: end + at + 1, stream, key, body: body ?? `[${end + at}]` }),
  );
}

async function add(handle: StorageHandle, end: number, drafts: Draft[], sync = false): Promise<Item[]> {
  unwrap(await handle.append(numbered(end, drafts), { expectedSeq: end, sync }));
  return numbered(end, drafts);
}

/** 600 items in three streams, in large batches and small, with keys that repeat within a batch and across batches. */
async function addMany(handle: StorageHandle): Promise<Item[]> {
  const items: Item[] = [];
  for (const length of [1, 2, 400, 150, 40, 7]) {
    const drafts = Array.from({ length }, (_, at): Draft => [`s${at % 3}`, at % 4 ? `k/${at % 97}/` : undefined]);
    items.push(...(await add(handle, items.length, drafts)));
  }
  return items;
}

async function readAll(handle: StorageHandle, query: Partial<ReadQuery> = {}): Promise<Item[]> {
  const items: Item[] = [];
  for (let bound = {}; ; ) {
    const page = unwrap(await handle.read({ ...query, ...bound, limit: 170 }));
    const last = page.at(-1);
    if (!last) return items;
    assert.ok(page.length <= 170, "read gave more items than its limit");
    assert.ok(!items.some((item) => item.seq === last.seq), "read gave an item twice: both bounds are exclusive");
    items.push(...page.map(plain));
    bound = query.reverse ? { before: last.seq } : { after: last.seq };
  }
}

const bySeq = (a: Item, b: Item) => a.seq - b.seq;
const plain = ({ seq, stream, key, body }: Item): Item => ({ seq, stream, ...(key !== undefined && { key }), body });
const idsOf = async (storage: Storage) => Array.from(unwrap(await storage.list()), (info) => info.id).sort();

async function latest(handle: StorageHandle, prefix: string): Promise<Item[]> {
  return Array.from(unwrap(await handle.latest(prefix)), plain).sort(bySeq);
}

function newest(items: Item[], prefix: string): Item[] {
  const matching = items.filter((item) => item.key?.startsWith(prefix));
  return [...new Map(matching.map((item) => [item.key, item])).values()].sort(bySeq);
}

function refused(result: Result<unknown, SessionError>, code: SessionError["code"]): void {
  assert.ok(!result.ok, `expected the error ${code}, but the call succeeded`);
  assert.equal(result.error.code, code);
  assert.equal(result.error.name, "SessionError");
}
