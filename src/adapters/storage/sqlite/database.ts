import { existsSync, fdatasyncSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Database, Statement } from "better-sqlite3";
import { codeOf, createDirectory, createFile } from "../disk.js";
import { refusals } from "../refusals.js";
import { connectSqlite } from "../sqlite-driver.js";
import { replaced, StoreFiles } from "./files.js";

const FORMAT = 1;
/** "Blay" in ASCII. */
const APPLICATION_ID = 0x426c6179;
const BUSY_LIMIT_MS = 30_000;

const SCHEMA = `
CREATE TABLE sessions (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  writer INTEGER NOT NULL DEFAULT 0,
  indexed INTEGER NOT NULL DEFAULT 0,
  updated_at INTEGER NOT NULL
);
CREATE TABLE items (place INTEGER PRIMARY KEY, stream TEXT NOT NULL, key TEXT, body TEXT NOT NULL);
CREATE TABLE streams (session INTEGER, stream TEXT, seq INTEGER, PRIMARY KEY (session, stream, seq)) WITHOUT ROWID;
CREATE TABLE keys (session INTEGER, key TEXT, seq INTEGER NOT NULL, PRIMARY KEY (session, key)) WITHOUT ROWID;
PRAGMA application_id = ${APPLICATION_ID};
PRAGMA user_version = ${FORMAT};`;

const connected = new Map<string, StoreDatabase>();

/** This process's one connection to a store's file. */
export class StoreDatabase {
  /** With links resolved, as SQLite does for its own side files, so that every spelling finds the same locks. */
  readonly path: string;
  readonly #connection: Database;
  readonly #statements = new Map<string, Statement<unknown[]>>();
  /** Absent while the database has no write-ahead log, as a backup may not. */
  #files: StoreFiles | undefined;
  #users = 0;

  static {
    // A program that ends with sessions open still leaves each store whole in its one file.
    process.once("exit", () => {
      for (const database of connected.values()) database.#close();
    });
  }

  /** Connects to the store. Without `create`, gives `undefined` where there is none yet. */
  static connect(file: string, create: boolean): StoreDatabase | undefined {
    if (create) {
      createDirectory(dirname(file));
      createFile(file);
    }
    const stats = statSync(file, { throwIfNoEntry: create });
    if (!stats) return undefined;
    if (!stats.isFile()) throw refusals.notAStore(file, "it is not a file");
    // SQLite takes a file of one byte for an empty database, and would overwrite it.
    if (stats.size === 1) throw refusals.notAStore(file, "it is not a SQLite database");
    const path = realpathSync.native(file);
    const known = connected.get(path);
    if (known && known.#files?.areCurrent() !== false) return known;
    if (known) known.#close();
    const database = new StoreDatabase(path);
    let usable = false;
    try {
      usable = database.#setUp(create);
      if (usable) connected.set(path, database);
      return usable ? database : undefined;
    } finally {
      if (!usable) database.#close();
    }
  }

  private constructor(path: string) {
    this.path = path;
    this.#connection = connectSqlite(path);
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

  /** Keeps the connection until the returned function is called. Closing the last folds the log into the file. */
  hold(): () => void {
    this.#users++;
    return () => {
      if (--this.#users === 0) this.#close();
    };
  }

  /** Runs `work` in a transaction that only reads. */
  read<T>(work: () => T): T {
    if (this.#files?.lost) throw this.#files.lost;
    this.#files?.position();
    return this.#transaction("BEGIN", work);
  }

  /** Runs `work` in a transaction, and returns only if the next process to open the store will find what it wrote. */
  write<T>(work: () => T): T {
    const files = this.#files ?? this.#startLog();
    if (files.lost) throw files.lost;
    files.lock();
    try {
      const before = files.checkBeforeWrite();
      const value = this.#transaction("BEGIN IMMEDIATE", work);
      files.check(before);
      return value;
    } finally {
      files.unlock();
      if (files.lost) this.#close();
    }
  }

  #transaction<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", work: () => T): T {
    this.statement(begin).run();
    try {
      const value = work();
      this.statement("COMMIT").run();
      return value;
    } catch (thrown) {
      if (this.#connection.inTransaction) this.#connection.exec("ROLLBACK");
      throw thrown;
    }
  }

  /**
   * Makes every commit so far survive power loss. Each is in the write-ahead log, or was moved out of it by a
   * checkpoint, which SQLite syncs itself. Unlike `synchronous = FULL`, this needs no commit of its own, leaves other
   * processes free to write meanwhile, and flushes the drive's cache on macOS.
   */
  sync(): void {
    if (this.#files) fdatasyncSync(this.#files.log.fd);
  }

  #close(): void {
    if (!this.#connection.open) return;
    if (connected.get(this.path) === this) connected.delete(this.path);
    try {
      this.#files?.allowFolding();
    } finally {
      this.#connection.close();
      this.#files?.close();
    }
  }

  #setUp(create: boolean): boolean {
    const exists = this.read(() => this.#holdsStore());
    if (!exists && !create) return false;
    // Pages of 8 KB waste less around typical entries than pages of 4 KB, and split half as often.
    this.#connection.exec(`
      PRAGMA synchronous = NORMAL;
      PRAGMA checkpoint_fullfsync = ON;
      PRAGMA cache_size = -2000;
      PRAGMA wal_autocheckpoint = 500;
      PRAGMA page_size = 8192;
      PRAGMA journal_size_limit = ${16 * 1024 * 1024};`);
    if (this.statement<[string]>("PRAGMA journal_mode").get()?.[0] === "wal") this.#files = new StoreFiles(this.path);
    if (!exists) this.write(() => this.#holdsStore() || this.#connection.exec(SCHEMA));
    return true;
  }

  #startLog(): StoreFiles {
    try {
      // The log and its index appear at the first read.
      this.#connection.exec("PRAGMA journal_mode = WAL; PRAGMA user_version");
    } catch (thrown) {
      // Waiting would not help: another process still holds the store that this file once was.
      throw existsSync(`${this.path}-shm`) && statSync(this.path).size === 0 ? replaced(this.path) : thrown;
    }
    this.#files = new StoreFiles(this.path);
    return this.#files;
  }

  /** False for an empty database. Throws for any other that this version must not touch. */
  #holdsStore(): boolean {
    const number = (sql: string) => this.statement<[number]>(sql).get()?.[0] ?? 0;
    const application = number("PRAGMA application_id");
    const format = number("PRAGMA user_version");
    if (application === APPLICATION_ID) {
      if (format !== FORMAT) throw refusals.newerFormat(this.path, format, FORMAT);
      return true;
    }
    if (application === 0 && format === 0 && number("SELECT count(*) FROM sqlite_schema") === 0) return false;
    throw refusals.notAStore(this.path, "it is another program's SQLite database");
  }
}

/** Runs `work`, again and again while another process holds the database. SQLite's own wait would block the thread. */
export async function whenFree<T>(work: () => T): Promise<T> {
  for (let waited = 0; ; ) {
    try {
      return work();
    } catch (thrown) {
      if (!/^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(thrown)) || waited > BUSY_LIMIT_MS) throw thrown;
    }
    const delay = 1 + Math.random() * Math.min(waited, 10);
    await new Promise((resolve) => setTimeout(resolve, delay));
    waited += delay;
  }
}
