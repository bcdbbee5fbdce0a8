import { closeSync, fstatSync, openSync, readSync, type Stats, statSync } from "node:fs";
import { SessionError } from "../../../core/ports/index.js";
import { isSameFile, isWritable } from "../disk.js";
import { type Bytes, PAST_THE_END, tryLock, unlock } from "../file-lock.js";
import { busy } from "./busy.js";

// The places and layouts below are those of sqlite.org/fileformat2.html and sqlite.org/walformat.html.
/** In the database. A connection that can lock these for itself takes itself for the last, and removes the log. */
const CONNECTED: Bytes = [0x40000002, 510];
/** In the log's index. A connection that can lock this for itself takes itself for the first, and empties the index. */
const INDEX_IN_USE: Bytes = [128, 1];
// macOS can lock only all of the index, which would stop every writer. Windows never drops SQLite's own lock.
const LOCKS_INDEX = process.platform === "linux";
const INDEX_HEADER_BYTES = 136;
/** The index is made of blocks, each of which lists this many frames' pages. The header takes the place of the first. */
const [BLOCK_BYTES, BLOCK_FRAMES] = [32768, 4096];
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
  /** Signed, because the engine keeps such integers without allocating. */
  readonly #header = new Int32Array(INDEX_HEADER_BYTES / 4);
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
      this.acceptDatabase();
    } catch (thrown) {
      this.close();
      throw thrown;
    }
  }

  /** Keeps other writers out until `unlock`, even if SQLite loses its own lock in the middle of a transaction. */
  tryLock(): boolean {
    return tryLock(this.log.fd, PAST_THE_END);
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

  /** Whether the database holds all that the log does. */
  isCopied(): boolean {
    const { frames, copied } = this.position();
    return copied === frames;
  }

  /** The numbers of the pages that the log has a frame for. */
  pagesInLog(): Set<number> {
    const pages = new Set<number>();
    const block = new Uint32Array(BLOCK_FRAMES);
    const first = INDEX_HEADER_BYTES / 4;
    for (let at = first, end = first + this.position().frames; at < end; at++) {
      const isNewBlock = at === first || at % BLOCK_FRAMES === 0;
      if (isNewBlock) readSync(this.#index.fd, block, 0, block.byteLength, Math.floor(at / BLOCK_FRAMES) * BLOCK_BYTES);
      pages.add(block[at % BLOCK_FRAMES] as number);
    }
    return pages;
  }

  /** What the header of a frame says, if the log is that long. They are counted from 1. */
  frame(number: number, pageSize: number): { salt: number; checksum: number } | undefined {
    const offset = LOG_HEADER_BYTES + (number - 1) * (FRAME_HEADER_BYTES + pageSize);
    if (readSync(this.log.fd, this.#frame, 0, FRAME_HEADER_BYTES, offset) < FRAME_HEADER_BYTES) return undefined;
    return { salt: this.#frame.readInt32LE(8), checksum: this.#frame.readInt32BE(16) };
  }

  /** As the log's own header has it. */
  saltOfLog(): number {
    readSync(this.log.fd, this.#frame.fill(0), 0, FRAME_HEADER_BYTES, 0);
    return this.#frame.readInt32LE(16);
  }

  /** Takes the database as it is now for sound, after this process has written to it. */
  acceptDatabase(): void {
    this.database.stats = fstatSync(this.database.fd);
  }

  /** Throws if a write now could overwrite what another process has committed. Gives the position before the write. */
  checkBeforeWrite(): Position {
    // Whoever came after the index was replaced has another one, and writes to the same log.
    const index = statSync(this.#index.path, { throwIfNoEntry: false });
    if (!isSameFile(index, this.#index.stats)) this.#lose(this.#index);
    const now = this.position();
    if (this.#wentBack(now)) this.#lose(this.#index);
    return now;
  }

  /** Throws unless a process that starts now would find all that has been committed, since `before` and until then. */
  check(before?: Position, now = this.position()): void {
    // Another program's checkpoint can come between two of the looks, but hardly twice.
    const changed = this.#changedFile(before, now) && this.#changedFile(before, this.position());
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
   * Lets the connection remove the log when it closes, should it be the last. Not if the log is still needed,
   * or the files are no longer its own. But if the log is gone, closing saves what it held.
   */
  allowRemovingLog(): void {
    const inPlace = ({ path, stats }: OpenFile) => isSameFile(statSync(path, { throwIfNoEntry: false }), stats);
    const onlyLogIsGone = () =>
      inPlace(this.database) &&
      inPlace(this.#index) &&
      !inPlace(this.log) &&
      !statSync(this.log.path, { throwIfNoEntry: false })?.size;
    if (!(this.areCurrent() ? this.isCopied() : onlyLogIsGone())) return;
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

  #changedFile(before: Position | undefined, now: Position): OpenFile | undefined {
    if (this.#wentBack(now)) return this.#index;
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

  /** Only an older copy of the index says that the same log has fewer frames. */
  #wentBack({ salt, frames }: Position): boolean {
    return salt === this.#seen.salt && frames < this.#seen.frames;
  }

  #checkpointed(): boolean {
    const { salt, copied, attempted } = this.position();
    const underWay = attempted !== copied && attempted !== this.#attemptedAtFirst;
    return underWay || salt !== this.#seen.salt || copied !== this.#seen.copied;
  }

  #holdsLastFrame({ frames, pageSize, checksum }: Position): boolean {
    return frames === 0 || this.frame(frames, pageSize)?.checksum === checksum;
  }

  #lose({ path }: OpenFile): never {
    this.lost = replaced(path);
    throw this.lost;
  }
}
