import { existsSync, fstatSync, readdirSync, rmSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { type CataloguePage, type CatalogueQuery, SessionError } from "../../../core/ports/index.js";
import type { Entry } from "../catalogue.js";
import { CATALOGUE_SCHEMA, findEntries, getEntry, putEntry, removeEntry } from "../database/catalogue.js";
import { type Database, isDamage, type Layout } from "../database/database.js";
import { DatabasePlace } from "../database/place.js";
import { codeOf, isWritable, withFile } from "../disk.js";
import { MAX_SEQ } from "../log-storage.js";
import { MemoryCatalogue } from "../memory-catalogue.js";
import { FILE_NAME, FORMAT, fileNameOf } from "./format.js";
import { isMigrated } from "./format-1.js";
import { hasWriter } from "./lock.js";
import { advance, begin, type Progress, readHeader } from "./scan.js";

const LAYOUT: Layout = {
  // "Blyc" in ASCII.
  applicationId: 0x426c7963,
  format: 1,
  upgrade: (database) =>
    database.exec(`
      CREATE TABLE files (
        session INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        stamp TEXT NOT NULL,
        size INTEGER NOT NULL,
        last_seq INTEGER NOT NULL,
        is_open INTEGER NOT NULL
      );
      CREATE INDEX open_files ON files (name, stamp) WHERE is_open;
      CREATE TABLE directory (stamp TEXT);
      INSERT INTO directory VALUES (NULL);
      ${CATALOGUE_SCHEMA}`),
};

/** The directory, inside a store's, for what can be made again. */
export const WORK_DIRECTORY = ".belay";

const ALL: CatalogueQuery = { limit: MAX_SEQ };

/** Changes when a file is written, or a directory gains or loses a name. */
const stampOf = (stats: Stats | undefined) => stats && `${stats.ino} ${stats.size} ${stats.mtimeMs}`;
const stampAt = (path: string) => stampOf(statSync(path, { throwIfNoEntry: false }));

/** What was found in a session's file. */
interface Reading {
  id: string;
  stats: Stats;
  progress: Progress;
  /** Whether the file may change with no word to the catalogue. */
  isOpen: boolean;
}

/**
 * Finds a directory's sessions without reading them, through a SQLite database that is only a cache of the files.
 *
 * A writer tells it when it opens and closes a session, and nothing in between. So a query looks at the files that are
 * open, or were at a crash, and reads on from where it last stopped. It also looks at the directory, whose time shows
 * whether anything but a writer has added or removed a file.
 */
export class DirectoryCatalogue {
  readonly #root: string;
  readonly #place: DatabasePlace;
  #following: Promise<void> | undefined;

  constructor(root: string) {
    this.#root = root;
    this.#place = new DatabasePlace(join(root, WORK_DIRECTORY, "catalogue.db"), LAYOUT);
  }

  hold(): () => Promise<void> {
    return this.#place.hold();
  }

  async list(): Promise<Entry[]> {
    return (await this.find(ALL)).sessions;
  }

  async find(query: CatalogueQuery): Promise<CataloguePage> {
    const root = this.#root;
    // A reader leaves a store of format 1 as it is, unless it is a pool and will ask again and again.
    if (!isWritable(root) || !(isMigrated(root) || this.#place.isHeld)) {
      const entries = this.#names().flatMap((name) => entryOf(readFile(root, name)) ?? []);
      return new MemoryCatalogue(entries.sort((a, b) => a.updatedAt - b.updatedAt)).find(query);
    }
    return this.#use(async (database) => {
      await this.#followDirectory(database);
      const open = await database.read(() =>
        database.statement<[string, string]>("SELECT name, stamp FROM files WHERE is_open").all(),
      );
      await this.#refresh(database, this.#changed(open));
      const search = () => {
        const page = findEntries(database, query, damaged);
        if (query === ALL) checkWhole(database, page.sessions);
        return { page, stamps: page.sessions.map((entry) => stampOfEntry(database, entry)) };
      };
      const { page, stamps } = await database.read(search);
      // A file that was overwritten by hand changes nothing but itself.
      const stale = this.#changed(stamps);
      await this.#refresh(database, stale);
      return stale.length > 0 ? (await database.read(search)).page : page;
    });
  }

  /** Notes how a writer has found or left a file. That it is open must survive power loss before its writes do. */
  note(name: string, reading: Reading): Promise<void> {
    return this.#use((database) => database.write({ work: () => put(database, name, reading), sync: reading.isOpen }));
  }

  /** Has `change` give a session's file its name or remove it, so that the next query need not read the directory. */
  changeDirectory(name: string, change: () => void, erase = false): Promise<void> {
    let isDone = false;
    return this.#use(async (database) => {
      await this.#followDirectory(database);
      await database.write({
        work: () => {
          const before = stampAt(this.#root);
          if (!isDone) change();
          isDone = true;
          database.statement("UPDATE directory SET stamp = ? WHERE stamp = ?").run(stampAt(this.#root), before);
          this.#refreshOne(database, name);
        },
      });
      if (erase) await database.erase();
    });
  }

  /** Starts again from the files if the database is damaged, or was removed meanwhile. */
  async #use<T>(work: (database: Database) => Promise<T>): Promise<T> {
    try {
      return await this.#place.withCurrent(work);
    } catch (thrown) {
      const isRefusal = /^(session_(corrupt|fenced)|not_a_store|unsupported_format)$/.test(codeOf(thrown));
      if (!isRefusal && !isDamage(thrown) && !/^SQLITE_(NOTADB|READONLY|IOERR_SHORT_READ)/.test(codeOf(thrown)))
        throw thrown;
      if (codeOf(thrown) !== "session_fenced") {
        for (const suffix of ["", "-wal", "-shm"]) rmSync(this.#place.path + suffix, { force: true });
      }
      return this.#place.withCurrent(work);
    }
  }

  #names(): string[] {
    return readdirSync(this.#root).filter((name) => FILE_NAME.test(name));
  }

  #changed(stamps: [name: string, stamp: string][]): string[] {
    if (!stamps.every(([name]) => FILE_NAME.test(name))) damaged();
    return stamps.flatMap(([name, stamp]) => (stampAt(join(this.#root, name)) === stamp ? [] : name));
  }

  /** Takes in the files that were added, replaced or removed by hand. */
  #followDirectory(database: Database): Promise<void> {
    const follow = async () => {
      const [stamp, known] = await database.read(() => {
        const stamp = stampAt(this.#root);
        const isCurrent = database.value("SELECT stamp FROM directory") === stamp;
        return [
          stamp,
          isCurrent ? undefined : database.statement<[string, string]>("SELECT name, stamp FROM files").all(),
        ];
      });
      if (!known) return;
      const names = new Set(known.map(([name]) => name));
      await this.#refresh(database, [...this.#changed(known), ...this.#names().filter((name) => !names.has(name))]);
      await database.write({ work: () => database.statement("UPDATE directory SET stamp = ?").run(stamp) });
    };
    this.#following ??= follow().finally(() => {
      this.#following = undefined;
    });
    return this.#following;
  }

  async #refresh(database: Database, names: string[]): Promise<void> {
    await Promise.all(names.map((name) => database.write({ work: () => this.#refreshOne(database, name) })));
  }

  #refreshOne(database: Database, name: string): void {
    const [session, stamp, size = 0, end = 0, isOpen] =
      database
        .statement<[number, string, number, number, number]>(
          "SELECT session, stamp, size, last_seq, is_open FROM files WHERE name = ?",
        )
        .get(name) ?? [];
    const entry = session === undefined ? undefined : getEntry(database, session);
    const resume = (stats: Stats) =>
      entry && isOpen && stamp?.startsWith(`${stats.ino} `) && stats.size >= size
        ? { size, end, isSynced: false, summary: entry.summary }
        : undefined;
    const reading = readFile(this.#root, name, entry?.id, resume);
    if (reading) put(database, name, reading);
    else if (session !== undefined) {
      removeEntry(database, session);
      database.statement("DELETE FROM files WHERE session = ?").run(session);
    }
  }
}

function damaged(): never {
  throw new SessionError("session_corrupt", "The catalogue is damaged, and could not be made again. Check the disk.");
}

function stampOfEntry(database: Database, { id }: Entry): [name: string, stamp: string] {
  const name = fileNameOf(id);
  return [name, database.value("SELECT stamp FROM files WHERE name = ?", name) ?? damaged()];
}

/** Throws unless the entries are all that there should be. */
function checkWhole(database: Database, entries: Entry[]): void {
  const ids = new Set(entries.map(({ id }) => id));
  if (ids.size !== entries.length || ids.size !== database.value("SELECT count(*) FROM files")) damaged();
}

function entryOf(reading: Reading | undefined): Entry | undefined {
  return reading && { id: reading.id, updatedAt: Math.round(reading.stats.mtimeMs), summary: reading.progress.summary };
}

function put(database: Database, name: string, reading: Reading): void {
  const { stats, progress, isOpen } = reading;
  const session = database.value<number>(
    `INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
     SET (stamp, size, last_seq, is_open) = (excluded.stamp, excluded.size, excluded.last_seq, excluded.is_open)
     RETURNING session`,
    ...[name, stampOf(stats), progress.size, progress.end, isOpen ? 1 : 0],
  );
  // Only damage leaves another.
  database.statement("DELETE FROM catalogue WHERE id = ? AND session <> ?").run(JSON.stringify(reading.id), session);
  putEntry(database, session as number, entryOf(reading) as Entry);
}

/** What a file holds, or `undefined` if it is no session that `open` would find. A damaged one has no summary. */
function readFile(
  root: string,
  name: string,
  knownId?: string,
  resume?: (stats: Stats) => Progress | undefined,
): Reading | undefined {
  const path = join(root, name);
  const read = (fd: number): Reading | undefined => {
    const id = knownId ?? readHeader(fd)?.id;
    if (id === undefined || fileNameOf(id) !== name) return undefined;
    // In this order, so that whatever is written after the reading changes the stamp of an open file.
    const [isOpen, stats] = [hasWriter(fd), fstatSync(fd)];
    try {
      const [file, start] = begin(id, path, fd);
      if (file.format !== FORMAT) return { id, stats, progress: start, isOpen };
      const progress = resume?.(stats) ?? start;
      advance(file, progress);
      // What is not synced can still be lost.
      return { id, stats, progress, isOpen: isOpen || !progress.isSynced };
    } catch (thrown) {
      if (!(thrown instanceof SessionError)) throw thrown;
      return { id, stats, progress: { size: Number.MAX_SAFE_INTEGER, end: 0, isSynced: true }, isOpen };
    }
  };
  return existsSync(path) ? withFile(path, "r", read) : undefined;
}
