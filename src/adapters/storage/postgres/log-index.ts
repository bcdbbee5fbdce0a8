import { createHash } from "node:crypto";
import type { Item } from "../../../core/ports/index.js";
import { batched } from "../batched.js";
import { PAGE_BYTES, type Range } from "../log-storage.js";
import { byInput, scalars, texts } from "./arrays.js";
import { isRefusalOfRow, type Prepared } from "./connection.js";
import { bytesAbove, INDEXES } from "./schema.js";

// The index finds all but a log's newest items. A key has one row, which names its newest item. A stream has a row
// for each stretch of the log that was indexed together, which lists its items there and is filed under the last.

/** No row of a stream spans more items than this. */
const SPAN = 128;
/** The most rows of a stream that one page is taken from. */
const ROWS_A_PAGE = 64;

/** A name's first 200 characters, if it has more. */
const headOf = (name: string) => (name.length > 200 ? /^.{200}(?=.)/su.exec(name)?.[0] : undefined);

function nameOf(kind: "k" | "s", name: string): string {
  const head = headOf(name);
  return kind + (head ? head + createHash("sha256").update(name).digest("base64") : name);
}

/** Consecutive items of a session. */
export interface Stretch {
  session: number;
  items: readonly Item[];
}

/** The four parameters of {@link indexing}. */
export function indexParameters(stretches: Stretch[]): unknown[] {
  const rows: { session: number; name: string; upto: number; seqs: number[] }[] = [];
  for (const { session, items } of stretches) {
    const keys = new Map<string, number>();
    const streams = new Map<string, (typeof rows)[number]>();
    for (const [at, { seq, stream, key }] of items.entries()) {
      if (key !== undefined) keys.set(key, seq);
      if (at % SPAN === 0) streams.clear();
      let row = streams.get(stream);
      if (!row) {
        row = { session, name: nameOf("s", stream), upto: seq, seqs: [] };
        streams.set(stream, row);
        rows.push(row);
      }
      row.upto = seq;
      row.seqs.push(seq);
    }
    for (const [key, seq] of keys) rows.push({ session, name: nameOf("k", key), upto: 0, seqs: [seq] });
  }
  return [
    scalars(rows.map((row) => row.session)),
    texts(rows.map((row) => row.name)),
    scalars(rows.map((row) => row.upto)),
    texts(rows.map((row) => scalars(row.seqs))),
  ];
}

/** The parts of a `WITH` that add to both copies. Their parameters are numbered from `first`. */
export function indexing(first: number, condition: string): string {
  return INDEXES.map(
    (table) => `to_${table} AS (
      INSERT INTO ${table} SELECT session, name, upto, seqs::bigint[]
      FROM unnest($${first}::integer[], $${first + 1}::text[], $${first + 2}::bigint[], $${first + 3}::text[])
        AS added (session, name, upto, seqs)
      WHERE ${condition} ON CONFLICT (session, name, upto) DO UPDATE SET seqs = excluded.seqs
    )`,
  ).join();
}

const inBoth = (select: (table: string) => string) =>
  `SELECT seq, count(*) = 2 AS agreed FROM (${INDEXES.map((table) => `(${select(table)})`).join(" UNION ALL ")}) copies GROUP BY seq`;

const inStream = (order: string) => (table: string) =>
  `SELECT seq FROM (
     SELECT seqs FROM ${table} WHERE session = q.session AND name = q.name
       AND upto > q.after AND upto < q.before + ${SPAN} AND seqs[1] < q.before ORDER BY upto ${order} LIMIT ${ROWS_A_PAGE}
   ) stretches, unnest(seqs) seq WHERE seq > q.after AND seq < q.before ORDER BY seq ${order} LIMIT q.most`;

const withPrefix = (table: string) =>
  `SELECT seqs[1] AS seq FROM ${table}
   WHERE session = q.session AND name BETWEEN q.name AND q.name || repeat(chr(1114111), 250)`;

const IN_RANGE = "SELECT generate_series(q.after + 1, q.before - 1) AS seq, true AS agreed";

/** Fetches the items that `hits` names. One that is missing comes as a row of nulls. */
function lookup(name: string, hits: string, order?: "ASC" | "DESC"): Prepared {
  const above = order ? bytesAbove(`hit.seq ${order}`) : "0";
  return {
    name: `belay_${name}`,
    text: `SELECT at, agreed, seq, stream, key, body, checksum
      FROM unnest($1::integer[], $2::text[], $3::bigint[], $4::bigint[], $5::bigint[])
        WITH ORDINALITY AS q (session, name, after, before, most, at),
      LATERAL (
        SELECT hit.*, stream, key, body, checksum, ${above} AS above
        FROM (${hits}) hit LEFT JOIN LATERAL (
          SELECT * FROM belay_items WHERE session = q.session AND seq = hit.seq LIMIT 1
        ) item ON true
      ) page WHERE above < ${PAGE_BYTES}`,
  };
}

/** An item as it is stored. */
export type ItemRow = [seq: number, stream: string, key: string | null, body: string, checksum: number];

/** An item that a lookup found, and whether the two copies of the index agree on it. */
export type Hit = [at: number, agreed: boolean, ...ItemRow];

type Question = { session: number; name?: string } & Partial<Range>;

/** Looks items up for all of a store's sessions, in a statement for each kind of question. Hits come in any order. */
export function indexReader(query: (statement: Prepared, values: unknown[]) => Promise<Hit[]>) {
  const asking = (statement: Prepared) =>
    batched<Question, Hit[]>(
      async (questions) => {
        const column = (field: "session" | "after" | "before" | "limit") => scalars(questions.map((q) => q[field]));
        const names = texts(questions.map((q) => q.name));
        const values = [column("session"), names, column("after"), column("before"), column("limit")];
        return byInput(questions, await query(statement, values));
      },
      { divisible: isRefusalOfRow },
    );
  const keys = asking(lookup("keys", inBoth(withPrefix)));
  const [forwards, backwards] = (["ASC", "DESC"] as const).map((order) => ({
    range: asking(lookup(`range_${order}`, IN_RANGE, order)),
    stream: asking(lookup(`stream_${order}`, inBoth(inStream(order)), order)),
  }));

  return {
    /** May also give keys that share only their first 200 characters with the prefix. */
    latest: (session: number, prefix: string) => keys({ session, name: `k${headOf(prefix) ?? prefix}` }),

    /** `range` must lie within the log. */
    read(session: number, range: Range): Promise<Hit[]> {
      const { stream, after, before, limit, reverse } = range;
      const ask = (reverse ? backwards : forwards) as NonNullable<typeof forwards>;
      if (stream !== undefined) return ask.stream({ ...range, session, name: nameOf("s", stream) });
      return reverse
        ? ask.range({ session, after: Math.max(after, before - limit - 1), before })
        : ask.range({ session, after, before: Math.min(before, after + limit + 1) });
    },
  };
}

export type IndexReader = ReturnType<typeof indexReader>;
