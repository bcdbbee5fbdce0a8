import { appendFileSync, closeSync, fstatSync, openSync, type Stats, statSync, truncateSync } from "node:fs";
import type { Item, SessionSummary } from "../../../core/ports/index.js";
import { isSameFile, syncFile } from "../disk.js";
import { refusals } from "../refusals.js";
import { itemLine, summaryLine, syncLine } from "./format.js";
import { readAt } from "./lines.js";
import { advance, begin } from "./scan.js";
import type { SessionFile } from "./session-file.js";

const COPY_BYTES = 1024 * 1024;

/** Where what followed a file's last whole batch is kept. */
export const asideOf = (path: string) => `${path}.damaged`;

/** Readies a file whose lock is held for writing, and returns the function that appends to it. */
export async function appenderOf(session: SessionFile) {
  const { file, progress } = session;
  await mend(session);
  let seen = fstatSync(file.fd);
  const changed = () => refusals.fenced(file.id, `something else changed ${file.path}`);

  /** Throws unless the session's path leads to this file, and it ends where this writer left it. */
  function check(): Stats {
    const stats = statSync(file.path, { throwIfNoEntry: false });
    if (!isSameFile(stats, seen) || stats.size !== progress.size) throw changed();
    return stats;
  }

  function isIntact(): boolean {
    const [, again] = begin(file.id, file.path, file.fd);
    advance(file, again);
    return again.size === progress.size;
  }

  function write(text: string): void {
    const bytes = Buffer.from(text);
    appendFileSync(file.fd, bytes);
    progress.size += bytes.length;
  }

  function writeBatch(items: readonly Item[], summary: SessionSummary | undefined): void {
    const lines = items.map((item, at) => itemLine(file.seed, item, at < items.length - 1 || summary !== undefined));
    const end = progress.end + items.length;
    let start = progress.size;
    write(lines.join("") + (summary ? summaryLine(file.seed, end, summary) : ""));
    for (const [at, { stream, key }] of items.entries()) {
      const length = Buffer.byteLength(lines[at] as string);
      session.add({ stream, key, start, length: length - 1 });
      start += length;
    }
    Object.assign(progress, { end, isSynced: false, summary: summary ?? progress.summary });
  }

  return async (items: readonly Item[], sync: boolean, summary?: SessionSummary): Promise<void> => {
    // It was touched, or overwritten with as many bytes. Only reading it again tells which.
    if (check().mtimeMs !== seen.mtimeMs && !isIntact()) throw changed();
    if (items.length > 0 || summary) writeBatch(items, summary);
    if (sync && !progress.isSynced) {
      await syncFile(file.fd);
      write(syncLine(file.seed, progress.end));
      progress.isSynced = true;
    }
    seen = check();
  };
}

/** Copies what follows the last whole batch to a file of its own. */
export async function setAside({ file: { fd, path }, progress }: SessionFile): Promise<void> {
  const { size } = fstatSync(fd);
  const rest = size - progress.size;
  if (rest <= COPY_BYTES && readAt(fd, progress.size, rest).toString().trim() === "") return;
  const aside = openSync(asideOf(path), "a", 0o600);
  try {
    for (let from = progress.size; from < size; from += COPY_BYTES) appendFileSync(aside, readAt(fd, from, COPY_BYTES));
    await syncFile(aside);
  } finally {
    closeSync(aside);
  }
}

/** Has the file end with its last whole batch, and a newline. */
async function mend(session: SessionFile): Promise<void> {
  const { file, progress } = session;
  const unended = readAt(file.fd, progress.size - 1, 1).toString() !== "\n";
  if (fstatSync(file.fd).size === progress.size && !unended) return;
  await setAside(session);
  truncateSync(file.path, progress.size);
  if (unended) {
    appendFileSync(file.fd, "\n");
    progress.size++;
  }
  await syncFile(file.fd);
}
