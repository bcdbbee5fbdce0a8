import { randomUUID } from "node:crypto";
import type { Server } from "../../adapters/storage/postgres/server.js";

// A process that is stopped, or whose event loop is blocked, keeps its connections and so its lock: its kernel answers
// the keepalives. So does a proxy that has stalled. But a live worker speaks several times within its limit, and
// PostgreSQL notes when each connection last spoke. So a worker's connections share a name, which states that limit.

const BEATS = 4;
/** A server that is merely busy may take this long to answer. */
const LEAST_ANSWER_MS = 5000;

/** The URL for all of one worker's connections. */
export function workerUrl(url: string, frozenAfterMs: number): string {
  const name = `belay-worker-${Math.ceil(frozenAfterMs)}-${randomUUID().slice(0, 13)}`;
  return `${url}${url.includes("?") ? "&" : "?"}application_name=${name}`;
}

/** Ends the connections of workers that have been silent for too long, which frees their sessions. Gives their names. */
export async function disconnectFrozen(server: Server): Promise<string[]> {
  const rows = await server.read((connection) =>
    connection.query<[string]>({
      name: "belay_frozen",
      text: `WITH peer AS MATERIALIZED (
        SELECT pid, application_name AS name, max(state_change) OVER (PARTITION BY application_name) AS heard,
          substring(application_name FROM '^belay-worker-([0-9]+)-')::float8 * interval '1 ms' AS allowed
        FROM pg_stat_activity WHERE datname = current_database() AND usename = session_user
      ) SELECT name, pg_terminate_backend(pid) FROM peer WHERE heard + allowed < now()`,
    }),
  );
  return [...new Set(rows.map(([name]) => name))];
}

/**
 * Speaks on the connection that holds this worker's lock, until the returned function is called. If no answer comes
 * within the limit, others may have its sessions by now, so it gives them up, which signals their tools.
 */
export function startHeartbeat(server: Server, frozenAfterMs: number): () => void {
  const everyMs = frozenAfterMs / BEATS;
  // Counted in beats, so that time for which this process stood still is not held against the server.
  let unanswered = 0;
  const timer = setInterval(() => {
    const connection = server.owner.current?.connection;
    if (!connection || connection.lost) return;
    if (unanswered * everyMs >= Math.max(frozenAfterMs - everyMs, LEAST_ANSWER_MS)) {
      connection.abandon(new Error("The server has not answered in time."));
    } else if (unanswered++ === 0) {
      const answered = () => (unanswered = 0);
      connection.query("SELECT").then(answered, answered);
    }
  }, everyMs);
  return () => clearInterval(timer);
}
