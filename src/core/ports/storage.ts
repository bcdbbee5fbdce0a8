import type { SessionError } from "./errors.js";
import type { Result } from "./result.js";

/** One item of a session's log. `stream` and `key` are well-formed text of any length, without control characters. */
export interface Item {
  /** Its place in the log: 1, 2, 3 and so on, with no gap. */
  seq: number;
  /** The part of the log that it belongs to. */
  stream: string;
  /** Makes it the newest item under this key. */
  key?: string;
  /** JSON text on one line. An adapter hands it back unchanged and never looks inside. */
  body: string;
}

/** Which items to read. Both bounds are exclusive. */
export interface ReadQuery {
  /** Only this stream. Default: all. */
  stream?: string;
  after?: number;
  before?: number;
  /**
   * The most items to return. An adapter may return fewer to bound its memory, but at least one if any matches:
   * only an empty page means the end.
   */
  limit: number;
  /** Newest first. */
  reverse?: boolean;
}

/** An open session. Its methods never throw; after `close` they fail with `session_closed`. */
export interface StorageHandle {
  /**
   * Adds all the items or none. They are numbered from `expectedSeq + 1`. Fails with `session_fenced` if the log
   * does not end at `expectedSeq` or this writer has lost its lock, and with `session_read_only` on a reader.
   *
   * On success the batch survives the death of this process. With `sync`, it and every earlier batch also survive
   * power loss; `items` may then be empty. The caller never has two appends in flight.
   */
  append(items: readonly Item[], options: { expectedSeq: number; sync: boolean }): Promise<Result<void, SessionError>>;
  /** Items in order of `seq`. A reader sees each batch that was appended before the call, and no part of a batch. */
  read(query: ReadQuery): Promise<Result<Item[], SessionError>>;
  /** The newest item of each key that starts with `keyPrefix`, in any order. */
  latest(keyPrefix: string): Promise<Result<Item[], SessionError>>;
  /** Releases the lock. Closing twice is harmless. */
  close(): Promise<Result<void, SessionError>>;
}

/** What a store knows of a session without reading it. */
export interface SessionInfo {
  id: string;
  /** About when it was last written, in Unix milliseconds. */
  updatedAt: number;
}

/** A place for sessions, each an append-only log. A session's id is any text. Its methods never throw. */
export interface Storage {
  /** For a store kept in files: every absolute path that starts with one of these is its own. File tools avoid them. */
  readonly paths?: readonly string[];
  /** The store's credentials, in every form that they are written in. They are kept from the shell. */
  readonly secrets?: readonly string[];
  /**
   * A writer creates the session if it is new and takes its lock, or fails at once with `session_locked`. The lock
   * must die with its process. A reader takes no lock, changes nothing, and fails with `session_not_found`.
   */
  open(id: string, options?: { readOnly?: boolean }): Promise<Result<StorageHandle, SessionError>>;
  /** Every session, in any order. */
  list(): Promise<Result<SessionInfo[], SessionError>>;
  /** Fails with `session_locked` while a writer has it, and with `session_not_found`. */
  delete(id: string): Promise<Result<void, SessionError>>;
}
