import { closeSync, constants, existsSync, mkdirSync, openSync, readSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { SessionError } from "../../../core/ports/index.js";
import { syncFile, withFile } from "../disk.js";
import type { Position, StoreFiles } from "./files.js";

/**
 * A note of how far the write-ahead log has been synced. After a crash, SQLite takes a damaged frame for the end of the
 * log, and drops all that follows without a word. That is right only past this mark. The note itself is not synced, so
 * it can lag but never lead.
 */
export class SyncMark {
  readonly #path: string;
  readonly #words = new Int32Array(4);
  #fd: number | undefined;

  constructor(database: string) {
    this.#path = join(`${database}-locks`, "synced");
  }

  set({ salt, frames, checksum, pageSize }: Omit<Position, "copied" | "attempted">): void {
    if (this.#fd === undefined) {
      mkdirSync(dirname(this.#path), { recursive: true, mode: 0o700 });
      this.#fd = openSync(this.#path, constants.O_WRONLY | constants.O_CREAT, 0o600);
    }
    this.#words.set([salt, frames, checksum, pageSize]);
    writeSync(this.#fd, this.#words, 0, this.#words.byteLength, 0);
  }

  /** For when the log is about to be overwritten. */
  async clear(): Promise<void> {
    this.set({ salt: 0, frames: 0, checksum: 0, pageSize: 0 });
    await syncFile(this.#fd as number);
  }

  /** Throws if the log holds the marked frame, and SQLite stopped reading before it. */
  check(files: StoreFiles): void {
    if (!existsSync(this.#path)) return;
    withFile(this.#path, "r", (fd) => readSync(fd, this.#words, 0, this.#words.byteLength, 0));
    const [salt, frames = 0, checksum, pageSize = 0] = this.#words;
    if (files.position().frames >= frames) return;
    // Either of each pair may be what is damaged.
    const marked = files.frame(frames, pageSize);
    if (marked?.salt !== salt && marked?.checksum !== checksum) return;
    if (files.saltOfLog() !== salt && files.frame(1, pageSize)?.salt !== salt) return;
    throw new SessionError(
      "session_corrupt",
      `${files.log.path} is damaged, and holds writes that were acknowledged. Restore the store from a backup, or remove ${this.#path} to go on without those that follow the damage.`,
    );
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
  }
}
