import { crc32 } from "node:zlib";
import type { Item, SessionSummary } from "../../core/ports/index.js";

// Each is a CRC-32 as a signed 32-bit integer. Fields are parted by newlines, which none of them can hold.

/** Where the checksums of one session start from, so that its data cannot pass for another's. */
export const seedOf = (id: string): number => crc32(JSON.stringify(id));

/** The checksum of a line of text that belongs to a session. */
export const checksumOf = (seed: number, text: string): number => crc32(text, seed) | 0;

/** Covers an item's session, place, stream, key and body. */
export function itemChecksum(seed: number, { seq, stream, key = "\0", body }: Item): number {
  // In two steps, which spares a copy of the body.
  return checksumOf(crc32(`${seq}\n${stream}\n${key}\n`, seed), body);
}

/** Covers a session's entry in the catalogue. */
export function summaryChecksum(seed: number, { state, dueAt, needsPerson, body }: SessionSummary): number {
  return checksumOf(seed, `${state}\n${dueAt}\n${needsPerson}\n${body}`);
}
