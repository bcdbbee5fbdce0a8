import { SessionError } from "../../../core/ports/index.js";
import { refusals } from "../refusals.js";
import type { Connection } from "./connection.js";

const FORMAT = 1;

/** SQL for the part of a stream or key that is indexed. An index entry holds under 3 KB; names have no limit. */
export const head = (text: string) => `(left(${text}, 200) COLLATE "C")`;

// One transaction. The lock keeps processes that start together from creating the tables twice.
const CREATE = `
SELECT pg_advisory_xact_lock(${0x426c6179});
DO $$ BEGIN
  IF EXISTS (SELECT FROM pg_tables WHERE tablename = 'belay_format' AND schemaname = current_schema()) THEN RETURN; END IF;
  CREATE TABLE belay_format (version integer NOT NULL);
  INSERT INTO belay_format VALUES (${FORMAT});
  CREATE TABLE belay_sessions (
    number integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id_hash bytea NOT NULL UNIQUE,
    id text NOT NULL,
    writer bigint NOT NULL DEFAULT 0,
    last_seq bigint NOT NULL DEFAULT 0,
    updated_at timestamptz NOT NULL DEFAULT now()
  ) WITH (fillfactor = 70);
  CREATE TABLE belay_items (
    session integer, seq bigint, stream text NOT NULL, key text, body text NOT NULL, PRIMARY KEY (session, seq)
  );
  CREATE INDEX belay_items_by_stream ON belay_items (session, ${head("stream")}, seq);
  CREATE TABLE belay_keys (
    session integer, head text COLLATE "C", key_hash bytea, seq bigint NOT NULL, PRIMARY KEY (session, head, key_hash)
  );
END $$`;

/** Whether the database holds a store, which `create` makes true. Throws if it holds one that we must not touch. */
export async function ensureSchema(connection: Connection, create: boolean): Promise<boolean> {
  const [[exists, encoding] = []] = await connection.query<[boolean, string]>(
    "SELECT to_regclass('belay_format') IS NOT NULL, current_setting('server_encoding')",
  );
  if (!exists && !create) return false;
  if (encoding !== "UTF8") {
    const message = `${connection.place} has the encoding ${encoding}. Use a database created with ENCODING 'UTF8'.`;
    throw new SessionError("storage_failed", message);
  }
  try {
    if (!exists) await connection.query(CREATE);
    const [[format] = []] = await connection.query<[number]>("SELECT version FROM belay_format");
    if (format === undefined) throw refusals.notAStore(connection.place, "its table belay_format is empty");
    if (format !== FORMAT) throw refusals.newerFormat(connection.place, format, FORMAT);
    return true;
  } catch (thrown) {
    const foreign = ["42P07", "42703"].includes((thrown as { code?: string }).code ?? "");
    throw foreign ? refusals.notAStore(connection.place, "another program has a table with one of our names") : thrown;
  }
}
