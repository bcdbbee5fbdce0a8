import type { CataloguePage, CatalogueQuery, SessionInfo, SessionSummary } from "../../../core/ports/index.js";
import { type Entry, pageOf, positionOf, sizeOf } from "../catalogue.js";
import { seedOf, summaryChecksum } from "../checksum.js";
import type { Connection } from "./connection.js";
import { hash, head } from "./schema.js";

/** A damaged id gives way to the one in the session's row. */
const ID = `CASE WHEN ${hash("id")} = id_hash THEN id
  ELSE coalesce((SELECT id FROM belay_sessions WHERE number = session), id) END`;

type Row = [
  id: string,
  updatedAt: number,
  position: number,
  session: number,
  state: SessionSummary["state"] | null,
  dueAt: number | null,
  needsPerson: boolean,
  body: string,
  checksum: number,
];

export async function listSessions(connection: Connection, table: string): Promise<SessionInfo[]> {
  const rows = await connection.query<[string, number]>(`SELECT ${ID}, floor(updated_at) FROM ${table}`);
  return rows.map(([id, updatedAt]) => ({ id: JSON.parse(id), updatedAt }));
}

/** Its values are written into the statement, since the best index depends on them. */
export async function findSessions(
  connection: Connection,
  table: string,
  query: CatalogueQuery,
): Promise<CataloguePage> {
  const { state, prefix, dueBy, needsPerson, unsummarised, cursor } = query;
  const limit = sizeOf(query);
  const [column, order, beyond] = dueBy === undefined ? ["updated_at", "DESC", "<"] : ["due_at", "ASC", ">"];
  const conditions = ["true"];
  if (dueBy !== undefined) conditions.push(`due_at <= '${Number(dueBy)}'`);
  if (needsPerson) conditions.push("needs_person");
  if (cursor !== undefined) conditions.push(`(${column}, session) ${beyond} (${positionOf(cursor)})`);
  if (prefix) {
    const start = connection.literal(JSON.stringify(prefix).slice(0, -1));
    conditions.push(`${head("id")} BETWEEN ${head(start)} AND ${head(`${start} || repeat(chr(1114111), 200)`)}`);
    if (start.length > 200) conditions.push(`starts_with(id, ${start})`);
  }
  if (unsummarised) conditions.push("coalesce(state, '') = ''");
  if (state) conditions.push(`coalesce(state, '') = ${connection.literal(state)}`);
  // One index orders the sessions of each state by time, so the newest of all are a merge of its four parts.
  const isNarrowed = dueBy !== undefined || needsPerson || unsummarised || state;
  const parts = isNarrowed
    ? [""]
    : ["", "running", "waiting", "idle"].map((name) => `AND coalesce(state, '') = '${name}'`);
  const first = `ORDER BY ${column} ${order}, session ${order} LIMIT ${limit}`;
  const selects = parts.map((part) => `(SELECT * FROM ${table} WHERE ${conditions.join(" AND ")} ${part} ${first})`);
  const rows = await connection.query<Row>(
    `SELECT ${ID}, floor(updated_at), ${column}, session, state, due_at, needs_person, summary, checksum
     FROM (${selects.join(" UNION ALL ")}) entry ${first}`,
  );
  const last = rows[limit - 1];
  return pageOf(rows.map(entryOf), last && [last[2], last[3]]);
}

/** A summary that fails its checksum is left out, as if there were none: the session's log has it too. */
function entryOf([json, updatedAt, , , state, dueAt, needsPerson, body, checksum]: Row): Entry {
  const id: string = JSON.parse(json);
  const summary = state && { state, ...(dueAt !== null && { dueAt }), needsPerson, body };
  return summary && checksum === summaryChecksum(seedOf(id), summary) ? { id, updatedAt, summary } : { id, updatedAt };
}
