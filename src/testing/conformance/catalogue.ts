import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import {
  type CataloguePage,
  type CatalogueQuery,
  type SessionSummary,
  type Storage,
  type StorageHandle,
  unwrap,
} from "../../core/ports/index.js";

/** What a check of a store works on. */
export interface Subject {
  storage: Storage;
  /** Opens a session, by default "s". It is closed when the check ends. */
  open(id?: string, options?: { readOnly: boolean }): Promise<StorageHandle>;
}

type Find = (query?: Partial<CatalogueQuery>) => Promise<CataloguePage["sessions"]>;

const IDLE: SessionSummary = { state: "idle", needsPerson: false, body: '{"b":1, "a":"é😀"}' };
const waiting = (dueAt: number): SessionSummary => ({ ...IDLE, state: "waiting", dueAt });

const CHECKS: Record<string, (subject: Subject, find: Find) => Promise<void>> = {
  async "the catalogue has a session's newest summary, while it is open and after"({ open }, find) {
    const writer = await open();
    const stored = async () => (await find()).map(({ summary }) => summary && JSON.parse(JSON.stringify(summary)));
    assert.deepEqual(await stored(), [undefined]);
    await append(writer, 0, waiting(0));
    assert.deepEqual(await stored(), [waiting(0)]);
    await append(writer, 1, undefined);
    assert.deepEqual(await stored(), [waiting(0)], "a batch with no summary must leave it as it is");
    unwrap(await writer.append([], { expectedSeq: 2, sync: false, summary: IDLE }));
    assert.deepEqual(await stored(), [IDLE], "a batch with no items must store its summary");
    await assert.rejects(append(writer, 9, waiting(1)), { code: "session_fenced" });
    unwrap(await writer.close());
    await append(await open(), 2, undefined);
    assert.deepEqual(await stored(), [IDLE]);
  },

  async "the catalogue finds what matches, newest first or in order of when it is due"({ open }, find) {
    const sessions: [string, SessionSummary?][] = [
      ["a/1", waiting(20)],
      ["a/2", { ...IDLE, needsPerson: true }],
      ["A/3", { ...waiting(10), state: "running" }],
      ['a"%'],
      ["b", { ...waiting(30), needsPerson: true }],
    ];
    const writers = await Promise.all(sessions.map(([id]) => open(id)));
    for (const [at, [id, summary]] of sessions.entries()) {
      // File systems keep times in steps of up to 10 ms.
      await setTimeout(15);
      if (summary) await append(writers[at] as StorageHandle, 0, summary);
      else await open(`${id}!`);
    }
    const expectations: [Partial<CatalogueQuery>, string[]][] = [
      [{ state: "waiting" }, ["b", "a/1"]],
      [{ state: "idle" }, ["a/2"]],
      [{ prefix: "a/" }, ["a/2", "a/1"]],
      [{ prefix: 'a"' }, ['a"%!', 'a"%']],
      [{ prefix: "a%" }, []],
      [{ needsPerson: true }, ["b", "a/2"]],
      [{ needsPerson: true, prefix: "a", state: "idle" }, ["a/2"]],
      [{ dueBy: 20 }, ["A/3", "a/1"]],
      [{ dueBy: 99, state: "waiting" }, ["a/1", "b"]],
      [{ dueBy: 9 }, []],
      [{ unsummarised: true }, ['a"%!', 'a"%']],
      [{}, ["b", 'a"%!', "A/3", "a/2", "a/1", 'a"%']],
    ];
    for (const [query, ids] of expectations) assert.deepEqual(idsOf(await find(query)), ids, JSON.stringify(query));
  },

  async "the catalogue's pages give each session once, also those of one moment"({ open }, find) {
    const ids = Array.from({ length: 12 }, (_, at) => `s${at}`).sort();
    await Promise.all(ids.map(async (id) => append(await open(id), 0, waiting(5))));
    for (const query of [{}, { dueBy: 5 }, { prefix: "s" }]) {
      assert.deepEqual(idsOf(await find({ ...query, limit: 4 })).sort(), ids, JSON.stringify(query));
    }
  },

  async "a deleted session leaves the catalogue"({ storage, open }, find) {
    const writer = await open();
    await append(writer, 0, waiting(1));
    unwrap(await writer.close());
    unwrap(await storage.delete("s"));
    assert.deepEqual(await find(), []);
    await open();
    assert.deepEqual(await find({ dueBy: 1 }), []);
  },
};

/** They pass on a store that has no catalogue. */
export const CATALOGUE_CHECKS = Object.fromEntries(
  Object.entries(CHECKS).map(([name, check]) => [
    name,
    async (subject: Subject) => {
      const catalogue = subject.storage.catalogue?.bind(subject.storage);
      if (catalogue) await check(subject, (query) => findAll(catalogue, { limit: 100, ...query }));
    },
  ]),
);

async function findAll(catalogue: NonNullable<Storage["catalogue"]>, query: CatalogueQuery) {
  const found: CataloguePage["sessions"] = [];
  for (let page = unwrap(await catalogue(query)); ; page = unwrap(await catalogue({ ...query, cursor: page.cursor }))) {
    assert.ok(page.sessions.length <= query.limit, "a page holds more sessions than its limit");
    assert.ok(!page.sessions.some(({ id }) => idsOf(found).includes(id)), "a session came twice");
    found.push(...page.sessions);
    if (page.cursor === undefined) return found;
  }
}

const idsOf = (sessions: { id: string }[]) => sessions.map(({ id }) => id);

async function append(writer: StorageHandle, end: number, summary: SessionSummary | undefined): Promise<void> {
  const items = [{ seq: end + 1, stream: "a", body: "1" }];
  unwrap(await writer.append(items, { expectedSeq: end, sync: false, ...(summary && { summary }) }));
}
