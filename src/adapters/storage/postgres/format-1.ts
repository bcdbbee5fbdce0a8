import { itemOf, PAGE_BYTES } from "../log-storage.js";
import type { Connection, Prepared } from "./connection.js";
import { bytesAbove, hash, head, millis } from "./schema.js";
import type { SessionLog } from "./session-log.js";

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

export async function findSession(connection: Connection, id: string): Promise<number | undefined> {
  const sql = `SELECT number, writer FROM belay_sessions WHERE id_hash = ${hash("$1")}`;
  return (await connection.query<[number]>(sql, [JSON.stringify(id)]))[0]?.[0];
}

/** Reads the session that has this number. */
export function oldLog(connection: Connection, session: number): Pick<SessionLog, "read" | "latest"> {
  const items = async (statement: string | Prepared, ...values: unknown[]) =>
    (await connection.query<Parameters<typeof itemOf>>(statement, [session, ...values])).map((row) => itemOf(...row));
  return {
    read({ stream, after, before, limit, reverse }) {
      const order = reverse ? "seq DESC" : "seq ASC";
      const inStream = stream === undefined ? "" : `AND ${head("stream")} = ${head("$5")} AND stream = $5`;
      const text = `SELECT seq, stream, key, body FROM (
        SELECT *, ${bytesAbove(order)} AS above
        FROM belay_items WHERE session = $1 AND seq > $2 AND seq < $3 ${inStream} ORDER BY ${order} LIMIT $4
      ) page WHERE above < ${PAGE_BYTES} AND NOT EXISTS (SELECT FROM belay_keys WHERE false) ORDER BY ${order}`;
      return items(text, after, before, limit, ...(stream === undefined ? [] : [stream]));
    },
    latest: (keyPrefix) => items(LATEST, keyPrefix),
  };
}
