// Locks that belong to an open file, not to the process. SQLite's own are POSIX record locks, which the process loses
// as soon as any code in it closes the same file. These last until they are released or the process dies.
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, withFile } from "./disk.js";
import { type Locks, loadLocks } from "./native/locks.js";

/** An offset and a length. macOS ignores it and locks the whole file. */
export type Bytes = readonly [offset: number, length: number];

const WHOLE_FILE: Bytes = [0, 0];
/** Windows keeps others from reading locked bytes, so a lock on a file with content lies far past its end. */
export const PAST_THE_END: Bytes = [2 ** 52, 1];

let binding: Locks | undefined;

const supported = (bytes: Bytes) => (process.platform === "darwin" ? WHOLE_FILE : bytes);

/** Takes a lock, or gives false at once if it is held through another descriptor, in this process or any other. */
export function tryLock(fd: number, bytes: Bytes, mode: "exclusive" | "shared" = "exclusive"): boolean {
  binding ??= loadLocks();
  try {
    binding.tryLock(fd, ...supported(bytes), mode === "exclusive");
    return true;
  } catch (thrown) {
    if (codeOf(thrown) === "EAGAIN" || codeOf(thrown) === "EBUSY") return false;
    throw thrown;
  }
}

export function unlock(fd: number, bytes: Bytes): void {
  binding?.unlock(fd, ...supported(bytes));
}

/** Whether someone holds an exclusive lock. Asking takes a shared one for a moment. */
export function isLocked(fd: number, bytes: Bytes): boolean {
  if (!tryLock(fd, bytes, "shared")) return true;
  unlock(fd, bytes);
  return false;
}

/** Whether a file is there, and someone holds an exclusive lock on any part of it. */
export function isFileLocked(file: string): boolean {
  try {
    return withFile(file, "r", (fd) => isLocked(fd, WHOLE_FILE));
  } catch (thrown) {
    if (codeOf(thrown) === "ENOENT") return false;
    throw thrown;
  }
}

/** Creates an empty file, locks it, and gives the function that releases it. */
export function lockFile(file: string): () => void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const fd = openSync(file, "a", 0o600);
  if (tryLock(fd, WHOLE_FILE)) return () => closeSync(fd);
  closeSync(fd);
  throw new Error(`${file} is locked`);
}
