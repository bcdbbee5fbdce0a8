import { type Item, messageOf, SessionError } from "../../../core/ports/index.js";
import { itemChecksum, seedOf } from "../checksum.js";
import { itemOf, PAGE_BYTES } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { scalars } from "./arrays.js";
import { Connection, codeOf, isDeadlock } from "./connection.js";
import { indexing, indexParameters } from "./log-index.js";
import { migrateRequests, setRequestsAside } from "./migrate-requests.js";
import { bytesAbove, CREATE_ADDED, createTables, FORMAT, formatOf, millis } from "./schema.js";
import { rowChecksum } from "./session-log.js";

const PAGE_ROWS = 5000;

/** Creates the store, or brings it from format 1 to this one. Either is one transaction. */
export async function prepareStore(url: string): Promise<void> {
  // Rewriting a large table, or waiting for the process that does, may take any time.
  const connection = await Connection.open(url, { patient: true });
  try {
    await connection.query(`BEGIN; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(${0x426c6179})`);
    const format = await formatOf(connection);
    if (format === undefined) await createTables(connection);
    if (format === 1) await migrate(connection).catch((thrown) => Promise.reject(explain(connection, thrown)));
    await connection.query("COMMIT");
    return;
  } catch (thrown) {
    // A reader may take the tables in another order.
    if (!isDeadlock(thrown)) throw thrown;
  } finally {
    await connection.close();
  }
  return prepareStore(url);
}

const FORMAT_1_WRITERS = `SELECT FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 2
  AND classid = 'belay_sessions'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

// Each write of format 1 needs a column or a table that goes, or leaves out a column that comes.
const ALTER = `${CREATE_ADDED}
INSERT INTO belay_catalogue (id_hash, id, session, updated_at)
  SELECT id_hash, id, number, ${millis("updated_at")} FROM belay_sessions;
ALTER TABLE belay_sessions DROP writer, DROP updated_at,
  ADD owner bigint, ADD indexed bigint NOT NULL DEFAULT 0, ADD checksum integer;
ALTER TABLE belay_items ADD checksum integer;
DROP INDEX belay_items_by_stream;
DROP TABLE belay_keys`;

const FINISH = `
ALTER TABLE belay_sessions ALTER checksum SET NOT NULL;
ALTER TABLE belay_items ALTER checksum SET NOT NULL;
UPDATE belay_format SET version = ${FORMAT}`;

async function migrate(connection: Connection): Promise<void> {
  // A writer that takes its session's lock after this waits for the table, and then fails.
  await connection.query("LOCK TABLE belay_sessions, belay_items, belay_keys");
  if ((await connection.query(FORMAT_1_WRITERS)).length > 0) throw refusals.oldWriter(connection.place);
  const hasPool = await setRequestsAside(connection);
  await connection.query(ALTER);
  for (let after: number | undefined = 0; after !== undefined; ) after = await sealSessions(connection, after);
  for (let after: Place | undefined = [0, 0]; after; ) after = await sealItems(connection, after);
  if (hasPool) await migrateRequests(connection);
  await connection.query(FINISH);
}

/** Gives a page of sessions their checksums, and returns the last one's number. */
async function sealSessions(connection: Connection, after: number): Promise<number | undefined> {
  const rows = await connection.query<[number: number, id: string, end: number]>(
    `SELECT number, id, last_seq FROM belay_sessions WHERE number > $1 ORDER BY number LIMIT ${PAGE_ROWS}`,
    [after],
  );
  await connection.query(
    `UPDATE belay_sessions s SET indexed = last_seq, checksum = q.checksum
     FROM unnest($1::integer[], $2::integer[]) AS q (number, checksum) WHERE s.number = q.number`,
    [
      scalars(rows.map(([number]) => number)),
      scalars(rows.map(([, id, end]) => rowChecksum(seedOf(JSON.parse(id)), end, end))),
    ],
  );
  return rows.at(-1)?.[0];
}

type Place = [session: number, seq: number];

/** Gives a page of items their checksums and indexes them, and returns the last one's place. */
async function sealItems(connection: Connection, after: Place): Promise<Place | undefined> {
  const rows = await connection.query<[...Place, id: string | null, stream: string, key: string | null, body: string]>(
    `SELECT session, seq, (SELECT id FROM belay_sessions WHERE number = session), stream, key, body FROM (
       SELECT *, ${bytesAbove("session, seq")} AS above
       FROM belay_items WHERE (session, seq) > ($1, $2) ORDER BY session, seq LIMIT ${PAGE_ROWS}
     ) page WHERE above < ${PAGE_BYTES} ORDER BY session, seq`,
    after,
  );
  const stretches = new Map<number, { session: number; seed: number; items: Item[] }>();
  const checksums = rows.map(([session, seq, id, stream, key, body]) => {
    const stretch = stretches.get(session) ?? { session, seed: seedOf(JSON.parse(id ?? '""')), items: [] };
    const item = itemOf(seq, stream, key, body);
    stretches.set(session, stretch);
    stretch.items.push(item);
    return itemChecksum(stretch.seed, item);
  });
  await connection.query(
    `WITH ${indexing(4, "true")} UPDATE belay_items i SET checksum = q.checksum
     FROM unnest($1::integer[], $2::bigint[], $3::integer[]) AS q (session, seq, checksum)
     WHERE i.session = q.session AND i.seq = q.seq`,
    [
      scalars(rows.map(([session]) => session)),
      scalars(rows.map(([, seq]) => seq)),
      scalars(checksums),
      ...indexParameters([...stretches.values()]),
    ],
  );
  return rows.at(-1)?.slice(0, 2) as Place | undefined;
}

function explain({ place }: Connection, thrown: unknown): unknown {
  if (codeOf(thrown) !== "42501") return thrown;
  const message = `${place} is in format 1, and this role may not upgrade it (${messageOf(thrown)}). Open a session once as the role that owns its tables.`;
  return new SessionError("storage_failed", message);
}
