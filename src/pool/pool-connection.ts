import { setMaxListeners } from "node:events";
import { AgentHarnessError, SessionError } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import type { Backend } from "./postgres/backend.js";
import { bodyOf } from "./postgres/inbox.js";
import { Watcher } from "./postgres/watcher.js";
import type { Request } from "./request.js";
import { Turns } from "./turns.js";

/** A client's connection to the pool: it sends requests, and reads sessions without taking them. */
export class PoolConnection {
  readonly watcher: Watcher;
  readonly #closing = new AbortController();
  readonly #turns = new Turns();
  /** The store closes its readers' connection with the last reader, so one is kept open. */
  #keeper: Session | undefined;
  #closed: Promise<void> | undefined;

  constructor(readonly backend: Backend) {
    this.watcher = new Watcher(backend.inbox);
    setMaxListeners(0, this.closing);
  }

  /** Fires when the client is closed. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /** Runs a session's calls in the order made, so that they keep it even if their caller does not wait for each. */
  async inTurn<T>(session: string, call: () => Promise<T>): Promise<T> {
    this.closing.throwIfAborted();
    return this.#turns.run(session, call);
  }

  /** Stores a request and its job, both or neither. */
  async send(session: string, request: Request): Promise<void> {
    const { db, inbox, jobs } = this.backend;
    const body = bodyOf(request);
    await db.transaction(async (sql) => {
      if (await inbox.add(sql, session, request, body)) await jobs.send(session, sql);
    });
  }

  /** Reads a session's log. Undefined if no worker has created it yet. */
  async read<T>(id: string, look: (session: Session) => Promise<T>): Promise<T | undefined> {
    let session: Session;
    try {
      session = await Session.open(this.backend.db.storage, id, { readOnly: true });
    } catch (error) {
      if (error instanceof SessionError && error.code === "session_not_found") return undefined;
      throw error;
    }
    try {
      return await look(session);
    } finally {
      if (this.#keeper || this.#closed) await session.close();
      else this.#keeper = session;
    }
  }

  close(): Promise<void> {
    this.#closing.abort(
      new AgentHarnessError("harness_closed", "The pool's client is closed. Connect again to go on."),
    );
    this.#closed ??= Promise.allSettled([this.#turns.settled(), this.#keeper?.close()]).then(this.backend.close);
    return this.#closed;
  }
}
