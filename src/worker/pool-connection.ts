import { setMaxListeners } from "node:events";
import { AgentHarnessError, Session, SessionError } from "../entry/core.js";
import type { Backend } from "./backend.js";
import { bodyOf } from "./inbox.js";
import type { Request } from "./request.js";
import { Watcher } from "./watcher.js";

/** A client's connection to the pool: it sends requests, and reads sessions without taking them. */
export class PoolConnection {
  readonly watcher: Watcher;
  readonly #closing = new AbortController();
  /** By session, the last call that is still under way. */
  readonly #turns = new Map<string, Promise<unknown>>();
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
    const turn = (this.#turns.get(session) ?? Promise.resolve()).then(call, call);
    this.#turns.set(session, turn);
    try {
      return await turn;
    } finally {
      if (this.#turns.get(session) === turn) this.#turns.delete(session);
    }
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
    this.#closed ??= Promise.allSettled([...this.#turns.values(), this.#keeper?.close()]).then(this.backend.close);
    return this.#closed;
  }
}
