import type { CataloguePage, CatalogueQuery, SessionSummary } from "../../../core/ports/index.js";
import { type Entry, type Position, pageOf, positionOf, sizeOf } from "../catalogue.js";
import { checksumOf, seedOf, summaryChecksum } from "../checksum.js";
import type { Database } from "./database.js";

/**
 * The ways to find sessions: what each is ordered by, and which sessions it has. SQLite does not notice a damaged
 * index, so each is there twice, and a query takes what either finds. The copy also holds all that a query can ask
 * about, so that a damaged row cannot hide its session either.
 */
const INDEXES = [
  ["id", "id"],
  ["time", "updated_at"],
  ["state", "state, updated_at"],
  ["due", "due_at", "WHERE due_at IS NOT NULL"],
  ["person", "updated_at", "WHERE needs_person"],
].map(
  ([name, order, which = ""]) => `
CREATE INDEX catalogue_by_${name} ON catalogue (${order}) ${which};
CREATE INDEX catalogue_by_${name}_copy ON catalogue (${order}, session, id, updated_at, state, needs_person) ${which};`,
);

/** Ids are stored as JSON strings, because SQLite would change a lone surrogate. */
export const CATALOGUE_SCHEMA = `
CREATE TABLE catalogue (
  session INTEGER PRIMARY KEY,
  id TEXT NOT NULL,
  updated_at INTEGER NOT NULL,
  state TEXT,
  due_at REAL,
  needs_person INTEGER,
  summary TEXT,
  checksum INTEGER NOT NULL
);${INDEXES.join("")}`;

/** Up to this many sessions with a prefix are sorted. Among more, the newest are soon found by going back in time. */
const FEW = 2000;

const COLUMNS = "session, id, updated_at, state, due_at, needs_person, summary, checksum";
// No UTF-8 text holds the byte FF, so it sorts after all that can follow the prefix.
const HAS_PREFIX = "id >= @prefix AND id < @prefix || x'ff'";

type Row = [
  session: number,
  id: string,
  updatedAt: number,
  state: SessionSummary["state"] | null,
  dueAt: number | null,
  needsPerson: number | null,
  body: string,
  checksum: number,
];

/** Gives what can be known of a session whose row is damaged, or throws. */
export type Recover = (session: number) => Entry;

function entryChecksum(session: number, { id, updatedAt, summary }: Entry): number {
  const seed = seedOf(id);
  return checksumOf(summary ? summaryChecksum(seed, summary) >>> 0 : seed, `${session} ${updatedAt}`);
}

/** `undefined` if the row fails its checksum. */
function entryOf(row: Row): Entry | undefined {
  const [session, json, updatedAt, state, dueAt, needsPerson, body, checksum] = row;
  // One bit turns a text into a blob, which has the same checksum and equals no text.
  if (row.some(Buffer.isBuffer)) return undefined;
  let entry: Entry;
  try {
    entry = { id: JSON.parse(json), updatedAt };
  } catch {
    return undefined;
  }
  if (state) entry.summary = { state, ...(dueAt !== null && { dueAt }), needsPerson: needsPerson === 1, body };
  return entryChecksum(session, entry) === checksum ? entry : undefined;
}

export function putEntry(database: Database, session: number, entry: Entry): void {
  const { state, dueAt, needsPerson, body } = entry.summary ?? {};
  database
    .statement(
      `INSERT INTO catalogue VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
       (updated_at, state, due_at, needs_person, summary, checksum) = (excluded.updated_at, excluded.state,
         excluded.due_at, excluded.needs_person, excluded.summary, excluded.checksum)`,
    )
    .run(
      session,
      JSON.stringify(entry.id),
      entry.updatedAt,
      state,
      dueAt,
      needsPerson ? 1 : 0,
      body,
      entryChecksum(session, entry),
    );
}

export function removeEntry(database: Database, session: number): void {
  database.statement("DELETE FROM catalogue WHERE session = ?").run(session);
}

/** `undefined` if it is missing or damaged. */
export function getEntry(database: Database, session: number): Entry | undefined {
  const row = database.statement<Row>(`SELECT ${COLUMNS} FROM catalogue WHERE session = ?`).get(session);
  return row && entryOf(row);
}

export function findEntries(database: Database, query: CatalogueQuery, recover: Recover): CataloguePage {
  const { state, dueBy, needsPerson, unsummarised, cursor } = query;
  const prefix = query.prefix ? JSON.stringify(query.prefix).slice(0, -1) : undefined;
  const [column, order, beyond] = dueBy === undefined ? ["updated_at", "DESC", "<"] : ["due_at", "ASC", ">"];
  const conditions = [
    state && "state = @state",
    unsummarised && "state IS NULL",
    dueBy !== undefined && "due_at <= @dueBy",
    needsPerson && "needs_person",
    prefix && HAS_PREFIX,
    cursor !== undefined && `(${column}, session) ${beyond} (@position, @session)`,
  ];
  const hasFew = () =>
    database.value(`SELECT 1 FROM catalogue WHERE ${HAS_PREFIX} LIMIT 1 OFFSET ${FEW}`, { prefix }) === undefined;
  let index = state || unsummarised ? "state" : "time";
  if (needsPerson) index = "person";
  if (dueBy !== undefined) index = "due";
  else if (prefix && hasFew()) index = "id";

  const limit = sizeOf(query);
  const [position, session] = cursor === undefined ? [] : positionOf(cursor);
  const where = conditions.filter(Boolean).join(" AND ") || "true";
  const foundBy = (name: string) =>
    `SELECT * FROM (SELECT session AS number, ${column} AS indexed_at FROM catalogue INDEXED BY ${name} WHERE ${where}
     ORDER BY ${column} ${order}, session ${order} LIMIT CAST(@limit AS INTEGER))`;
  const rows = database
    .statement<[number: number, indexedAt: number, isMatch: number, ...Row]>(
      `SELECT number, indexed_at, ${where}, ${COLUMNS}
       FROM (${foundBy(`catalogue_by_${index}`)} UNION ALL ${foundBy(`catalogue_by_${index}_copy`)})
       LEFT JOIN catalogue NOT INDEXED ON session = number GROUP BY number`,
    )
    .all({ state, dueBy, prefix, position, session, limit });
  const found = rows.flatMap(([number, indexedAt, isMatch, ...row]): [Entry, ...Position][] => {
    const entry = entryOf(row);
    if (!entry) return [[recover(number), indexedAt, number]];
    return isMatch ? [[entry, dueBy === undefined ? entry.updatedAt : (row[4] as number), number]] : [];
  });
  const direction = dueBy === undefined ? -1 : 1;
  const page = found.sort((a, b) => direction * (a[1] - b[1] || a[2] - b[2])).slice(0, limit);
  const last = page[limit - 1];
  return pageOf(
    page.map(([entry]) => entry),
    last && [last[1], last[2]],
  );
}
