import { scalars, sessionIds } from "./arrays.js";
import type { Connection } from "./connection.js";
import { hash, INDEXES } from "./schema.js";

/** A session to remove. With `idleSince`, it is kept if it has a request that waits, or was written after that time. */
export interface Deletion {
  id: string;
  idleSince: number | undefined;
}

// A request that is being sent holds its session's row. Once that has been waited for, the next statement sees it.
const LOCK = {
  name: "belay_delete_lock",
  text: `SELECT FROM unnest($1::text[]) AS q (id) JOIN belay_sessions ON id_hash = ${hash("q.id")} ORDER BY id_hash FOR UPDATE`,
};

// A request that was seen is in the log, so in an idle session its row is only a leftover.
// A damaged session may have lost its row, or have a wrong number in it. Its items go too, but never another's.
const DELETE = {
  name: "belay_delete",
  text: `WITH doomed AS (
    SELECT ${hash("id")} AS id_hash, at FROM unnest($1::text[], $2::float8[]) WITH ORDINALITY AS q (id, idle_since, at)
    WHERE idle_since IS NULL OR EXISTS (
      SELECT FROM belay_catalogue c WHERE id_hash = ${hash("q.id")} AND floor(updated_at) <= idle_since
        AND NOT EXISTS (SELECT FROM belay_requests WHERE session = c.session AND (NOT seen OR c.state IS DISTINCT FROM 'idle'))
      OFFSET 0
    )
  ),
  sessions AS (DELETE FROM belay_sessions s USING doomed WHERE s.id_hash = doomed.id_hash RETURNING doomed.*, number),
  entries AS (DELETE FROM belay_catalogue c USING doomed WHERE c.id_hash = doomed.id_hash RETURNING doomed.*, session),
  named AS (TABLE sessions UNION TABLE entries),
  gone AS (
    SELECT number FROM named
    WHERE NOT EXISTS (SELECT FROM belay_sessions WHERE number = named.number AND id_hash <> named.id_hash OFFSET 0)
  ), ${["belay_items", ...INDEXES].map((table) => `from_${table} AS (DELETE FROM ${table} USING gone WHERE session = number)`)}
  SELECT at FROM named`,
};

/** Removes sessions that the caller has taken, with their requests, in one transaction. Says which were removed. */
export async function deleteAll(connection: Connection, deletions: Deletion[]): Promise<boolean[]> {
  const ids = sessionIds(deletions.map(({ id }) => id));
  const [, rows = []] = await connection.transaction([
    [LOCK, [ids]],
    [DELETE, [ids, scalars(deletions.map(({ idleSince }) => idleSince))]],
  ]);
  const removed = new Set(rows.flat());
  return deletions.map((_, at) => removed.has(at + 1));
}
