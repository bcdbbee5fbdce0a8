import { readSync } from "node:fs";

const FIRST_CHUNK = 4096;
const LARGE_CHUNK = 1024 * 1024;
const NEWLINE = 0x0a;

/** A line of a file, without the white space at its end. */
export interface Line {
  bytes: Buffer;
  start: number;
  /** Where the next line starts. */
  next: number;
}

/** The bytes of a file from a position: fewer than `length` only at its end. */
export function readAt(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(fd, buffer, 0, length, position));
}

/** The lines that are not blank, from a position to the end of the file. Memory follows the longest line. */
export function* linesOf(fd: number, from: number): Generator<Line, void> {
  for (let position = from, size = FIRST_CHUNK; ; ) {
    const chunk = readAt(fd, position, size);
    const atEnd = chunk.length < size;
    // A hole reads as zeros and can be of any length, so it is passed on in pieces.
    const whole = atEnd ? chunk.length : chunk.lastIndexOf(NEWLINE) + 1 || chunk.lastIndexOf(0) + 1;
    for (let start = 0; start < whole; ) {
      const next = chunk.indexOf(NEWLINE, start) + 1 || whole;
      let end = next;
      while (end > start && isSpace(chunk[end - 1])) end--;
      if (end > start) yield { bytes: chunk.subarray(start, end), start: position + start, next: position + next };
      start = next;
    }
    if (atEnd) return;
    position += whole;
    size = whole === 0 ? size * 2 : Math.min(size * 2, LARGE_CHUNK);
  }
}

const isSpace = (byte: number | undefined) => byte === NEWLINE || byte === 0x0d || byte === 0x20 || byte === 0x09;

/** The number of the line that holds a position, counted from 1. */
export function lineNumberAt(fd: number, position: number): number {
  let number = 1;
  for (let from = 0; from < position; from += LARGE_CHUNK) {
    const chunk = readAt(fd, from, Math.min(LARGE_CHUNK, position - from));
    for (let at = chunk.indexOf(NEWLINE); at >= 0; at = chunk.indexOf(NEWLINE, at + 1)) number++;
  }
  return number;
}
