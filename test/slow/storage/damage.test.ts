// Whichever byte of a store changes, it gives what was stored or `session_corrupt`, and never anything else.
import { cpSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { jsonlStorage } from "../../../src/adapters/storage/jsonl/storage.js";
import { sqliteStorage } from "../../../src/adapters/storage/sqlite/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { append, failure, open, range, readAll, tempDir } from "../../adapters/storage/fixtures.js";

const RUNS = Number(process.env.DAMAGE_RUNS ?? 100);
const IDS = ["a", "b"];
const SUMMARY = { state: "waiting", dueAt: 5, needsPerson: true, body: '{"order":1042}' };

/** Two sessions, one long enough to be indexed. Gives the directory as closing leaves it, and as a crash would. */
async function build(storageIn) {
  const [closed, crashed] = [tempDir(), tempDir()];
  const handles = await Promise.all(IDS.map((id) => open(storageIn(closed), id)));
  for (const [at, sizes] of [[280, 9], [7]].entries()) {
    let end = 0;
    for (const size of sizes) {
      const items = range(end + 1, size).map((item) => ({
        ...item,
        stream: `s${item.seq % 2}`,
        key: `once/${item.seq % 250}/`,
      }));
      unwrap(await handles[at].append(items, { expectedSeq: end, sync: true, summary: SUMMARY }));
      end += size;
    }
  }
  cpSync(closed, crashed, { recursive: true });
  for (const handle of handles) unwrap(await handle.close());
  return { closed, crashed };
}

/** The answer to each question that can be put to the store, or the error's code. */
async function answers(storage, options) {
  const release = storage.hold();
  const found = {};
  const ask = async (name, result, shape = (value) => value) => {
    const { ok, value, error } = await result;
    found[name] = ok ? shape(value) : error.code;
    return value;
  };
  await ask("list", storage.list(), (all) => all.map(({ id }) => id).sort());
  await ask("due", storage.catalogue({ dueBy: 9, limit: 9 }), (page) => page.sessions);
  for (const id of IDS) {
    const handle = await ask(`open ${id}`, storage.open(id, options), () => "open");
    if (!handle) continue;
    await ask(`all ${id}`, handle.read({ limit: 1000 }));
    await ask(`last ${id}`, handle.read({ limit: 1, reverse: true }));
    await ask(`stream ${id}`, handle.read({ stream: "s1", limit: 1000, reverse: true }));
    for (const key of ["once/", "once/3/", "once/99/", "once/999/"]) {
      await ask(`${key} ${id}`, handle.latest(key), (items) => items.sort((a, b) => a.seq - b.seq));
    }
    await handle.close();
  }
  await release();
  return found;
}

describe.each([
  ["SQLite", (dir) => sqliteStorage(join(dir, "a.db"))],
  ["JSONL", jsonlStorage],
])("%s", (kind, storageIn) => {
  test.each(["closed", "crashed"])(
    "a changed byte in a store that is %s is noticed or harmless",
    async (state) => {
      const original = (await build(storageIn))[state];
      const dir = join(tempDir(), "store");
      const restore = () => {
        rmSync(dir, { recursive: true, force: true });
        cpSync(original, dir, { recursive: true });
      };
      restore();
      const stored = await answers(storageIn(dir), {});
      // Most of a database is zeros, and the structure of a page is at its start.
      const places = readdirSync(original, { recursive: true })
        .filter((name) => statSync(join(original, name)).isFile() && !name.endsWith("-shm"))
        .flatMap((name) => {
          const bytes = readFileSync(join(original, name));
          const used = [...bytes.keys()].filter((at) => bytes[at] !== 0 || bytes[at + 1]);
          return [used, used.filter((at) => at % 4096 < 24)].map((offsets) => ({ name, offsets }));
        })
        .filter(({ offsets }) => offsets.length > 0);
      let noticed = 0;

      async function flip(which, where, mask, readOnly) {
        const { name, offsets } = places[which % places.length];
        const at = offsets[where % offsets.length];
        restore();
        const bytes = readFileSync(join(dir, name));
        bytes[at] ^= mask;
        writeFileSync(join(dir, name), bytes);
        // A header that names another program or a newer format is refused as that.
        const isHeader = at < (kind === "SQLite" ? 100 : 30);
        const refusals = [
          "session_corrupt",
          ...(isHeader ? ["not_a_store", "unsupported_format", "storage_failed"] : []),
        ];
        const found = await answers(storageIn(dir), { readOnly });
        const whole = IDS.filter((id) => found[`open ${id}`] === "open");
        for (const [question, answer] of Object.entries(found)) {
          const why = `${question} with byte ${at} of ${name} changed`;
          if (refusals.includes(answer)) noticed++;
          else if (question === "due") {
            const ids = answer.map(({ id }) => id);
            expect(ids, why).toEqual(expect.arrayContaining(whole));
            expect(IDS, why).toEqual(expect.arrayContaining(ids));
            for (const { summary = SUMMARY } of answer) expect(summary, why).toEqual(SUMMARY);
          } else if (!isDeepStrictEqual(answer, stored[question])) expect(answer, why).toEqual(stored[question]);
        }
      }

      const any = fc.noBias(fc.nat());
      const mask = fc.oneof(
        fc.nat(7).map((bit) => 1 << bit),
        fc.integer({ min: 1, max: 255 }),
      );
      await fc.assert(fc.asyncProperty(any, any, mask, fc.boolean(), flip), {
        seed: 1,
        numRuns: RUNS,
        endOnFailure: true,
      });
      expect(noticed).toBeGreaterThan(RUNS / 10);
    },
    600_000,
  );
});

test("a damaged write-ahead log is refused each time, until its owner accepts the loss", async () => {
  const { crashed } = await build((dir) => sqliteStorage(join(dir, "a.db")));
  const storage = sqliteStorage(join(crashed, "a.db"));
  const log = readFileSync(join(crashed, "a.db-wal"));
  log[log.length - 1] ^= 1;
  writeFileSync(join(crashed, "a.db-wal"), log);
  for (const readOnly of [true, false]) {
    expect(await storage.open("b", { readOnly })).toMatchObject(failure("session_corrupt", /remove .*synced/));
  }
  rmSync(join(crashed, "a.db-locks", "synced"));
  const writer = await open(storage, "b");
  expect(await readAll(writer)).toEqual([]);
  unwrap(await append(writer, 0));
});
