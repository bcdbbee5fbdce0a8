import type { Item } from "../../../core/ports/index.js";
import { PAGE_BYTES, type Range } from "../log-storage.js";
import type { Connection } from "./connection.js";
import { head } from "./schema.js";

const hash = (text: string) => `sha256(convert_to(${text}, 'UTF8'))`;
// Advisory locks belong to the whole database, so the table's own number keeps stores in different schemas apart.
const LOCK = "'belay_sessions'::regclass::oid::integer, $1";

// One statement is one round trip and one transaction. Nothing is inserted unless the fence finds its row.
const APPEND = {
  name: "belay_append",
  text: `WITH fence AS (
    UPDATE belay_sessions SET last_seq = last_seq + cardinality($4::text[]), updated_at = now()
    WHERE number = $1 AND writer = $2 AND last_seq = $3 RETURNING number
  ), batch AS (
    SELECT number, $3 + position AS seq, stream, key, body
    FROM fence, unnest($4::text[], $5::text[], $6::text[]) WITH ORDINALITY AS item (stream, key, body, position)
  ), items AS (
    INSERT INTO belay_items SELECT * FROM batch
  ), keys AS (
    INSERT INTO belay_keys
    SELECT number, ${head("key")}, ${hash("key")}, max(seq) FROM batch WHERE key IS NOT NULL GROUP BY number, key
    ON CONFLICT (session, head, key_hash) DO UPDATE SET seq = excluded.seq
  ) SELECT number FROM fence`,
};

const LATEST = {
  name: "belay_latest",
  text: `SELECT item.* FROM belay_keys k, LATERAL (
    SELECT seq, stream, key, body FROM belay_items WHERE session = $1 AND seq = k.seq LIMIT 1
  ) item
  WHERE k.session = $1 AND starts_with(item.key, $2)
    AND k.head BETWEEN ${head("$2")} AND ${head("$2 || repeat(chr(1114111), 200)")}`,
};

type Row = [seq: string, stream: string, key: string | null, body: string];

const itemOf = ([seq, stream, key, body]: Row): Item =>
  key === null ? { seq: Number(seq), stream, body } : { seq: Number(seq), stream, key, body };

/** A writer's right to append to a session. */
export interface Claim {
  session: number;
  writer: string;
  end: number;
}

/** A session's number. Ids are stored as JSON strings, because text cannot hold NUL or a lone surrogate. */
export async function findSession(connection: Connection, id: string): Promise<number | undefined> {
  const sql = `SELECT number FROM belay_sessions WHERE id_hash = ${hash("$1")}`;
  return (await connection.query<[number]>(sql, [JSON.stringify(id)]))[0]?.[0];
}

/** Adds a session. Gives `undefined` if another process did so first. */
export async function createSession(connection: Connection, id: string): Promise<number | undefined> {
  const sql = `INSERT INTO belay_sessions (id_hash, id) VALUES (${hash("$1")}, $1) ON CONFLICT DO NOTHING RETURNING number`;
  return (await connection.query<[number]>(sql, [JSON.stringify(id)]))[0]?.[0];
}

export async function listSessions(connection: Connection) {
  const sql = "SELECT id, round(extract(epoch FROM updated_at) * 1000)::float8 FROM belay_sessions";
  const rows = await connection.query<[string, number]>(sql);
  return rows.map(([id, updatedAt]) => ({ id: JSON.parse(id) as string, updatedAt: Number(updatedAt) }));
}

export async function deleteSession(connection: Connection, session: number): Promise<void> {
  await connection.query(
    `WITH items AS (DELETE FROM belay_items WHERE session = $1), keys AS (DELETE FROM belay_keys WHERE session = $1)
     DELETE FROM belay_sessions WHERE number = $1`,
    [session],
  );
}

/** Removes all that a pool was sent for a session. False if there was nothing. */
export async function deleteRequests(connection: Connection, id: string): Promise<boolean> {
  const [[hasPool] = []] = await connection.query<[boolean]>("SELECT to_regclass('belay_requests') IS NOT NULL");
  if (!hasPool) return false;
  const sql = "DELETE FROM belay_requests WHERE session = $1 RETURNING 1";
  return (await connection.query(sql, [JSON.stringify(id)])).length > 0;
}

/** Takes a session's lock for as long as the connection lasts, unless another has it. */
export async function tryLock(connection: Connection, session: number): Promise<boolean> {
  return (await connection.query<[boolean]>(`SELECT pg_try_advisory_lock(${LOCK})`, [session]))[0]?.[0] === true;
}

/** Fences every earlier writer. Gives `undefined` if the session has been deleted. */
export async function claim(connection: Connection, session: number): Promise<Claim | undefined> {
  const sql = "UPDATE belay_sessions SET writer = writer + 1 WHERE number = $1 RETURNING writer, last_seq";
  const [row] = await connection.query<[string, string]>(sql, [session]);
  return row && { session, writer: row[0], end: Number(row[1]) };
}

/** Appends after `end`. False if the claim no longer holds. */
export async function append(connection: Connection, { session, writer, end }: Claim, items: readonly Item[]) {
  const columns = [items.map((item) => item.stream), items.map((item) => item.key), items.map((item) => item.body)];
  return (await connection.query(APPEND, [session, writer, end, ...columns])).length > 0;
}

export async function read(connection: Connection, session: number, range: Range): Promise<Item[]> {
  const { stream, after, before, limit, reverse } = range;
  const order = reverse ? "DESC" : "ASC";
  const inStream = stream === undefined ? "" : `AND ${head("stream")} = ${head("$5")} AND stream = $5`;
  const text = `SELECT seq, stream, key, body FROM (
    SELECT *, sum(octet_length(body)) OVER (ORDER BY seq ${order} ROWS UNBOUNDED PRECEDING) - octet_length(body) AS above
    FROM belay_items WHERE session = $1 AND seq > $2 AND seq < $3 ${inStream} ORDER BY seq ${order} LIMIT $4
  ) page WHERE above < ${PAGE_BYTES} ORDER BY seq ${order}`;
  // Not prepared: the best index depends on how much of the session this stream is.
  const values = [session, after, before, limit, ...(stream === undefined ? [] : [stream])];
  return (await connection.query<Row>(text, values)).map(itemOf);
}

export async function latest(connection: Connection, session: number, keyPrefix: string): Promise<Item[]> {
  return (await connection.query<Row>(LATEST, [session, keyPrefix])).map(itemOf);
}
