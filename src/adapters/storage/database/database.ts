import { existsSync, realpathSync, statSync } from "node:fs";
import type { Database as Connection } from "better-sqlite3";
import { batched } from "../batched.js";
import { codeOf } from "../disk.js";
import type { Connect } from "../native/sqlite.js";
import { refusals } from "../refusals.js";
import { busy, isBusy, whenFree } from "./busy.js";
import { replaced } from "./files.js";
import { Sql } from "./sql.js";
import { MOST_LOG_BYTES, WriteAheadLog } from "./write-ahead-log.js";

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

/** This process's one connection to a SQLite file. Writes that are asked for together share a transaction and a sync. */
export class Database extends Sql {
  /** With links resolved, as SQLite does for its own side files, so that every spelling finds the same locks. */
  readonly path: string;
  /** Called once, when the connection closes. It gets the reason if that is a failure. */
  onClose: ((failure: unknown) => void) | undefined;
  /** Leaves nothing that has been deleted in any of the files. Those who ask together share the work. */
  readonly erase = batched<void>(async () => void (await this.#whileLocked((log) => log.erase())), {
    divisible: () => false,
    isSerial: true,
  });
  readonly #layout: Layout;
  readonly #batch = batched<Job<unknown>, unknown>((jobs) => this.#commit(jobs), {
    bytes: (job) => job.bytes ?? 0,
    divisible: (error) => !this.#failure && !isBusy(error),
    isSerial: true,
    mostCalls: MOST_JOBS,
  });
  /** Absent while the database has none, as a backup may not. */
  #log: WriteAheadLog | undefined;
  #format = 0;
  #failure: unknown;
  #users = 0;
  #isLocked = false;
  #hasLargeCache = false;
  #upgrading: Promise<unknown> | undefined;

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
    if (known && known.#log?.files.areCurrent() !== false) return known;
    if (known) known.close();
    const database = new Database(path, layout, open(path));
    connected.set(path, database);
    return database;
  }

  private constructor(path: string, layout: Layout, connection: Connection) {
    super(connection);
    this.path = path;
    this.#layout = layout;
    try {
      // Pages of 8 KB waste less around typical entries than pages of 4 KB, and split half as often.
      this.exec(`
        PRAGMA page_size = 8192;
        PRAGMA synchronous = OFF;
        PRAGMA wal_autocheckpoint = 0;
        PRAGMA secure_delete = ON;
        PRAGMA cache_size = -2000;
        PRAGMA journal_size_limit = ${MOST_LOG_BYTES};`);
      this.transaction("BEGIN", () => this.format);
      if (this.value("PRAGMA journal_mode") === "wal") this.#log = new WriteAheadLog(this);
      this.#log?.assertWhole();
    } catch (thrown) {
      this.close(thrown);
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

  /** Goes up, before a write's work is run, if anything but this connection may have written since its last. */
  get othersWrites(): number {
    return this.#log?.othersWrites ?? 0;
  }

  assertOpen(): void {
    if (this.#failure) throw this.#failure;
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
      this.assertOpen();
      this.#log?.files.position();
      return this.transaction("BEGIN", work);
    });
  }

  /**
   * Runs `work` in a transaction, and resolves only if the next process to open the database will find what it wrote.
   * When other work of that transaction fails, `work` is run again, so it must change nothing but the database.
   */
  async write<T>(job: Job<T>): Promise<T> {
    const value = job.isAlone ? (await this.#commit([job]))[0] : await this.#batch(job);
    if (job.sync) await this.#log?.sync();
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

  /** Ends the connection for all its users. `thrown` is the reason, if that is a failure. */
  close(thrown?: unknown): void {
    if (this.#failure) return;
    if (connected.get(this.path) === this) connected.delete(this.path);
    const failure = thrown ?? this.#log?.files.lost;
    this.#failure = failure ?? new Error("the connection is closed");
    try {
      if (thrown === undefined) this.#log?.files.allowRemovingLog();
      // In case SQLite finds something left to copy.
      this.exec("PRAGMA synchronous = NORMAL");
    } catch {
      // The files are damaged or gone.
    }
    this.connection.close();
    this.#log?.close();
    this.onClose?.(failure);
  }

  #commit(jobs: Job<unknown>[]): Promise<unknown[]> {
    return this.#whileLocked((log) => {
      if (jobs.length > MANY_JOBS && !this.#hasLargeCache) {
        this.exec("PRAGMA cache_size = -16000");
        this.#hasLargeCache = true;
      }
      const sync = jobs.some((job) => job.sync);
      return log.commit(() => jobs.map((job) => job.work()), sync);
    });
  }

  /** Runs `work` while no other Belay, in any process, writes to the database. */
  #whileLocked<T>(work: (log: WriteAheadLog) => T | Promise<T>): Promise<T> {
    return whenFree(async () => {
      this.assertOpen();
      const log = this.#log ?? this.#startLog();
      if (this.#isLocked || !log.files.tryLock()) throw busy();
      this.#isLocked = true;
      try {
        const result = work(log);
        return result instanceof Promise ? await result : result;
      } finally {
        this.#isLocked = false;
        if (!this.#failure) log.files.unlock();
        if (log.files.lost) this.close();
      }
    });
  }

  #startLog(): WriteAheadLog {
    try {
      // The log and its index appear at the first read.
      this.exec("PRAGMA journal_mode = WAL; PRAGMA user_version");
    } catch (thrown) {
      // Waiting would not help: another process still holds the store that this file once was.
      throw existsSync(`${this.path}-shm`) && statSync(this.path).size === 0 ? replaced(this.path) : thrown;
    }
    this.#log = new WriteAheadLog(this);
    return this.#log;
  }

  /** Closes, having copied the log if this connection wrote to it, unless someone wants it again meanwhile. */
  async #finish(): Promise<void> {
    const log = this.#log;
    try {
      if (this.#failure || !log) return;
      if (log.commits > 0) await this.#whileLocked(async () => this.#users === 0 && log.copy());
      else await log.syncCopied();
    } catch {
      // The log stays, and the next connection reads it.
    } finally {
      if (this.#users === 0) this.close();
    }
  }

  /** A program that ends with sessions open still leaves the store whole in its one file. */
  #closeAtExit(): void {
    const log = this.#log;
    try {
      if (!log?.commits || !log.files.tryLock()) return;
      log.copyAtOnce();
      this.close();
    } catch {
      // As above.
    }
  }
}
