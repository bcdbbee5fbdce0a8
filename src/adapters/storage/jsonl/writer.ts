import { appendFileSync, fdatasyncSync, fstatSync, type Stats, statSync, truncateSync, utimesSync } from "node:fs";
import { dirname } from "node:path";
import type { Item } from "../../../core/ports/index.js";
import { isSameFile, syncDirectory, withFile } from "../disk.js";
import { refusals } from "../refusals.js";
import { itemLine, syncLine } from "./format.js";
import { readAt } from "./lines.js";
import { SessionFile } from "./session-file.js";

const COPY_BYTES = 1024 * 1024;

/** Readies a file whose lock is held for writing, and returns the function that appends to it. */
export function appenderOf(file: SessionFile, lockFile: string): (items: readonly Item[], sync: boolean) => void {
  // Each writer stamps the lock file, which tells an earlier one that lost its lock without knowing.
  const now = Math.max(Date.now(), statSync(lockFile).mtimeMs + 1) / 1000;
  utimesSync(lockFile, now, now);
  const stamp = statSync(lockFile);
  mend(file);
  let seen = fstatSync(file.fd);

  /** Throws unless the session's path leads to this file, and it ends where this writer left it. */
  function check(): Stats {
    const stats = statSync(file.path, { throwIfNoEntry: false });
    if (isSameFile(stats, seen) && stats.size === file.size) return stats;
    throw refusals.fenced(file.id, `something else changed ${file.path}`);
  }

  function write(text: string): void {
    const bytes = Buffer.from(text);
    appendFileSync(file.fd, bytes);
    file.size += bytes.length;
  }

  return (items, sync) => {
    const lock = statSync(lockFile, { throwIfNoEntry: false });
    if (lock?.ino !== stamp.ino || lock.mtimeMs !== stamp.mtimeMs) throw refusals.fenced(file.id, "its lock was lost");
    // It was touched, or overwritten with as many bytes. Only reading it again tells which.
    if (check().mtimeMs !== seen.mtimeMs && new SessionFile(file.id, file.path, file.fd).size !== file.size) {
      throw refusals.fenced(file.id, `something else changed ${file.path}`);
    }

    const lines = items.map((item, at) => itemLine(item, at < items.length - 1));
    let start = file.size;
    write(lines.join(""));
    for (const [at, { stream, key }] of items.entries()) {
      const length = Buffer.byteLength(lines[at] as string);
      file.add({ stream, key, start, length: length - 1 });
      start += length;
    }
    if (sync && file.synced !== file.index.end) {
      fdatasyncSync(file.fd);
      write(syncLine(file.index.end));
      file.synced = file.index.end;
    }
    seen = check();
  };
}

/** Moves what follows the last whole batch to a file of its own, and sees that the rest ends with a newline. */
function mend(file: SessionFile): void {
  const { fd, path } = file;
  const { size } = fstatSync(fd);
  const torn =
    size - file.size > COPY_BYTES ||
    readAt(fd, file.size, size - file.size)
      .toString()
      .trim() !== "";
  if (torn) {
    withFile(`${path}.${Date.now()}.damaged`, "a", (aside) => {
      for (let from = file.size; from < size; from += COPY_BYTES) appendFileSync(aside, readAt(fd, from, COPY_BYTES));
      fdatasyncSync(aside);
    });
  }
  // On every open, since the process that created the file may have died before it synced the name.
  syncDirectory(dirname(path));
  const unended = readAt(fd, file.size - 1, 1).toString() !== "\n";
  if (size === file.size && !unended) return;
  truncateSync(path, file.size);
  if (unended) {
    appendFileSync(fd, "\n");
    file.size++;
  }
  fdatasyncSync(fd);
}
