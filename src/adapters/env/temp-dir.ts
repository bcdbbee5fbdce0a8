import { existsSync, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileError } from "./errors.js";

const MOST_BYTES = 256 * 2 ** 20;
const LONGEST_AGE_MS = 7 * 24 * 60 * 60 * 1000;

/** One directory for each user, the same in every process, so that a resumed run still finds its files. */
export function tempDirPath(): string | undefined {
  if (!existsSync(tmpdir())) return undefined;
  return join(realpathSync.native(tmpdir()), `belay-output-${process.getuid?.() ?? "user"}`);
}

/** Creates the directory for its owner alone, and deletes its oldest files to keep it within bounds. */
export function prepareTempDir(path: string): void {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const directory = lstatSync(path);
  // The name is predictable, so another user may have made it first.
  const shared = process.getuid && (directory.uid !== process.getuid() || (directory.mode & 0o077) !== 0);
  if (shared || !directory.isDirectory()) throw fileError("permission_denied", path);

  const files = readdirSync(path).flatMap((name) => {
    const stats = lstatSync(join(path, name), { throwIfNoEntry: false });
    return stats?.isFile() ? [{ name, stats }] : [];
  });
  let bytes = 0;
  for (const { name, stats } of files.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs)) {
    bytes += stats.size;
    if (bytes > MOST_BYTES || Date.now() - stats.mtimeMs > LONGEST_AGE_MS) rmSync(join(path, name), { force: true });
  }
}
