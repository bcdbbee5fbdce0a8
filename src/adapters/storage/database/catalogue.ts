import type { CataloguePage, CatalogueQuery, SessionSummary } from "../../../core/ports/index.js";
import { type Entry, pageOf, positionOf, sizeOf } from "../catalogue.js";
import { checksumOf, seedOf, summaryChecksum } from "../checksum.js";
import type { Database } from "./database.js";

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
);
CREATE INDEX catalogue_by_id ON catalogue (id);
CREATE INDEX catalogue_by_time ON catalogue (updated_at);
CREATE INDEX catalogue_by_state ON catalogue (state, updated_at);
CREATE INDEX catalogue_by_due ON catalogue (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX catalogue_by_person ON catalogue (updated_at) WHERE needs_person;`;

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

/** Gives what can be known of a session whose row is damaged, if anything. */
export type Recover = (session: number) => Entry | undefined;

function entryChecksum({ id, updatedAt, summary }: Entry): number {
  const seed = seedOf(id);
  return checksumOf(summary ? summaryChecksum(seed, summary) >>> 0 : seed, String(updatedAt));
}

/** `undefined` if the row fails its checksum. */
function entryOf([, json, updatedAt, state, dueAt, needsPerson, body, checksum]: Row): Entry | undefined {
  let entry: Entry;
  try {
    entry = { id: JSON.parse(json), updatedAt };
  } catch {
    return undefined;
  }
  if (state) entry.summary = { state, ...(dueAt !== null && { dueAt }), needsPerson: needsPerson === 1, body };
  return entryChecksum(entry) === checksum ? entry : undefined;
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
      entryChecksum(entry),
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
  const rows = database
    .statement<Row>(
      `SELECT ${COLUMNS} FROM catalogue INDEXED BY catalogue_by_${index}
       WHERE ${conditions.filter(Boolean).join(" AND ") || "true"}
       ORDER BY ${column} ${order}, session ${order} LIMIT CAST(@limit AS INTEGER)`,
    )
    .all({ state, dueBy, prefix, position, session, limit });
  const last = rows[limit - 1];
  return pageOf(
    rows.flatMap((row) => entryOf(row) ?? recover(row[0]) ?? []),
    last && [dueBy === undefined ? last[2] : (last[4] as number), last[0]],
  );
}
