import { check, checkFields } from "../core/ports/check.js";
import { checkLimits, MAX_DELAY_MS } from "../core/setup/options.js";
import { checkName, checkNoOptions } from "../core/values/input.js";
import { allSessions } from "./catalogue.js";
import type { PoolConnection } from "./pool-connection.js";
import { PoolLane } from "./pool-lane.js";
import {
  listPending,
  listSessions,
  type PageQuery,
  type PendingItem,
  type SessionListing,
  type SessionsQuery,
} from "./queries.js";
import { type PoolEvent, type SessionWatch, SessionWatcher } from "./watch.js";
import type { SessionWorker } from "./worker.js";

const GRACE_MS = 10_000;
const PRUNE_AT_ONCE = 64;

const connections = new WeakMap<Pool, PoolConnection>();

/** What a front end needs to read a pool's sessions, and its users do not. */
export function connectionOf(pool: Pool): PoolConnection {
  const connection = connections.get(pool);
  check(connection, "pool must come from startPool or connectPool of this copy of Belay. A bundle may hold a second.");
  return connection;
}

/** Many sessions that look after themselves. A call that resolves has been stored. */
export class Pool {
  readonly #connection: PoolConnection;
  readonly #worker: SessionWorker | undefined;

  /** A pool comes from `startPool` or `connectPool`. */
  constructor(connection: PoolConnection, worker?: SessionWorker) {
    this.#connection = connection;
    this.#worker = worker;
    connections.set(this, connection);
  }

  /** A lane of a session. Both are created by the first prompt that is sent to them. */
  lane(sessionId: string, name = "main", ...none: []): PoolLane {
    checkNoOptions("lane", none);
    return new PoolLane(this.#connection, sessionId, name);
  }

  /** A page of the store's sessions, newest first. */
  async sessions(query?: SessionsQuery): Promise<{ sessions: SessionListing[]; cursor?: string }> {
    this.#connection.assertOpen();
    return listSessions(this.#connection.backend.storage, query);
  }

  /** A page of the calls that need a person, in all sessions. */
  async pending(query?: PageQuery): Promise<{ items: PendingItem[]; cursor?: string }> {
    this.#connection.assertOpen();
    return listPending(this.#connection.backend, query);
  }

  /** The session as it is, after which `listener` gets every event of its lanes or, after a gap, a new snapshot. */
  async watch(
    sessionId: string,
    listener: (event: PoolEvent) => unknown,
    options: { messages?: boolean } = {},
  ): Promise<SessionWatch> {
    const { messages = true } = checkFields("watch", options, ["messages"]);
    check(typeof messages === "boolean", "messages must be true or false.");
    checkName(sessionId, "A session's id");
    check(typeof listener === "function", "A listener must be a function.");
    this.#connection.assertOpen();
    return new SessionWatcher(this.#connection, sessionId, listener, messages).start();
  }

  /** Ends a session's runs, and removes it with all that it had accepted. False if there was no such session. */
  async delete(sessionId: string, ...none: []): Promise<boolean> {
    checkNoOptions("delete", none);
    checkName(sessionId, "A session's id");
    return this.#connection.inTurn(sessionId, () => this.#connection.backend.delete(sessionId));
  }

  /** Deletes the sessions that have been idle for this long, but for those with an uncertain call. */
  async prune(options: { idleForMs: number; prefix?: string }): Promise<{ deleted: number }> {
    const { idleForMs, prefix } = checkFields("prune", options, ["idleForMs", "prefix"]);
    check(Number.isFinite(idleForMs) && idleForMs >= 0, "idleForMs must be a number of milliseconds, 0 or more.");
    check(prefix === undefined || typeof prefix === "string", "prefix must be a string.");
    const connection = this.#connection;
    connection.assertOpen();
    const idleSince = Date.now() - idleForMs;
    let deleted = 0;
    const ids: string[] = [];
    for await (const { id, updatedAt, summary, error } of allSessions(connection.backend.storage, {
      state: "idle",
      prefix,
    })) {
      if (updatedAt <= idleSince && !summary.needsPerson && error === undefined) ids.push(id);
    }
    while (ids.length > 0) {
      const remove = (id: string) => connection.inTurn(id, () => connection.backend.delete(id, { idleSince }));
      deleted += (await Promise.all(ids.splice(-PRUNE_AT_ONCE).map(remove))).filter(Boolean).length;
    }
    return { deleted };
  }

  /**
   * Stops the pool's worker, if it has one, and gives running tools `graceMs` (10 seconds). Then it finishes the sends
   * under way and rejects the waits. Open runs go on in the next pool.
   */
  async close(options: { graceMs?: number } = {}): Promise<void> {
    const { graceMs = GRACE_MS } = checkLimits("close", options, ["graceMs"], MAX_DELAY_MS);
    await this.#worker?.stop(graceMs);
    await this.#connection.close();
  }
}
