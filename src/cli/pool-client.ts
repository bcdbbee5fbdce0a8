import { isPostgresUrl } from "../adapters/storage/postgres/url.js";
import { storageOf } from "../agent/places.js";
import { detailsOf } from "../core/session/summary.js";
import { type Session, summaryOf } from "../core/session.js";
import { isSomethingMissing } from "../pool/deliver.js";
import type { Pool } from "../pool/pool.js";
import { queuedPrompts } from "../pool/queued-prompts.js";
import { connectClient } from "../pool/start.js";
import { reportError, UsageError } from "./errors.js";
import type { Options } from "./options.js";
import { readSession } from "./store.js";

export function checkShared(store: string | undefined): void {
  if (store?.toLowerCase() === "memory") throw new UsageError("No other process can reach --store memory.");
}

/** Lends `work` the pool of a store, for one session, with no worker in this process. */
export async function withPoolClient<T>(store: string | undefined, session: string, work: (pool: Pool) => Promise<T>) {
  checkShared(store);
  const pool = await connectClient(await storageOf(store), session, reportError);
  return work(pool).finally(() => pool.close());
}

/** Whether a command failed on a pool's session which the worker holds, or needs something that only the worker has. */
export async function isForPool(error: { code?: string }, options: Options): Promise<boolean> {
  if (!isSomethingMissing(error) && error?.code !== "session_locked") return false;
  return detailsOf(await readSession(options, summaryOf)).isPooled === true;
}

/** A session's queued prompts, with those that no worker has taken in yet. */
export async function queuedIn(session: Session, { store = "" }: Options) {
  if (!isPostgresUrl(store)) return queuedPrompts(session);
  return queuedPrompts(session, (await import("../pool/postgres/mailbox.js")).readOnlyMailbox(store));
}
