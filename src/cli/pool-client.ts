import { storageOf } from "../agent/places.js";
import { detailsOf } from "../core/session/summary.js";
import { summaryOf } from "../core/session.js";
import { isSomethingMissing } from "../pool/deliver.js";
import { Leases } from "../pool/leases.js";
import { LocalBackend } from "../pool/local-backend.js";
import { Pool } from "../pool/pool.js";
import { PoolConnection } from "../pool/pool-connection.js";
import { connectPool } from "../pool/start.js";
import { reportError, UsageError } from "./errors.js";
import type { Options } from "./options.js";
import { readSession } from "./store.js";

const LOOK_MS = 250;

const isPostgres = (store = "") => /^postgres(ql)?:\/\//i.test(store);

export function checkShared(store: string | undefined): void {
  if (store?.toLowerCase() === "memory") throw new UsageError("No other process can reach --store memory.");
}

/** Lends `work` the pool of a store, for one session, with no worker in this process. */
export async function withPoolClient<T>(store: string | undefined, session: string, work: (pool: Pool) => Promise<T>) {
  checkShared(store);
  const leases = new Leases();
  const local = isPostgres(store) ? undefined : await LocalBackend.open(await storageOf(store), leases, reportError);
  const pool = local ? new Pool(new PoolConnection(local, leases)) : await connectPool(store as string);
  // A file tells nobody that another process has written to it.
  const timer = local && setInterval(() => local.publish(session, { type: "changed" }), LOOK_MS);
  try {
    return await work(pool);
  } finally {
    clearInterval(timer);
    await pool.close();
  }
}

/** Whether a command failed on a pool's session which the worker holds, or needs something that only the worker has. */
export async function isForPool(error: { code?: string }, options: Options): Promise<boolean> {
  if (!isSomethingMissing(error) && error?.code !== "session_locked") return false;
  return detailsOf(await readSession(options, summaryOf)).isPooled === true;
}
