import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { Item, SessionSummary } from "../../../core/ports/index.js";
import { seedOf } from "../checksum.js";
import { itemOf } from "../log-storage.js";

export const FORMAT = 2;

/**
 * What a line says, apart from an item's body: an item; the summary that ends a batch, after an item; or that all up to
 * an item had been synced.
 */
export type Envelope =
  | { seq: number; stream: string; key?: string; more?: true }
  | { after: number; summary: SessionSummary }
  | { synced: number };

export interface Header {
  format: number;
  id: string;
}

/** The names of session files. */
export const FILE_NAME = /^[a-z0-9-]+-[0-9a-f]{32}\.jsonl$/;

/** The first part is for people. The hash tells ids apart, also where file names ignore case. */
export function fileNameOf(id: string): string {
  const hint = id.slice(0, 40).match(/[A-Za-z0-9]+/g) ?? ["session"];
  // JSON keeps lone surrogates apart, which UTF-8 would turn into one character.
  const hash = createHash("sha256").update(JSON.stringify(id)).digest("hex").slice(0, 32);
  return `${hint.join("-").toLowerCase()}-${hash}.jsonl`;
}

/** Where the checksums of a file's lines start from. In format 1 they did not cover the session. */
export const seedFor = ({ format, id }: Header) => (format === 1 ? 0 : seedOf(id));

const BODY = ',"body":';
const ITEM_START = Buffer.from('{"seq"');
const SEAL_LENGTH = ',"crc":"00000000"}'.length;
const sealOf = (seed: number, content: string | Buffer) =>
  `,"crc":"${crc32(content, seed).toString(16).padStart(8, "0")}"}`;
const sealed = (seed: number, content: string) => `${content}${sealOf(seed, content)}\n`;

/** A file's first line. */
export function headerLine(id: string): string {
  return `${JSON.stringify({ belay: "session", format: FORMAT, id })}\n`;
}

/** What a first line says, or `undefined` if it is no header. */
export function parseHeader(line: Buffer): Header | undefined {
  try {
    const { belay, format, id } = JSON.parse(new TextDecoder().decode(line));
    return belay === "session" && typeof format === "number" && typeof id === "string" ? { format, id } : undefined;
  } catch {
    return undefined;
  }
}

/** An item's line. `more` says that its batch goes on in the next line. */
export function itemLine(seed: number, { seq, stream, key, body }: Item, more: boolean): string {
  const keyField = key === undefined ? "" : `,"key":${JSON.stringify(key)}`;
  return sealed(
    seed,
    `{"seq":${seq},"stream":${JSON.stringify(stream)}${keyField}${more ? ',"more":true' : ""}${BODY}${body}`,
  );
}

export function summaryLine(seed: number, after: number, { state, dueAt, needsPerson, body }: SessionSummary): string {
  return sealed(seed, `{"after":${after},"summary":${JSON.stringify({ state, dueAt, needsPerson, body })}`);
}

/** The line written after a sync. Damage before such a line cannot be the work of a power loss. */
export function syncLine(seed: number, seq: number): string {
  return sealed(seed, `{"synced":${seq}`);
}

/** What a line says, or `undefined` if it fails its checksum. */
export function parseEnvelope(seed: number, line: Buffer): Envelope | undefined {
  const end = line.length - SEAL_LENGTH;
  if (end <= 0 || line.toString("latin1", end) !== sealOf(seed, line.subarray(0, end))) return undefined;
  const isItem = ITEM_START.compare(line, 0, ITEM_START.length) === 0;
  // Quotes inside `stream` and `key` are escaped, so the first match is the field itself.
  return JSON.parse(`${line.toString("utf8", 0, isItem ? line.indexOf(BODY) : end)}}`);
}

/** The item on a line, or `undefined` if it holds none or fails its checksum. */
export function parseItem(seed: number, line: Buffer): Item | undefined {
  const envelope = parseEnvelope(seed, line);
  if (!envelope || !("seq" in envelope)) return undefined;
  const { seq, stream, key } = envelope;
  const body = line.toString("utf8", line.indexOf(BODY) + BODY.length, line.length - SEAL_LENGTH);
  return itemOf(seq, stream, key, body);
}

/**
 * Whether a line shows that a sync took place: a sync line, also one that damage has joined to the line before it or
 * that another program has written out in its own style. A crash leaves no such line after a bad one.
 */
export function showsSync(line: Buffer): boolean {
  const last = /\{[^{]*$/.exec(line.subarray(-100).toString())?.[0];
  try {
    const { synced, crc, ...others } = JSON.parse(last ?? "{}");
    return synced !== undefined && crc !== undefined && Object.keys(others).length === 0;
  } catch {
    return false;
  }
}
