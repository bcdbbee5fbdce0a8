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
const ITEM = `SELECT ${SEQ}, items.stream, items.key, body`;
const INDEXED = "(SELECT indexed FROM sessions WHERE number = @session)";
const UNINDEXED = `place > ${place(INDEXED)} AND place <= ${place(MAX_SEQ)}`;

const INDEX = [
  `INSERT INTO streams SELECT @session, stream, ${SEQ} FROM items WHERE ${UNINDEXED}`,
  `INSERT INTO keys SELECT @session, key, ${SEQ} FROM items WHERE ${UNINDEXED} AND key IS NOT NULL
   ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)`,
  "UPDATE sessions SET indexed = @end WHERE number = @session",
];
const INSERT = "INSERT INTO items VALUES ((? << 32) + CAST(? AS INTEGER), ?, ?, ?)";

const READ_ALL = `${ITEM} FROM items WHERE place > ${place("@after")} AND place < ${place("@before")} ORDER BY place`;
const READ_INDEXED = `${ITEM} FROM streams CROSS JOIN items ON place = ${place("seq")}
  WHERE session = @session AND streams.stream = @stream AND seq > @after AND seq < @before ORDER BY seq`;
const READ_UNINDEXED = `${ITEM} FROM items
  WHERE place > ${place(`max(@after, ${INDEXED})`)} AND place < ${place("@before")} AND stream = @stream ORDER BY place`;

// No UTF-8 text holds the byte FF, so it sorts after all that can follow the prefix.
const hasPrefix = (key: string) => `${key} >= @prefix AND ${key} < @prefix || x'ff'`;
const LATEST = `${ITEM} FROM keys CROSS JOIN items ON place = ${place("seq")}
  WHERE session = @session AND ${hasPrefix("keys.key")}
  UNION ALL ${ITEM} FROM items WHERE ${UNINDEXED} AND ${hasPrefix("key")}`;

type Row = [seq: number, stream: string, key: string | null, body: string];

const itemOf = (row: Row): Item =>
  row[2] === null
    ? { seq: row[0], stream: row[1], body: row[3] }
    : { seq: row[0], stream: row[1], key: row[2], body: row[3] };

/** Which session a log is, and for a writer, the value of `sessions.writer` that lets it append. */
export interface Claim {
  id: string;
  session: number;
  writer?: number;
}

/** One session in a SQLite store. */
export function sqliteLog(database: StoreDatabase, { id, session, writer }: Claim, close: () => void): Log {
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

  function read(range: Range): Item[] {
    const parts = range.stream === undefined ? [READ_ALL] : [READ_INDEXED, READ_UNINDEXED];
    const page: Item[] = [];
    let size = 0;
    for (const sql of range.reverse ? parts.reverse().map((part) => `${part} DESC`) : parts) {
      for (const row of database.statement<Row>(sql).iterate({ ...range, session })) {
        if (page.length >= range.limit || size >= PAGE_BYTES) return page;
        page.push(itemOf(row));
        size += row[3].length;
      }
    }
    return page;
  }

  function latest(prefix: string): Item[] {
    const newest = new Map<string | null, Row>();
    for (const row of database.statement<Row>(LATEST).all({ session, prefix })) {
      if (row[0] > (newest.get(row[2])?.[0] ?? 0)) newest.set(row[2], row);
    }
    return Array.from(newest.values(), itemOf);
  }

  const last = database
    .statement<[number]>(
      `SELECT ${SEQ} FROM items WHERE place <= ${place(MAX_SEQ)} AND place > ${place(0)} ORDER BY place DESC LIMIT 1`,
    )
    .get({ session });
  return {
    end: last?.[0] ?? 0,
    append: (items, sync) =>
      whenFree(() => {
        database.transaction("BEGIN IMMEDIATE", () => insert(items));
        if (sync) database.sync();
      }),
    read: (range) => whenFree(() => database.transaction("BEGIN", () => read(range))),
    latest: (prefix) => whenFree(() => latest(prefix)),
    close,
  };
}
