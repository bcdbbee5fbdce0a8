import type { Item } from "../../../core/ports/index.js";
import { type Log, MAX_SEQ, PAGE_BYTES, type Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { type StoreDatabase, whenFree } from "./database.js";

/**
 * A commit costs what the pages that it touches cost, so most touch only `items`. The `streams` and `keys` tables
 * catch up once this many items wait, and a read scans those that do.
 */
const INDEX_EVERY = 256;
const TOUCH_EVERY_MS = 1000;

/** SQL for an item's `place`: its session in the high bits and its `seq` in the low, so a session is one range. */
export const place = (seq: string | number) => `((@session << 32) + CAST(${seq} AS INTEGER))`;

const SEQ = `place & ${MAX_SEQ}`;
// Each column that crosses into JavaScript costs about a microsecond, so a row is one text, parted by tabs.
const item = (body: string) => `SELECT concat(${SEQ}, '\t', items.stream, '\t', '=' || items.key, '\t', ${body})`;
// A query leaves out large bodies, which bounds its memory. They are then read one by one until the page is full.
const PAGE_ITEMS = 1000;
const SMALL_ITEM = item(`iif(octet_length(body) * ${PAGE_ITEMS} <= ${PAGE_BYTES}, body, '')`);
const ITEM = item("body");
const INDEXED = "(SELECT indexed FROM sessions WHERE number = @session)";
const UNINDEXED = `place > ${place(INDEXED)} AND place <= ${place(MAX_SEQ)}`;

const INDEX = [
  `INSERT INTO streams SELECT @session, stream, ${SEQ} FROM items WHERE ${UNINDEXED}`,
  `INSERT INTO keys SELECT @session, key, ${SEQ} FROM items WHERE ${UNINDEXED} AND key IS NOT NULL
   ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)`,
  "UPDATE sessions SET indexed = @end WHERE number = @session",
];
const INSERT = "INSERT INTO items VALUES ((? << 32) + CAST(? AS INTEGER), ?, ?, ?)";

const READ_BODY = `SELECT body FROM items WHERE place = ${place("@seq")}`;
const READ_ALL = `${SMALL_ITEM} FROM items WHERE place > ${place("@after")} AND place < ${place("@before")} ORDER BY place`;
const READ_INDEXED = `${SMALL_ITEM} FROM streams CROSS JOIN items ON place = ${place("seq")}
  WHERE session = @session AND streams.stream = @stream AND seq > @after AND seq < @before ORDER BY seq`;
const READ_UNINDEXED = `${SMALL_ITEM} FROM items
  WHERE place > ${place(`max(@after, ${INDEXED})`)} AND place < ${place("@before")} AND stream = @stream ORDER BY place`;

// No UTF-8 text holds the byte FF, so it sorts after all that can follow the prefix.
const hasPrefix = (key: string) => `${key} >= @prefix AND ${key} < @prefix || x'ff'`;
const LATEST = `${ITEM} FROM keys CROSS JOIN items ON place = ${place("seq")}
  WHERE session = @session AND ${hasPrefix("keys.key")}
  UNION ALL ${ITEM} FROM items WHERE ${UNINDEXED} AND ${hasPrefix("key")}`;

function itemOf(row: string): Item {
  const streamAt = row.indexOf("\t") + 1;
  const keyAt = row.indexOf("\t", streamAt) + 1;
  const bodyAt = row.indexOf("\t", keyAt) + 1;
  const seq = Number(row.slice(0, streamAt - 1));
  const stream = row.slice(streamAt, keyAt - 1);
  const body = row.slice(bodyAt);
  return bodyAt === keyAt + 1 ? { seq, stream, body } : { seq, stream, key: row.slice(keyAt + 1, bodyAt - 1), body };
}

/** Which session a log is, and for a writer, the value of `sessions.writer` that lets it append. */
export interface Claim {
  id: string;
  session: number;
  writer?: number;
}

/** One session in a SQLite store. */
export function sqliteLog(database: StoreDatabase, { id, session, writer }: Claim, unlock?: () => void): Log {
  let touchedAt = 0;

  function insert(items: readonly Item[]): void {
    const row = database
      .statement<[number, number]>("SELECT writer, indexed FROM sessions WHERE number = ?")
      .get(session);
    if (!row || row[0] !== writer) throw refusals.fenced(id, "another writer has taken it over");
    const statement = database.statement(INSERT);
    for (const item of items) statement.run(session, item.seq, item.stream, item.key ?? null, item.body);
    const end = items.at(-1)?.seq ?? 0;
    if (end - row[1] >= INDEX_EVERY) for (const sql of INDEX) database.statement(sql).run({ session, end });
    const now = Date.now();
    if (Math.abs(now - touchedAt) < TOUCH_EVERY_MS) return;
    database.statement("UPDATE sessions SET updated_at = ? WHERE number = ?").run(now, session);
    touchedAt = now;
  }

  const texts = (sql: string, values: object) => database.statement<string>(sql).pluck().all(values);

  function read(range: Range): Item[] {
    const parts = range.stream === undefined ? [READ_ALL] : [READ_INDEXED, READ_UNINDEXED];
    const page: Item[] = [];
    let size = 0;
    for (const sql of range.reverse ? parts.reverse().map((part) => `${part} DESC`) : parts) {
      const limit = Math.min(range.limit, PAGE_ITEMS) - page.length;
      for (const row of texts(`${sql} LIMIT CAST(@limit AS INTEGER)`, { ...range, session, limit })) {
        if (size >= PAGE_BYTES) return page;
        const found = itemOf(row);
        found.body ||= texts(READ_BODY, { session, seq: found.seq })[0] as string;
        page.push(found);
        size += found.body.length;
      }
    }
    return page;
  }

  function latest(prefix: string): Item[] {
    const newest = new Map<string | undefined, Item>();
    for (const found of texts(LATEST, { session, prefix }).map(itemOf)) {
      if (found.seq > (newest.get(found.key)?.seq ?? 0)) newest.set(found.key, found);
    }
    return [...newest.values()];
  }

  const last = database
    .statement<[number]>(
      `SELECT ${SEQ} FROM items WHERE place <= ${place(MAX_SEQ)} AND place > ${place(0)} ORDER BY place DESC LIMIT 1`,
    )
    .get({ session });
  const release = database.hold();
  return {
    end: last?.[0] ?? 0,
    append: (items, sync) =>
      whenFree(() => {
        database.write(() => insert(items));
        if (sync) database.sync();
      }),
    read: (range) => whenFree(() => database.read(() => read(range))),
    latest: (prefix) => whenFree(() => database.read(() => latest(prefix))),
    close() {
      unlock?.();
      release();
    },
  };
}
