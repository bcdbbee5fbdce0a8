import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Database } from "../database/database.js";
import { isFileLocked, lockFile } from "../file-lock.js";

const PREFIX = "owner-";
const owners = new WeakMap<Database, Owner>();

export const locksOf = (database: Database) => `${database.path}-locks`;

/**
 * This process as a writer of a store. It holds one lock, on a file named after its number, and each session that it
 * has open names that number. So a session is free as soon as its owner has died, and costs no lock of its own.
 */
export class Owner {
  readonly number = Math.ceil(Math.random() * 2 ** 47);
  /** The ids of the sessions that it has, or is about to, each with what to call if the connection fails. */
  readonly sessions = new Map<string, ((failure: unknown) => void) | undefined>();
  /** One that appends twice running is taken to be the only session at work. */
  lastToAppend: number | undefined;
  readonly #directory: string;
  #unlock: (() => void) | undefined;

  static of(database: Database): Owner {
    const owner = owners.get(database) ?? new Owner(database);
    owners.set(database, owner);
    return owner;
  }

  private constructor(database: Database) {
    this.#directory = locksOf(database);
    database.onClose = (failure) => {
      this.#unlock?.();
      this.#remove(this.#fileOf(this.number));
      if (failure) for (const listener of this.sessions.values()) listener?.(failure);
    };
  }

  /** Takes the lock, again if its file was removed. Call it while writing, so that no other owner is half made. */
  lock(): void {
    if (this.#unlock && existsSync(this.#fileOf(this.number))) return;
    const unlock = lockFile(this.#fileOf(this.number));
    this.#unlock?.();
    this.#unlock = unlock;
    for (const name of readdirSync(this.#directory)) {
      const file = join(this.#directory, name);
      if (name.startsWith(PREFIX) && !isFileLocked(file)) this.#remove(file);
    }
  }

  /** Whether the owner that a session names is another, and alive. */
  isAnother(owner: number | null): boolean {
    return typeof owner === "number" && owner !== this.number && isFileLocked(this.#fileOf(owner));
  }

  #fileOf(owner: number): string {
    return join(this.#directory, PREFIX + owner);
  }

  #remove(file: string): void {
    try {
      rmSync(file);
    } catch {
      // A file that nobody has locked means nothing.
    }
  }
}
