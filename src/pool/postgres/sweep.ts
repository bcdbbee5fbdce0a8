import { IS_FREE } from "../../adapters/storage/postgres/schema.js";
import type { Server } from "../../adapters/storage/postgres/server.js";
import type { Jobs } from "./jobs.js";

// What a session needs is stored with it: a time in its summary, or a request that no worker has seen. A job only brings
// a worker sooner. So this one query recovers from a dead worker, a lost job, and a change made outside the pool.

const UNATTENDED = {
  name: "belay_unattended",
  text: `SELECT encode(id_hash, 'hex') FROM (
    SELECT session FROM belay_catalogue WHERE due_at <= $1 UNION SELECT session FROM belay_requests WHERE NOT seen AND $2
  ) due, LATERAL (SELECT id_hash, owner FROM belay_sessions WHERE number = due.session OFFSET 0) s WHERE ${IS_FREE}`,
};

/** A session that stays unattended, because no worker has room or each fails on it, gets another job this often. */
const AGAIN_MS = 5000;
/** While jobs are waiting, most unseen requests merely wait with them, so the mailbox is swept only this often. */
const MAILBOX_IN_BACKLOG_MS = 30_000;

/** Makes jobs for the sessions that are due and that nobody has. */
export class Sweep {
  /** By key, when each of the sessions that the last run found was given a job. */
  #offered = new Map<string, number>();
  #mailboxSweptAt = performance.now();

  constructor(
    private readonly server: Server,
    private readonly jobs: Jobs,
  ) {}

  /** Says whether it made any. */
  async run(dueBy: number, hasBacklog: boolean): Promise<boolean> {
    const now = performance.now();
    const withMailbox = !hasBacklog || now - this.#mailboxSweptAt > MAILBOX_IN_BACKLOG_MS;
    if (withMailbox) this.#mailboxSweptAt = now;
    const rows = await this.server.read((connection) => connection.query<[string]>(UNATTENDED, [dueBy, withMailbox]));
    const last = this.#offered;
    const keys = rows.map(([key]) => key).filter((key) => now - (last.get(key) ?? -AGAIN_MS) >= AGAIN_MS);
    await Promise.all(keys.map((key) => this.jobs.send({ key, name: "unattended" })));
    this.#offered = new Map(rows.map(([key]) => [key, last.get(key) ?? now]));
    for (const key of keys) this.#offered.set(key, now);
    return keys.length > 0;
  }
}
