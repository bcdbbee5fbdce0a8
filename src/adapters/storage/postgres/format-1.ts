import type { Item, SessionInfo } from "../../../core/ports/index.js";
import { PAGE_BYTES, type Range } from "../log-storage.js";
import type { Connection } from "./connection.js";
import { hash, head, millis } from "./schema.js";
import { itemOf } from "./session-log.js";

// Reads a store of format 1 as it is. Each statement names something that the migration removes, and so fails after it.

const LATEST = {
  name: "belay_latest",
  text: `SELECT item.* FROM belay_keys k, LATERAL (
    SELECT seq, stream, key, body FROM belay_items WHERE session = $1 AND seq = k.seq LIMIT 1
  ) item
  WHERE k.session = $1 AND starts_with(item.key, $2)
    AND k.head BETWEEN ${head("$2")} AND ${head("$2 || repeat(chr(1114111), 200)")}`,
};

/** Its sessions in the shape of the catalogue's table, none with a summary. */
export const CATALOGUE = `(SELECT id_hash, id, number AS session, ${millis("updated_at")} AS updated_at, NULL AS state,
  NULL::float8 AS due_at, NULL::boolean AS needs_person, NULL AS summary, NULL::integer AS checksum FROM belay_sessions) old`;

type Row = Parameters<typeof itemOf>;

export async function findSession(connection: Connection, id: string): Promise<number | undefined> {
  const sql = `SELECT number, writer FROM belay_sessions WHERE id_hash = ${hash("$1")}`;
  return (await connection.query<[number]>(sql, [JSON.stringify(id)]))[0]?.[0];
}

export async function listSessions(connection: Connection): Promise<SessionInfo[]> {
  const rows = await connection.query<[string, number]>(
    `SELECT id, floor(${millis("updated_at")}) FROM belay_sessions`,
  );
  return rows.map(([id, updatedAt]) => ({ id: JSON.parse(id), updatedAt }));
}

export async function read(connection: Connection, session: number, range: Range): Promise<Item[]> {
  const { stream, after, before, limit, reverse } = range;
  const order = reverse ? "DESC" : "ASC";
  const inStream = stream === undefined ? "" : `AND ${head("stream")} = ${head("$5")} AND stream = $5`;
  const text = `SELECT seq, stream, key, body FROM (
    SELECT *, sum(octet_length(body)) OVER (ORDER BY seq ${order} ROWS UNBOUNDED PRECEDING) - octet_length(body) AS above
    FROM belay_items WHERE session = $1 AND seq > $2 AND seq < $3 ${inStream} ORDER BY seq ${order} LIMIT $4
  ) page WHERE above < ${PAGE_BYTES} AND NOT EXISTS (SELECT FROM belay_keys WHERE false) ORDER BY seq ${order}`;
  const values = [session, after, before, limit, ...(stream === undefined ? [] : [stream])];
  return (await connection.query<Row>(text, values)).map((row) => itemOf(...row));
}

export async function latest(connection: Connection, session: number, keyPrefix: string): Promise<Item[]> {
  return (await connection.query<Row>(LATEST, [session, keyPrefix])).map((row) => itemOf(...row));
}
