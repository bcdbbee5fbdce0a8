import { fdatasyncSync } from "node:fs";
import { dirname } from "node:path";
import { syncDirectory, syncFile } from "../disk.js";
import { busy } from "./busy.js";
import { type Position, StoreFiles } from "./files.js";
import { scrub } from "./scrub.js";
import type { Sql } from "./sql.js";
import { SyncMark } from "./sync-mark.js";

/**
 * The log is copied into the database once it holds this much, since a sync is quickest when it overwrites.
 * Large commits, as many sessions make, rewrite the same pages, so it may then hold several of them, up to a limit.
 */
const LOG_BYTES = 4 * 1024 * 1024;
const LOG_COMMITS = 32;
export const MOST_LOG_BYTES = 32 * 1024 * 1024;
/** A copy must wait until the log is synced, so after this many commits a sync begins that nobody waits for. */
const MOST_UNSYNCED_COMMITS = 48;

/** The connection that a log belongs to. */
interface Connected extends Sql {
  readonly path: string;
  /** Throws if it has closed. */
  assertOpen(): void;
  close(failure: unknown): void;
}

/**
 * A connection's write-ahead log. SQLite would sync on the calling thread, so it is told never to sync or checkpoint.
 * This makes the syncs that `synchronous = NORMAL` would, in the same order, on other threads. Except for `sync`, the
 * methods that write need the lock of its files.
 */
export class WriteAheadLog {
  readonly files: StoreFiles;
  /** How many transactions this connection has committed. */
  commits = 0;
  /** Goes up, before a transaction's work is run, if anything but this connection may have written since its last. */
  othersWrites = 0;
  readonly #mark: SyncMark;
  #lastCommitFrames = 0;
  #syncedCommits = 0;
  #syncing: Promise<void> | undefined;
  /** Where the log stood after the last commit, and at the last attempt to copy it. */
  #committed: Position | undefined;
  #attempted: Position | undefined;

  constructor(private readonly database: Connected) {
    this.files = new StoreFiles(database.path);
    this.#mark = new SyncMark(database.path);
  }

  /** Throws if SQLite has dropped part of the log that had been synced. */
  assertWhole(): void {
    this.#mark.check(this.files);
  }

  /** Runs `work` in a transaction, and returns only if the next process will find what it wrote. */
  commit<T>(work: () => T, sync: boolean): T | Promise<T> {
    const before = this.files.checkBeforeWrite();
    if (before.checksum !== this.#committed?.checksum || before.frames !== this.#committed.frames) {
      this.othersWrites++;
      this.assertWhole();
    }
    if (!this.#mustRestart(before)) return this.#commitAt(before, work, sync);
    return this.#restart().then(() => this.#commitAt(this.files.checkBeforeWrite(), work, sync));
  }

  /** Makes every commit so far survive power loss. */
  async sync(): Promise<void> {
    for (const wanted = this.commits; this.#syncedCommits < wanted; ) {
      this.#syncing ??= this.#syncOnce().finally(() => {
        this.#syncing = undefined;
      });
      await this.#syncing;
    }
  }

  /** Copies the log into the database, durably. False if a reader still needs part of it. */
  async copy(): Promise<boolean> {
    const { files } = this;
    this.#attempted = files.position();
    await this.#synced(syncFile(files.log.fd));
    if (!this.#checkpoint()) return false;
    await this.#synced(Promise.all([syncFile(files.database.fd), this.#mark.clear()]));
    return true;
  }

  /** The same, for a process that is exiting and cannot wait. */
  copyAtOnce(): void {
    fdatasyncSync(this.files.log.fd);
    this.#checkpoint();
    fdatasyncSync(this.files.database.fd);
  }

  /** Syncs what others have copied, since they may have died before they could. */
  async syncCopied(): Promise<void> {
    if (this.files.position().copied > 0) await this.#synced(syncFile(this.files.database.fd));
  }

  /** Leaves nothing that has been deleted in any of the files. */
  async erase(): Promise<void> {
    if (!(await this.copy()) || this.database.value("PRAGMA wal_checkpoint(TRUNCATE)") !== 0) throw busy();
    // Cached pages still hold what was scrubbed from the file, and would be written again.
    this.database.exec("PRAGMA shrink_memory");
    await this.#synced(syncFile(this.files.log.fd));
  }

  close(): void {
    this.files.close();
    this.#mark.close();
  }

  #commitAt<T>(before: Position, work: () => T, sync: boolean): T {
    const value = this.database.transaction("BEGIN IMMEDIATE", work);
    this.commits++;
    this.#committed = this.files.position();
    this.#lastCommitFrames = this.#committed.frames - before.frames;
    const isBehind = !this.#syncing && this.commits - this.#syncedCommits >= MOST_UNSYNCED_COMMITS;
    // Begun here, so that the files are checked while the disk works.
    if (sync || isBehind) this.sync().catch(() => {});
    this.files.check(before, this.#committed);
    return value;
  }

  async #syncOnce(): Promise<void> {
    const { files, commits } = this;
    const position = this.#committed as Position;
    this.database.assertOpen();
    const log = syncFile(files.log.fd);
    // The files may be new, also if another process made them.
    const isFirst = this.#syncedCommits === 0;
    await this.#synced(
      isFirst ? Promise.all([log, syncFile(files.database.fd), syncDirectory(dirname(this.database.path))]) : log,
    );
    this.#syncedCommits = commits;
    this.#mark.set(position);
  }

  /** A sync that follows a failed one can succeed though data was lost, so a failure ends the connection. */
  async #synced(sync: Promise<unknown>): Promise<void> {
    await sync.catch((thrown) => this.database.close(thrown));
    this.database.assertOpen();
  }

  #mustRestart({ frames, copied, salt, pageSize }: Position): boolean {
    // SQLite itself would start the log again now, without the syncs that make that safe.
    if (frames > 0 && copied === frames) return true;
    // A reader can keep a checkpoint from finishing for any length of time.
    const since = this.#attempted?.salt === salt ? this.#attempted.frames : 0;
    const bytes = (frames - since) * pageSize;
    return bytes >= LOG_BYTES && bytes >= Math.min(LOG_COMMITS * this.#lastCommitFrames * pageSize, MOST_LOG_BYTES);
  }

  async #restart(): Promise<void> {
    if (!(await this.copy())) return;
    // The new header must be on disk before much of the old log is overwritten, or a power loss could leave the start
    // of the old log to be replayed alone. So the first commit is of one page, and changes nothing.
    this.database.exec(`PRAGMA user_version = ${this.database.value("PRAGMA user_version")}`);
    await this.#synced(syncFile(this.files.log.fd));
  }

  #checkpoint(): boolean {
    const { database, files } = this;
    files.check();
    database.value("PRAGMA wal_checkpoint(PASSIVE)");
    // In a transaction, so that no other program has newer pages to copy meanwhile.
    return database.transaction("BEGIN IMMEDIATE", () => {
      if (!files.isCopied()) return false;
      scrub(files, database.value("PRAGMA auto_vacuum") !== 0);
      files.acceptDatabase();
      return true;
    });
  }
}
