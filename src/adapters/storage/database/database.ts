import { existsSync, fdatasyncSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Database as Connection, Statement } from "better-sqlite3";
import { batched } from "../batched.js";
import { codeOf, syncDirectory, syncFile } from "../disk.js";
import type { Connect } from "../native/sqlite.js";
import { refusals } from "../refusals.js";
import { busy, isBusy, whenFree } from "./busy.js";
import { type Position, replaced, StoreFiles } from "./files.js";
import { scrub } from "./scrub.js";
import { SyncMark } from "./sync-mark.js";

/**
 * The write-ahead log is copied into the database once it holds this much, since a sync is quickest when it overwrites.
 * Large commits, as many sessions make, rewrite the same pages, so it may then hold several of them, up to a limit.
 */
const LOG_BYTES = 4 * 1024 * 1024;
const LOG_COMMITS = 32;
const MOST_LOG_BYTES = 32 * 1024 * 1024;
/** A transaction for more sessions than this needs a larger cache. A lone session reads faster with a small one. */
const MANY_JOBS = 50;
/** More sessions than this take turns, so that some of them work while the others wait for the disk. */
const MOST_JOBS = 100;

/** What a database is for. */
export interface Layout {
  applicationId: number;
  format: number;
  /** Makes the tables, in a database that is empty (format 0) or of an older format. */
  upgrade(database: Database, from: number): void;
}

/** Whether SQLite failed because the file is damaged. The statements are sound, so one that it rejects shows that too. */
export const isDamage = (thrown: unknown) => /^SQLITE_(CORRUPT|ERROR|CONSTRAINT|MISMATCH)/.test(codeOf(thrown));

/** Something to write. */
export interface Job<T> {
  work(): T;
  /** About how much. */
  bytes?: number;
  /** Whether it, and all that came before, must survive power loss. */
  sync?: boolean;
  /** Whether there is nothing else that it could wait for to share a transaction with. */
  isAlone?: boolean;
}

const connected = new Map<string, Database>();

/**
 * This process's one connection to a SQLite file. Writes that are asked for together share a transaction and a sync.
 *
 * SQLite would sync on the calling thread, so it is told never to sync or checkpoint. This class makes the syncs that
 * `synchronous = NORMAL` would, in the same order, on other threads.
 */
export class Database {
  /** With links resolved, as SQLite does for its own side files, so that every spelling finds the same locks. */
  readonly path: string;
  /** Called once, when the connection closes. It gets the reason if that is a failure. */
  onClose: ((failure: unknown) => void) | undefined;
  /** Goes up, before a write's work is run, if anything but this connection may have written since its last. */
  othersWrites = 0;
  readonly #layout: Layout;
  readonly #batch = batched<Job<unknown>, unknown>((jobs) => this.#commit(jobs), {
    bytes: (job) => job.bytes ?? 0,
    divisible: (error) => !this.#failure && !isBusy(error),
    isSerial: true,
    mostCalls: MOST_JOBS,
  });
  readonly #connection: Connection;
  readonly #statements = new Map<string, Statement<unknown[]>>();
  readonly #mark: SyncMark;
  /** Absent while the database has no write-ahead log, as a backup may not. */
  #files: StoreFiles | undefined;
  #format = 0;
  #failure: unknown;
  #users = 0;
  #isLocked = false;
  #hasLargeCache = false;
  #commits = 0;
  #lastCommitFrames = 0;
  #syncedCommits = 0;
  #upgrading: Promise<unknown> | undefined;
  #syncing: Promise<void> | undefined;
  /** Where the log stood after the last commit, and at the last attempt to copy it. */
  #committed: Position | undefined;
  #attempted: Position | undefined;

  static {
    process.once("exit", () => {
      for (const database of connected.values()) database.#closeAtExit();
    });
  }

  /** Connects to a file, or gives `undefined` if there is none. The caller must `hold` the connection at once. */
  static connect(file: string, layout: Layout, open: Connect): Database | undefined {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (!stats.isFile()) throw refusals.notAStore(file, "it is not a file");
    // SQLite takes a file of one byte for an empty database, and would overwrite it.
    if (stats.size === 1) throw refusals.notAStore(file, "it is not a SQLite database");
    const path = realpathSync.native(file);
    const known = connected.get(path);
    if (known && known.#files?.areCurrent() !== false) return known;
    if (known) known.#close();
    const database = new Database(path, layout, open(path));
    connected.set(path, database);
    return database;
  }

  private constructor(path: string, layout: Layout, connection: Connection) {
    this.path = path;
    this.#layout = layout;
    this.#mark = new SyncMark(path);
    this.#connection = connection;
    try {
      // Pages of 8 KB waste less around typical entries than pages of 4 KB, and split half as often.
      this.#connection.exec(`
        PRAGMA page_size = 8192;
        PRAGMA synchronous = OFF;
        PRAGMA wal_autocheckpoint = 0;
        PRAGMA secure_delete = ON;
        PRAGMA cache_size = -2000;
        PRAGMA journal_size_limit = ${MOST_LOG_BYTES};`);
      this.#transaction("BEGIN", () => this.format);
      if (this.value("PRAGMA journal_mode") === "wal") this.#files = new StoreFiles(path);
      if (this.#files) this.#mark.check(this.#files);
    } catch (thrown) {
      this.#close(thrown);
      throw thrown;
    }
  }

  /** The format of its tables, or 0 if it has none. Throws for a database that this version must not touch. */
  get format(): number {
    const { applicationId, format } = this.#layout;
    if (this.#format === format) return format;
    const [application, found = 0] = [this.value("PRAGMA application_id"), this.value<number>("PRAGMA user_version")];
    if (application === 0 && found === 0 && this.value("SELECT count(*) FROM sqlite_schema") === 0) return 0;
    if (application !== applicationId) throw refusals.notAStore(this.path, "it is another program's SQLite database");
    if (found < 1 || found > format) throw refusals.newerFormat(this.path, found, format);
    this.#format = found;
    return found;
  }

  /** A statement, prepared once. Its rows are arrays. */
  statement<Row = never>(sql: string): Statement<unknown[], Row> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#connection.prepare(sql);
      if (statement.reader) statement.raw();
      this.#statements.set(sql, statement);
    }
    return statement as Statement<unknown[], Row>;
  }

  /** The first column of a query's first row. */
  value<T>(sql: string, ...parameters: unknown[]): T | undefined {
    return this.statement<[T]>(sql).get(...parameters)?.[0];
  }

  exec(sql: string): void {
    this.#connection.exec(sql);
  }

  /** Keeps the connection until the returned function is called. */
  hold(): () => Promise<void> {
    this.#users++;
    return async () => {
      if (--this.#users === 0) await this.#finish();
    };
  }

  /** Runs `work` in a transaction that only reads. */
  read<T>(work: () => T): Promise<T> {
    return whenFree(() => {
      if (this.#failure) throw this.#failure;
      this.#files?.position();
      return this.#transaction("BEGIN", work);
    });
  }

  /**
   * Runs `work` in a transaction, and resolves only if the next process to open the database will find what it wrote.
   * When other work of that transaction fails, `work` is run again, so it must change nothing but the database.
   */
  async write<T>(job: Job<T>): Promise<T> {
    const value = job.isAlone ? (await this.#commit([job]))[0] : await this.#batch(job);
    if (job.sync) await this.#sync();
    return value as T;
  }

  /** Brings the tables to the current format. */
  async upgrade(): Promise<void> {
    const { applicationId, format, upgrade } = this.#layout;
    if (this.#format === format) return;
    const work = () => {
      const from = this.format;
      if (from === format) return;
      upgrade(this, from);
      this.exec(`PRAGMA application_id = ${applicationId}; PRAGMA user_version = ${format}`);
    };
    // In a transaction of its own, so that no other work sees tables that may yet be rolled back.
    this.#upgrading ??= this.#commit([{ work }]).finally(() => {
      this.#upgrading = undefined;
    });
    await this.#upgrading;
    this.#format = format;
  }

  /** Leaves nothing that has been deleted in any of the files. */
  erase(): Promise<void> {
    return this.#whileLocked(async (files) => {
      if (!(await this.#copyLog(files)) || this.value("PRAGMA wal_checkpoint(TRUNCATE)") !== 0) throw busy();
      // Cached pages still hold what was scrubbed from the file, and would be written again.
      this.exec("PRAGMA shrink_memory");
      await this.#synced(syncFile(files.log.fd));
    });
  }

  #commit(jobs: Job<unknown>[]): Promise<unknown[]> {
    return this.#whileLocked(async (files) => {
      let before = files.checkBeforeWrite();
      if (before.checksum !== this.#committed?.checksum || before.frames !== this.#committed.frames) {
        this.othersWrites++;
        this.#mark.check(files);
      }
      if (this.#mustRestartLog(before)) {
        await this.#restartLog(files);
        before = files.checkBeforeWrite();
      }
      if (jobs.length > MANY_JOBS && !this.#hasLargeCache) {
        this.exec("PRAGMA cache_size = -16000");
        this.#hasLargeCache = true;
      }
      const values = this.#transaction("BEGIN IMMEDIATE", () => jobs.map((job) => job.work()));
      this.#commits++;
      this.#committed = files.position();
      this.#lastCommitFrames = this.#committed.frames - before.frames;
      // Begun here, so that the files are checked while the disk works.
      if (jobs.some((job) => job.sync)) this.#sync().catch(() => {});
      files.check(before, this.#committed);
      return values;
    });
  }

  /** Runs `work` while no other Belay, in any process, writes to the database. */
  #whileLocked<T>(work: (files: StoreFiles) => Promise<T>): Promise<T> {
    return whenFree(async () => {
      if (this.#failure) throw this.#failure;
      const files = this.#files ?? this.#startLog();
      if (this.#isLocked || !files.tryLock()) throw busy();
      this.#isLocked = true;
      try {
        return await work(files);
      } finally {
        this.#isLocked = false;
        if (this.#connection.open) files.unlock();
        if (files.lost) this.#close();
      }
    });
  }

  #transaction<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", work: () => T): T {
    this.statement(begin).run();
    try {
      const value = work();
      this.statement("COMMIT").run();
      return value;
    } catch (thrown) {
      if (this.#connection.inTransaction) this.exec("ROLLBACK");
      throw thrown;
    }
  }

  #startLog(): StoreFiles {
    try {
      // The log and its index appear at the first read.
      this.exec("PRAGMA journal_mode = WAL; PRAGMA user_version");
    } catch (thrown) {
      // Waiting would not help: another process still holds the store that this file once was.
      throw existsSync(`${this.path}-shm`) && statSync(this.path).size === 0 ? replaced(this.path) : thrown;
    }
    this.#files = new StoreFiles(this.path);
    return this.#files;
  }

  /** Makes every commit so far survive power loss. */
  async #sync(): Promise<void> {
    for (const wanted = this.#commits; this.#syncedCommits < wanted; ) {
      this.#syncing ??= this.#syncLog(this.#files as StoreFiles);
      await this.#syncing;
    }
  }

  async #syncLog(files: StoreFiles): Promise<void> {
    const [commits, position] = [this.#commits, this.#committed as Position];
    try {
      if (this.#failure) throw this.#failure;
      const log = syncFile(files.log.fd);
      // The files may be new, also if another process made them.
      const isFirst = this.#syncedCommits === 0;
      await this.#synced(
        isFirst ? Promise.all([log, syncFile(files.database.fd), syncDirectory(dirname(this.path))]) : log,
      );
      this.#syncedCommits = commits;
      this.#mark.set(position);
    } finally {
      this.#syncing = undefined;
    }
  }

  /** A sync that follows a failed one can succeed though data was lost, so a failure ends the connection. */
  async #synced(sync: Promise<unknown>): Promise<void> {
    await sync.catch((thrown) => this.#close(thrown));
    if (this.#failure) throw this.#failure;
  }

  #mustRestartLog({ frames, copied, salt, pageSize }: Position): boolean {
    // SQLite itself would start the log again now, without the syncs that make that safe.
    if (frames > 0 && copied === frames) return true;
    // A reader can keep a checkpoint from finishing for any length of time.
    const since = this.#attempted?.salt === salt ? this.#attempted.frames : 0;
    const bytes = (frames - since) * pageSize;
    return bytes >= LOG_BYTES && bytes >= Math.min(LOG_COMMITS * this.#lastCommitFrames * pageSize, MOST_LOG_BYTES);
  }

  async #restartLog(files: StoreFiles): Promise<void> {
    if (!(await this.#copyLog(files))) return;
    // The new header must be on disk before much of the old log is overwritten, or a power loss could leave the start
    // of the old log to be replayed alone. So the first commit is of one page, and changes nothing.
    this.exec(`PRAGMA user_version = ${this.value("PRAGMA user_version")}`);
    await this.#synced(syncFile(files.log.fd));
  }

  /** Copies the log into the database, durably. False if a reader still needs part of it. */
  async #copyLog(files: StoreFiles): Promise<boolean> {
    this.#attempted = files.position();
    await this.#synced(syncFile(files.log.fd));
    if (!this.#checkpoint(files)) return false;
    await this.#synced(Promise.all([syncFile(files.database.fd), this.#mark.clear()]));
    return true;
  }

  #checkpoint(files: StoreFiles): boolean {
    files.check();
    this.value("PRAGMA wal_checkpoint(PASSIVE)");
    // In a transaction, so that no other program has newer pages to copy meanwhile.
    return this.#transaction("BEGIN IMMEDIATE", () => {
      if (!files.isCopied()) return false;
      scrub(files, this.value("PRAGMA auto_vacuum") !== 0);
      files.acceptDatabase();
      return true;
    });
  }

  /** Closes, having copied the log if this connection wrote to it, unless someone wants it again meanwhile. */
  async #finish(): Promise<void> {
    const files = this.#files;
    try {
      if (this.#failure || !files) return;
      if (this.#commits > 0) await this.#whileLocked(async () => this.#users === 0 && this.#copyLog(files));
      // Whoever copied it may have died before its sync.
      else if (files.position().copied > 0) await this.#synced(syncFile(files.database.fd));
    } catch {
      // The log stays, and the next connection reads it.
    } finally {
      if (this.#users === 0) this.#close();
    }
  }

  /** A program that ends with sessions open still leaves the store whole in its one file. */
  #closeAtExit(): void {
    const files = this.#files;
    try {
      if (!files || this.#commits === 0 || !files.tryLock()) return;
      fdatasyncSync(files.log.fd);
      this.#checkpoint(files);
      fdatasyncSync(files.database.fd);
      this.#close();
    } catch {
      // As above.
    }
  }

  #close(thrown?: unknown): void {
    if (!this.#connection.open) return;
    if (connected.get(this.path) === this) connected.delete(this.path);
    const failure = thrown ?? this.#files?.lost;
    this.#failure = failure ?? new Error("the connection is closed");
    try {
      if (thrown === undefined) this.#files?.allowRemovingLog();
      // In case SQLite finds something left to copy.
      this.exec("PRAGMA synchronous = NORMAL");
    } catch {
      // The files are damaged or gone.
    }
    this.#connection.close();
    this.#files?.close();
    this.#mark.close();
    this.onClose?.(failure);
  }
}
