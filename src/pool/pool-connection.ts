import { AgentHarnessError, SessionError } from "../core/ports/index.js";
import { Turns } from "../core/ports/turns.js";
import type { Session } from "../core/session.js";
import type { Backend, Mailbox } from "./backend.js";
import { withClock } from "./clock.js";
import type { Leases } from "./leases.js";
import { readSession } from "./reading.js";

export type Look<T> = (session: Session, mailbox: Mailbox | undefined) => Promise<T>;

/** What the lanes, waits and watches of one `Pool` share. */
export class PoolConnection {
  isClosed = false;
  readonly #turns = new Turns();
  /** What to call at the close. */
  readonly #onClose = new Set<() => void>();
  #closed: Promise<void> | undefined;

  constructor(
    readonly backend: Backend,
    private readonly leases: Leases,
  ) {}

  assertOpen(): void {
    if (this.isClosed)
      throw new AgentHarnessError("harness_closed", "The pool is closed. Start or connect again to go on.");
  }

  /** Returns the function that takes `listener` off again. */
  onClose(listener: () => void): () => void {
    this.#onClose.add(listener);
    return () => this.#onClose.delete(listener);
  }

  /** Runs a session's calls in the order made, so that they keep it even if their caller does not wait for each. */
  async inTurn<T>(session: string, call: () => Promise<T>): Promise<T> {
    this.assertOpen();
    return this.#turns.run(session, call);
  }

  /** Reads a session, where it is open already if it is. Undefined if it does not exist. */
  async read<T>(id: string, look: Look<T>): Promise<T | undefined> {
    const { storage, clock, mailbox } = this.backend;
    const open = this.leases.find(id);
    try {
      if (open) return await look(open.session, mailbox);
    } catch (error) {
      if (!(error instanceof SessionError)) throw error;
    }
    return readSession(storage, id, (session) => look(withClock(session, clock), mailbox));
  }

  close(): Promise<void> {
    this.isClosed = true;
    for (const listener of this.#onClose) listener();
    this.#closed ??= this.#turns.settled().then(() => this.backend.close());
    return this.#closed;
  }
}
