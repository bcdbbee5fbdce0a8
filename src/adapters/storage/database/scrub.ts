import { fstatSync, readSync, writeSync } from "node:fs";
import type { StoreFiles } from "./files.js";

// A page's first byte, as in sqlite.org/fileformat2.html. The inner pages of a table hold only numbers.
const INDEX_INNER = 0x02;
const INDEX_LEAF = 0x0a;
const TABLE_LEAF = 0x0d;

/**
 * Zeroes the unused middle of each page that a checkpoint has just copied into the database. `secure_delete` clears a
 * row where it is, but when SQLite moves rows between pages it leaves copies of them there, which would outlive their
 * session. SQLite never reads those bytes. The whole log must have been copied, and no writer may be let in.
 */
export function scrub(files: StoreFiles, hasPointerMaps: boolean): void {
  const { fd } = files.database;
  const { frames, pageSize } = files.position();
  if (frames === 0) return;
  const pages = fstatSync(fd).size / pageSize;
  const [page, zeros] = [Buffer.alloc(pageSize), Buffer.alloc(pageSize)];
  for (const number of files.pagesInLog()) {
    const offset = (number - 1) * pageSize;
    if (readSync(fd, page, 0, pageSize, offset) < pageSize) continue;
    const kind = page[0];
    if (kind !== TABLE_LEAF && kind !== INDEX_LEAF && (kind !== INDEX_INNER || hasPointerMaps)) continue;
    // Other pages start with the number of a page, which in a huge file could look the same.
    if (pages >= kind * 2 ** 24) continue;
    const from = (kind === INDEX_INNER ? 12 : 8) + 2 * page.readUInt16BE(3);
    const to = Math.min(page.readUInt16BE(5) || pageSize, pageSize);
    if (from < to && page.compare(zeros, from, to, from, to) !== 0) writeSync(fd, zeros, 0, to - from, offset + from);
  }
}
