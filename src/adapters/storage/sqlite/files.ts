import { closeSync, fstatSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { SessionError } from "../../../core/ports/index.js";
import { isSameFile, isWritable } from "../disk.js";
import { type Bytes, PAST_THE_END, tryLock, unlock } from "../file-lock.js";

// The places and layouts below are those of sqlite.org/fileformat2.html and sqlite.org/walformat.html.
/** In the database. A connection that can lock these for itself takes itself for the last, and removes the log. */
const CONNECTED: Bytes = [0x40000002, 510];
/** In the log's index. A connection that can lock this for itself takes itself for the first, and empties the index. */
const INDEX_IN_USE: Bytes = [128, 1];
// macOS can lock only all of the index, which would stop every writer. Windows never drops SQLite's own lock.
const LOCKS_INDEX = process.platform === "linux";
const INDEX_HEADER_BYTES = 136;
const LOG_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;

/** Where the write-ahead log stands, as its index says. */
export interface Position {
  /** Changes each time the log starts again from its beginning. */
  salt: number;
  frames: number;
  /** The last frame's. */
  checksum: number;
  pageSize: number;
  /** How many frames have been copied into the database, and how many a checkpoint has set out to copy. */
  copied: number;
  attempted: number;
}

interface OpenFile {
  path: string;
  fd: number;
  stats: Stats;
}

/** What `whenFree` waits out. */
export const busy = () => Object.assign(new Error("database is locked"), { code: "SQLITE_BUSY" });

export const replaced = (path: string) =>
  new SessionError(
    "session_fenced",
    `${path} was removed, moved or overwritten while the store was open, so nothing more is written to it. Open the session again. If that fails, first end the other processes that have the store open.`,
  );

/**
 * The three files of a connection in WAL mode. SQLite trusts that it still has its locks on them and that they are
 * still at their paths, and acknowledges writes that nobody will find when either is untrue. This holds a second set
 * of locks, which cannot be lost, and checks the files around each commit.
 */
export class StoreFiles {
  /** Set once a file is found removed or replaced. The connection is of no more use. */
  lost: SessionError | undefined;
  readonly database: OpenFile;
  readonly log: OpenFile;
  readonly #index: OpenFile;
  readonly #opened: OpenFile[] = [];
  readonly #header = new Uint32Array(INDEX_HEADER_BYTES / 4);
  readonly #frame = Buffer.alloc(FRAME_HEADER_BYTES);
  /** At the last check. */
  #seen: Position;
  /** Recovering the log sets `attempted` too, with no checkpoint under way. */
  readonly #attemptedAtFirst: number;

  /** The connection must have read from the database, so that all three exist. */
  constructor(path: string) {
    try {
      this.database = this.#open(path);
      this.log = this.#open(`${path}-wal`);
      this.#index = this.#open(`${path}-shm`);
      if (!tryLock(this.database.fd, CONNECTED, "shared")) throw busy();
      if (LOCKS_INDEX && !tryLock(this.#index.fd, INDEX_IN_USE, "shared")) throw busy();
      this.#seen = this.position();
      this.#attemptedAtFirst = this.#seen.attempted;
      this.database.stats = fstatSync(this.database.fd);
    } catch (thrown) {
      this.close();
      throw thrown;
    }
  }

  /** Keeps other writers out until `unlock`, even if SQLite loses its own lock in the middle of a transaction. */
  lock(): void {
    if (!tryLock(this.log.fd, PAST_THE_END)) throw busy();
  }

  unlock(): void {
    unlock(this.log.fd, PAST_THE_END);
  }

  /** Throws if the index was emptied: SQLite has it mapped, and the process would die of touching it. */
  position(): Position {
    const header = this.#header;
    if (readSync(this.#index.fd, header, 0, INDEX_HEADER_BYTES, 0) < INDEX_HEADER_BYTES) this.#lose(this.#index);
    const word = (offset: number) => header[offset / 4] as number;
    const pageSize = word(12) >>> 16;
    return {
      pageSize: pageSize === 1 ? 65536 : pageSize,
      frames: word(16),
      checksum: word(24),
      salt: word(32),
      copied: word(96),
      attempted: word(128),
    };
  }

  /** Throws if a write now could overwrite what another process has committed. Gives the position before the write. */
  checkBeforeWrite(): Position {
    // Whoever came after the index was replaced has another one, and writes to the same log.
    const index = statSync(this.#index.path, { throwIfNoEntry: false });
    if (!isSameFile(index, this.#index.stats)) this.#lose(this.#index);
    const now = this.position();
    if (now.salt === this.#seen.salt && now.frames < this.#seen.frames) this.#lose(this.#index);
    return now;
  }

  /** Throws unless a process that starts now would find all that has been committed, since `before` and until then. */
  check(before?: Position): void {
    // Another program's checkpoint can come between two of the looks, but hardly twice.
    const changed = this.#changedFile(before) && this.#changedFile(before);
    if (changed) this.#lose(changed);
  }

  areCurrent(): boolean {
    try {
      if (!this.lost) this.check();
    } catch (thrown) {
      if (thrown !== this.lost) throw thrown;
    }
    return !this.lost;
  }

  /**
   * Lets the connection fold the log into the database and remove it when it closes, should it be the last. Not if
   * the files are no longer its own: it would remove another's log. But a log that is gone is saved that way.
   */
  allowFolding(): void {
    const inPlace = ({ path, stats }: OpenFile) => isSameFile(statSync(path, { throwIfNoEntry: false }), stats);
    const onlyLogIsGone = () =>
      inPlace(this.database) &&
      inPlace(this.#index) &&
      !inPlace(this.log) &&
      !statSync(this.log.path, { throwIfNoEntry: false })?.size;
    if (!this.areCurrent() && !onlyLogIsGone()) return;
    unlock(this.database.fd, CONNECTED);
    if (LOCKS_INDEX) unlock(this.#index.fd, INDEX_IN_USE);
  }

  close(): void {
    for (const { fd } of this.#opened.splice(0)) closeSync(fd);
  }

  #open(path: string): OpenFile {
    const fd = openSync(path, isWritable(path) ? "r+" : "r");
    const file = { path, fd, stats: fstatSync(fd) };
    this.#opened.push(file);
    return file;
  }

  #changedFile(before?: Position): OpenFile | undefined {
    const now = this.position();
    for (const file of this.#opened) {
      const stats = statSync(file.path, { throwIfNoEntry: false });
      if (!isSameFile(stats, file.stats)) return file;
      if (file !== this.database) continue;
      // Only a checkpoint writes to the database.
      if ((stats.mtimeMs !== file.stats.mtimeMs || stats.size !== file.stats.size) && !this.#checkpointed())
        return file;
      file.stats = stats;
    }
    // Frames count only if all before them are there, and a write past the end of an emptied log leaves a hole.
    if (!this.#holdsLastFrame(before?.salt === now.salt && before.frames > 0 ? before : now)) return this.log;
    this.#seen = now;
    return undefined;
  }

  #checkpointed(): boolean {
    const { salt, copied, attempted } = this.position();
    const underWay = attempted !== copied && attempted !== this.#attemptedAtFirst;
    return underWay || salt !== this.#seen.salt || copied !== this.#seen.copied;
  }

  #holdsLastFrame({ frames, pageSize, checksum }: Position): boolean {
    if (frames === 0) return true;
    const offset = LOG_HEADER_BYTES + (frames - 1) * (FRAME_HEADER_BYTES + pageSize);
    const read = readSync(this.log.fd, this.#frame, 0, FRAME_HEADER_BYTES, offset);
    return read === FRAME_HEADER_BYTES && this.#frame.readUInt32BE(16) === checksum;
  }

  #lose({ path }: OpenFile): never {
    this.lost = replaced(path);
    throw this.lost;
  }
}
