import { PAGE_BYTES } from "../log-storage.js";
import type { Connection } from "./connection.js";
import { hashOf, type NewRequest, storing } from "./requests.js";
import { bytesAbove, hash } from "./schema.js";

// A row of format 1 held either a request that still waited, or the outcome of a prompt that never began.

/** Frees the name of the pool's table. False if the store has no pool. */
export async function setRequestsAside(connection: Connection): Promise<boolean> {
  const [[hasPool] = []] = await connection.query<[boolean]>("SELECT to_regclass('belay_requests') IS NOT NULL");
  if (!hasPool) return false;
  await connection.query(`LOCK TABLE belay_requests;
    CREATE TABLE belay_old_requests AS TABLE belay_requests;
    ALTER TABLE belay_old_requests ADD PRIMARY KEY (number);
    DROP TABLE belay_requests`);
  return true;
}

type Row = [number: number, session: string, identity: string | null, body: string | null, outcome: string | null];

export async function migrateRequests(connection: Connection): Promise<void> {
  for (let after = 0; ; ) {
    const rows = await connection.query<Row>(
      `SELECT number, session, identity_hash, body, outcome FROM (
         SELECT *, ${bytesAbove("number")} AS above
         FROM belay_old_requests WHERE number > $1 ORDER BY number LIMIT 1000
       ) page WHERE above < ${PAGE_BYTES} ORDER BY number`,
      [after],
    );
    if (rows.length === 0) break;
    const requests = (await Promise.all(rows.map((row) => converted(connection, row)))).flat();
    for (const [statement, values] of storing(requests)) await connection.query(statement, values);
    after = rows.at(-1)?.[0] as number;
  }
  await connection.query("DROP TABLE belay_old_requests");
}

async function converted(connection: Connection, [, id, identity, body, ended]: Row): Promise<NewRequest[]> {
  const session: string = JSON.parse(id);
  // Only the refusal of a misused run id has no identity.
  if (identity === null) return [];
  if (ended === null) {
    const { format: _, ...request } = JSON.parse(body as string);
    return [{ session, identity, body: JSON.stringify(request), create: true }];
  }
  const outcome = JSON.parse(ended);
  const { runId } = outcome;
  const isIn = (lane: string) => hashOf(session, lane, "runId", runId) === identity;
  const lane = isIn("main") ? "main" : (await lanesOf(connection, id)).find(isIn);
  if (lane === undefined) return [];
  const request = { lane, kind: "unstarted", runId, outcome };
  return [{ session, identity: hashOf(identity), body: JSON.stringify(request), create: false }];
}

/** The row has its lane only as part of a hash, so it is looked for among the streams of the session's lanes. */
async function lanesOf(connection: Connection, id: string): Promise<string[]> {
  const rows = await connection.query<[string]>(
    `SELECT DISTINCT substr(stream, 6) FROM belay_sessions JOIN belay_items ON session = number
     WHERE id_hash = ${hash("$1")} AND starts_with(stream, 'lane/')`,
    [id],
  );
  return rows.map(([name]) => name.replace(/%(.{4})/g, (_, hex) => String.fromCharCode(Number(`0x${hex}`))));
}
