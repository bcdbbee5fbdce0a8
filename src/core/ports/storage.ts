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

/** What the catalogue knows of a session. The core derives it from the log, and keeps it in the log too. */
export interface SessionSummary {
  state: "running" | "waiting" | "idle";
  /** When a pool must next take the session up, in Unix milliseconds. Absent: not until someone writes to it. */
  dueAt?: number;
  /** Whether a call waits for a person: for an approval, for a signal, or to be settled. */
  needsPerson: boolean;
  /** The rest, as JSON text on one line. An adapter hands it back unchanged and never looks inside. */
  body: string;
}

/** How to append a batch. */
export interface AppendOptions {
  expectedSeq: number;
  sync: boolean;
  /** There when the batch changes it. A store with a catalogue replaces the session's entry, atomically with the batch. */
  summary?: SessionSummary;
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
  append(items: readonly Item[], options: AppendOptions): Promise<Result<void, SessionError>>;
  /** Items in order of `seq`. A reader sees each batch that was appended before the call, and no part of a batch. */
  read(query: ReadQuery): Promise<Result<Item[], SessionError>>;
  /** The newest item of each key that starts with `keyPrefix`, in any order. */
  latest(keyPrefix: string): Promise<Result<Item[], SessionError>>;
  /** Optional: calls `listener` as soon as this writer is known to have lost its lock, as when a connection is cut. */
  onLost?(listener: (error: SessionError) => void): void;
  /** Releases the lock. Closing twice is harmless. */
  close(): Promise<Result<void, SessionError>>;
}

/** What a store knows of a session without reading it. */
export interface SessionInfo {
  id: string;
  /** About when it was last written, in Unix milliseconds. */
  updatedAt: number;
}

/** Which sessions to find in the catalogue. Each field that is given must match. */
export interface CatalogueQuery {
  state?: SessionSummary["state"];
  /** The id starts with this. */
  prefix?: string;
  /** `dueAt` is at or before this. The sessions then come in order of `dueAt`, and otherwise newest first. */
  dueBy?: number;
  needsPerson?: true;
  /** Only sessions that have no summary, as those of format 1 have not. */
  unsummarised?: true;
  limit: number;
  /** From the last page of the same query. */
  cursor?: string;
}

/** A page of the catalogue. `cursor` is there if more may follow. */
export interface CataloguePage {
  sessions: (SessionInfo & { summary?: SessionSummary })[];
  cursor?: string;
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
   * So may a writer with `create: false`.
   */
  open(id: string, options?: { readOnly?: boolean; create?: boolean }): Promise<Result<StorageHandle, SessionError>>;
  /** Every session, in any order. */
  list(): Promise<Result<SessionInfo[], SessionError>>;
  /** Optional: finds sessions by their summaries, at the cost of the matches. Without it, every session is read. */
  catalogue?(query: CatalogueQuery): Promise<Result<CataloguePage, SessionError>>;
  /** Optional: keeps connected between sessions, until the returned function is called. For those who open many. */
  hold?(): () => Promise<void>;
  /** Fails with `session_locked` while a writer has it, and with `session_not_found`. */
  delete(id: string): Promise<Result<void, SessionError>>;
}
