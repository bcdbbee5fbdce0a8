import { accessSync, closeSync, constants, fdatasync, mkdirSync, openSync, realpathSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf, SessionError } from "../../core/ports/index.js";

/** The `code` of an error from Node or SQLite, or "". */
export function codeOf(thrown: unknown): string {
  return String((thrown as { code?: unknown } | null)?.code ?? "");
}

/** Opens a file for the time of `work`. A new one is for the owner alone. */
export function withFile<T>(path: string, flags: string, work: (fd: number) => T): T {
  const fd = openSync(path, flags, 0o600);
  try {
    return work(fd);
  } finally {
    closeSync(fd);
  }
}

/** Whether a path, looked at now, still leads to a file that is open. */
export function isSameFile(atPath: Stats | undefined, open: Stats): atPath is Stats {
  return atPath?.ino === open.ino && atPath.dev === open.dev;
}

export function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Throws unless a store could be written at a path, or created there. It changes nothing. */
export function assertWritable(store: string, at = store): void {
  try {
    accessSync(at, constants.W_OK);
  } catch (thrown) {
    if (codeOf(thrown) !== "ENOENT" || dirname(at) === at) throw diskFailure(store, thrown);
    assertWritable(store, dirname(at));
  }
}

/** Makes what was written to a file survive power loss, without blocking the thread. */
export function syncFile(fd: number): Promise<void> {
  return new Promise((resolve, reject) => fdatasync(fd, (error) => (error ? reject(error) : resolve())));
}

/** Makes the names in a directory survive power loss. */
export async function syncDirectory(dir: string): Promise<void> {
  // Windows cannot open a directory for this, and NTFS journals names itself.
  if (process.platform === "win32") return;
  const fd = openSync(dir, "r");
  await syncFile(fd).finally(() => closeSync(fd));
}

/** Creates a directory and its parents, for the owner alone and so that they survive power loss. */
export async function createDirectory(dir: string): Promise<void> {
  const first = mkdirSync(dir, { recursive: true, mode: 0o700 });
  if (first === undefined) return;
  for (let made = dir; made.length >= first.length; made = dirname(made)) await syncDirectory(dirname(made));
}

/** Creates an empty file for the owner alone. One that exists is left alone. */
export function createFile(file: string): void {
  try {
    withFile(file, "wx", () => {});
  } catch (thrown) {
    if (codeOf(thrown) !== "EEXIST") throw thrown;
  }
}

/** An absolute path, and the same with its symbolic links resolved as far as it exists. */
export function spellingsOf(path: string): string[] {
  const real = (at: string): string => {
    try {
      return realpathSync.native(at);
    } catch {
      return dirname(at) === at ? at : join(real(dirname(at)), basename(at));
    }
  };
  return [...new Set([path, real(path)])];
}

const ADVICE: [RegExp, string][] = [
  [/^(ENOSPC|EDQUOT|EFBIG|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE))$/, "The disk is full or failing. Free some space"],
  [
    /^(EACCES|EBADF|EPERM|EROFS|SQLITE_(READONLY|CANTOPEN|PERM).*)$/,
    "Make it and its directory writable, or choose another",
  ],
  [/^(ENOTDIR|EEXIST)$/, "Part of its path is a file. Choose another location"],
  [/^(EMFILE|ENFILE)$/, "Close some sessions, or raise the limit on open files"],
  [/^SQLITE_BUSY/, "Another program has kept it locked. End that program's transaction"],
];

/** Words a failure of the file system or of SQLite. */
export function diskFailure(store: string, cause: unknown): SessionError {
  const advice = ADVICE.find(([codes]) => codes.test(codeOf(cause)))?.[1] ?? "Check the disk";
  const message = `Cannot use the store at ${store} (${messageOf(cause)}). ${advice}, then try again.`;
  return new SessionError("storage_failed", message, { cause });
}
