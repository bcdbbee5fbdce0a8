import type { Item, SessionSummary } from "../../../core/ports/index.js";
import { itemChecksum, summaryChecksum } from "../checksum.js";
import { scalars, sessionIds, texts } from "./arrays.js";
import type { Connection } from "./connection.js";
import { indexing, indexParameters } from "./log-index.js";
import { hash } from "./schema.js";
import { rowChecksum, type SessionLog } from "./session-log.js";

/** One session's batch. */
export interface Append {
  log: SessionLog;
  items: readonly Item[];
  /** The items to index with it: all those that are not yet. */
  overflow: Item[] | undefined;
  summary: SessionSummary | undefined;
  /** Whether to note the time in the catalogue, even without a summary. */
  touch: boolean;
}

// Nothing of a session is written unless the fence finds its row. `IS TRUE` makes the server hash the fence's rows.
const PASSED = "(session IN (SELECT number FROM fence)) IS TRUE";

const FENCE_AND_ITEMS = `fence AS (
  UPDATE belay_sessions s SET last_seq = a.last_seq, indexed = a.indexed, checksum = a.checksum
  FROM unnest($2::integer[], $3::bigint[], $4::bigint[], $5::bigint[], $6::integer[])
    AS a (session, expected, last_seq, indexed, checksum)
  WHERE s.number = a.session AND s.owner = $1 AND s.last_seq = a.expected RETURNING s.number
), items AS (
  INSERT INTO belay_items SELECT *
  FROM unnest($7::integer[], $8::bigint[], $9::text[], $10::text[], $11::text[], $12::integer[]) AS item (session)
  WHERE ${PASSED}
)`;

const SUMMARY = ["state", "due_at", "needs_person", "summary", "checksum"];

function cataloguing(first: number): string {
  const columns = ["text", "integer", "text", "float8", "boolean", "text", "integer"];
  return `entries AS (
    INSERT INTO belay_catalogue AS old (id_hash, id, session, ${SUMMARY}) SELECT ${hash("id")}, *
    FROM unnest(${columns.map((type, at) => `$${first + at}::${type}[]`)}) AS entry (id, session) WHERE ${PASSED}
    ON CONFLICT (id_hash) DO UPDATE SET updated_at = excluded.updated_at,
      ${SUMMARY.map((name) => `${name} = CASE WHEN excluded.state IS NULL THEN old.${name} ELSE excluded.${name} END`)}
  )`;
}

/** A part that writes no row still costs time to start, so there is a statement for each set of parts. */
const statementOf = (index: boolean, catalogue: boolean) => ({
  name: `belay_append_${index}_${catalogue}`,
  text: `WITH ${FENCE_AND_ITEMS} ${index ? `, ${indexing(13, PASSED)}` : ""}
    ${catalogue ? `, ${cataloguing(index ? 17 : 13)}` : ""} SELECT number FROM fence`,
});
const STATEMENTS = [false, true].flatMap((index) => [false, true].map((catalogue) => statementOf(index, catalogue)));

/** Stores the batches of many sessions in one transaction. False for a session that `owner` no longer has. */
export async function appendAll(connection: Connection, owner: number, appends: Append[]): Promise<boolean[]> {
  const stretches = appends.flatMap(({ log, overflow }) =>
    overflow ? { session: log.number as number, items: overflow } : [],
  );
  const entries = appends.filter(({ summary, touch }) => summary || touch);
  const statement = STATEMENTS[(stretches.length > 0 ? 2 : 0) + (entries.length > 0 ? 1 : 0)];
  const rows = await connection.query<[number]>(statement as NonNullable<typeof statement>, [
    owner,
    ...fenceParameters(appends),
    ...itemParameters(appends),
    ...(stretches.length > 0 ? indexParameters(stretches) : []),
    ...(entries.length > 0 ? entryParameters(entries) : []),
  ]);
  const stored = new Set(rows.map(([number]) => number));
  return appends.map(({ log }) => stored.has(log.number as number));
}

function fenceParameters(appends: Append[]): unknown[] {
  const endOf = ({ log, items }: Append) => log.end + items.length;
  const indexedOf = (append: Append) => (append.overflow ? endOf(append) : append.log.indexed);
  return [
    scalars(appends.map(({ log }) => log.number)),
    scalars(appends.map(({ log }) => log.end)),
    scalars(appends.map(endOf)),
    scalars(appends.map(indexedOf)),
    scalars(appends.map((append) => rowChecksum(append.log.seed, endOf(append), indexedOf(append)))),
  ];
}

function itemParameters(appends: Append[]): unknown[] {
  const rows: { log: SessionLog; item: Item }[] = [];
  for (const { log, items } of appends) for (const item of items) rows.push({ log, item });
  return [
    scalars(rows.map(({ log }) => log.number)),
    scalars(rows.map(({ item }) => item.seq)),
    texts(rows.map(({ item }) => item.stream)),
    texts(rows.map(({ item }) => item.key)),
    texts(rows.map(({ item }) => item.body)),
    scalars(rows.map(({ log, item }) => itemChecksum(log.seed, item))),
  ];
}

function entryParameters(appends: Append[]): unknown[] {
  return [
    sessionIds(appends.map(({ log }) => log.id)),
    scalars(appends.map(({ log }) => log.number)),
    texts(appends.map(({ summary }) => summary?.state)),
    scalars(appends.map(({ summary }) => summary?.dueAt)),
    scalars(appends.map(({ summary }) => summary?.needsPerson)),
    texts(appends.map(({ summary }) => summary?.body)),
    scalars(appends.map(({ log, summary }) => summary && summaryChecksum(log.seed, summary))),
  ];
}
