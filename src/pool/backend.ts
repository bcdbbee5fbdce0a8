import type { Storage } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import type { Clock } from "./clock.js";
import type { Notices } from "./notice.js";
import type { Request } from "./request.js";

/** A request in the mailbox, on its way to the session's log. */
export interface MailboxRow {
  id: string;
  request: Request;
}

/** Where requests wait until the session's writer, which may be in another process, has taken them. */
export interface Mailbox {
  /** A session's rows, oldest first. With `except`, only those that are not marked as seen, and not in that list. */
  read(session: string, except?: readonly string[]): Promise<MailboxRow[]>;
}

/** The mailbox, as the holder of a session has it. */
export interface WorkerMailbox extends Mailbox {
  /** Called once the log has the rows' effect on disk. Repeating it is harmless, and so is losing it. */
  remove(ids: readonly string[]): Promise<void>;
  /**
   * Called once the log has the rows' requests. Until then, a row makes its session due. It is only for starts: if
   * `remove` is lost, a row that was seen stays, and an abort or a resume would then seem to wait for ever.
   */
  markSeen(ids: readonly string[]): Promise<void>;
}

/** The worker of this process, as a backend sees it. */
export interface SessionServer {
  /** How many more sessions it can hold. Zero once it drains. */
  readonly room: number;
  holds(session: string): boolean;
  /**
   * Takes a session up, does all that can be done now, and lets it go. If it holds the session already, it reads the
   * mailbox again. Resolves with when the session next needs a worker, in Unix milliseconds, or undefined for never.
   * Rejects, having reported whatever is not `session_locked`, if the session must be offered again.
   */
  serve(session: string): Promise<number | undefined>;
  /** If a session is held here, cuts its runs off and lets it go. It is not opened again until `deletion` has ended. */
  drop<T>(session: string, deletion: () => Promise<T>): Promise<T>;
}

/** Hands a worker the sessions that are due. */
export interface Scheduler {
  /** The clock has jumped, so more may be due. */
  lookAgain(): void;
  /** Resolves when every `serve` has ended. */
  stop(): Promise<void>;
}

/** What a kind of store does for a pool: it carries requests and notices, and says when a session needs a worker. */
export interface Backend {
  readonly storage: Storage;
  readonly clock: Clock;
  readonly notices: Notices;
  /** Absent if `send` writes to the session's log itself. */
  readonly mailbox?: WorkerMailbox;
  /** Opens a session as its writer. Fails with `session_not_found` if it does not exist. */
  open(session: string): Promise<Session>;
  /**
   * Resolves once a request is on disk, and sees to it that a worker serves the session. Only a prompt creates the
   * session: any other request fails with `session_not_found`. Fails with `id_conflict` if another request of its
   * identity is still in the mailbox.
   */
  send(session: string, request: Request): Promise<void>;
  work(server: SessionServer): Scheduler;
  /**
   * Removes a session and its mailbox, whichever worker holds it, and publishes `changed`. False if there was none.
   * With `idleSince`, false too if it is held, has a request that waits, or was written after that time.
   */
  delete(session: string, options?: { idleSince?: number }): Promise<boolean>;
  close(): Promise<void>;
}
