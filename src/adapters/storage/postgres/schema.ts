import { SessionError } from "../../../core/ports/index.js";
import { refusals } from "../refusals.js";
import { type Connection, codeOf } from "./connection.js";

export const FORMAT = 2;

/** SQL for the part of a name that is indexed. An index entry holds under 3 KB; names have no limit. */
export const head = (text: string) => `(left(${text}, 200) COLLATE "C")`;
export const hash = (text: string) => `sha256(convert_to(${text}, 'UTF8'))`;
/** SQL for a time in Unix milliseconds. */
export const millis = (time: string) => `(date_part('epoch', ${time}) * 1000)`;

const SIZE = "coalesce(octet_length(body), 0)";
/** SQL for how many bytes the bodies of the rows before this one hold, so that a page can end when it is full. */
export const bytesAbove = (order: string) => `sum(${SIZE}) OVER (ORDER BY ${order} ROWS UNBOUNDED PRECEDING) - ${SIZE}`;

/** SQL for the parts of a `WITH` that add the sessions of `source` (id, id_hash, checksum) which do not exist yet. */
export const creating = (source: string, owner = "NULL") => `created AS (
  INSERT INTO belay_sessions (id_hash, id, owner, checksum) SELECT id_hash, id, ${owner}, checksum FROM ${source} wanted
  WHERE checksum IS NOT NULL AND NOT EXISTS (SELECT FROM belay_catalogue WHERE id_hash = wanted.id_hash OFFSET 0)
  ORDER BY id_hash ON CONFLICT (id_hash) DO NOTHING RETURNING id_hash, id, number
), catalogued AS (INSERT INTO belay_catalogue (id_hash, id, session) TABLE created)`;

/** SQL that ends a statement whose commit need not wait for the disk. */
export const NO_SYNC = "SELECT set_config('synchronous_commit', 'off', true)";

/** SQL for whether the `owner` of a session's row has let it go, has died, or is the connection that asks. */
export const IS_FREE = "(owner IS NULL OR pg_try_advisory_xact_lock_shared(owner))";

/** The two copies of the index. A lookup reads both, so damage to one cannot hide an item. */
export const INDEXES = ["belay_index", "belay_index_copy"];

/** What format 1 did not have, or had in another shape. Ids are JSON strings, because text cannot hold NUL or a lone surrogate. */
export const CREATE_ADDED = `
${INDEXES.map(
  (table) => `CREATE TABLE ${table} (
  session integer, name text COLLATE "C", upto bigint, seqs bigint[] NOT NULL, PRIMARY KEY (session, name, upto)
);`,
).join("")}
CREATE TABLE belay_catalogue (
  id_hash bytea PRIMARY KEY,
  id text NOT NULL,
  session integer NOT NULL,
  updated_at float8 NOT NULL DEFAULT ${millis("now()")},
  state text,
  due_at float8,
  needs_person boolean,
  summary text,
  checksum integer
);
CREATE INDEX belay_catalogue_by_state ON belay_catalogue (coalesce(state, ''), updated_at, session);
CREATE INDEX belay_catalogue_by_id ON belay_catalogue (${head("id")});
CREATE INDEX belay_catalogue_due ON belay_catalogue (due_at, session) WHERE due_at IS NOT NULL;
CREATE INDEX belay_catalogue_pending ON belay_catalogue (updated_at, session) WHERE needs_person;
CREATE TABLE belay_requests (
  number bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  session integer NOT NULL REFERENCES belay_sessions ON DELETE CASCADE,
  identity text NOT NULL,
  body text NOT NULL,
  checksum integer NOT NULL,
  seen boolean NOT NULL DEFAULT false,
  UNIQUE (session, identity)
);
CREATE INDEX belay_requests_unseen ON belay_requests (session) WHERE NOT seen;
CREATE TABLE belay_pool (secret uuid NOT NULL);
INSERT INTO belay_pool VALUES (gen_random_uuid());`;

const CREATE = `
CREATE TABLE belay_format (version integer NOT NULL);
INSERT INTO belay_format VALUES (${FORMAT});
CREATE TABLE belay_sessions (
  number integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
  id_hash bytea NOT NULL UNIQUE,
  id text NOT NULL,
  last_seq bigint NOT NULL DEFAULT 0,
  owner bigint,
  indexed bigint NOT NULL DEFAULT 0,
  checksum integer NOT NULL
) WITH (fillfactor = 70);
CREATE TABLE belay_items (
  session integer, seq bigint, stream text NOT NULL, key text, body text NOT NULL, checksum integer NOT NULL,
  PRIMARY KEY (session, seq)
);
${CREATE_ADDED}`;

/** Whether a statement failed for want of a table or column, as it does on a store of another format, or on none. */
export const isOtherFormat = (thrown: unknown) => ["42P01", "42703"].includes(codeOf(thrown));

/** The format of the database's store, if it has one. Throws if it is one that we must not touch. */
export async function formatOf(connection: Connection): Promise<1 | 2 | undefined> {
  // Unlike `to_regclass`, this sees a table that was made since the transaction began.
  const found = await connection.query(
    "SELECT FROM pg_tables WHERE tablename = 'belay_format' AND schemaname = ANY (current_schemas(false))",
  );
  if (found.length === 0) return undefined;
  const [[format] = []] = await connection.query<[number]>("SELECT version FROM belay_format").catch((thrown) => {
    throw isOtherFormat(thrown) ? foreignTable(connection) : thrown;
  });
  if (format === 1) return format;
  checkFormat(connection, format);
  return FORMAT;
}

/** Refuses what `belay_format` holds, unless it is this format. */
export function checkFormat({ place }: Connection, format: number | null | undefined): void {
  if (format === FORMAT) return;
  if (typeof format === "number") throw refusals.newerFormat(place, format, FORMAT);
  throw refusals.notAStore(place, "its table belay_format is empty");
}

/** Makes an empty store, inside the caller's transaction. */
export async function createTables(connection: Connection): Promise<void> {
  const [[encoding] = []] = await connection.query<[string]>("SHOW server_encoding");
  if (encoding !== "UTF8") {
    const message = `${connection.place} has the encoding ${encoding}. Use a database created with ENCODING 'UTF8'.`;
    throw new SessionError("storage_failed", message);
  }
  await connection.query(CREATE).catch((thrown) => {
    throw codeOf(thrown) === "42P07" ? foreignTable(connection) : thrown;
  });
}

const foreignTable = ({ place }: Connection) =>
  refusals.notAStore(place, "another program has a table with one of our names");
