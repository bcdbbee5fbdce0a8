import { randomUUID } from "node:crypto";
import type { Database } from "./database.js";

// A process that is stopped, or whose event loop is blocked, keeps its connections and so its locks: its kernel
// answers the keepalives. But a live worker polls several times a second, and PostgreSQL notes when each connection
// last spoke. So a worker's connections share a name, which also says how long it may be silent.

/** The `application_name` of a worker's connections. */
export function workerName(frozenAfterMs: number): string {
  return `belay-worker-${Math.ceil(frozenAfterMs)}-${randomUUID().slice(0, 13)}`;
}

/** Ends the connections of workers that have been silent for too long, which fences them. Gives their names. */
export async function disconnectFrozen(db: Database): Promise<string[]> {
  const { rows } = await db.executeSql<{ name: string }>(
    `WITH peer AS MATERIALIZED (
       SELECT pid, application_name AS name, max(state_change) OVER (PARTITION BY application_name) AS heard,
         substring(application_name FROM '^belay-worker-([0-9]+)-')::float8 * interval '1 ms' AS patience
       FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user
     ) SELECT name, pg_terminate_backend(pid) FROM peer WHERE heard + patience < now()`,
  );
  return [...new Set(rows.map(({ name }) => name))];
}
