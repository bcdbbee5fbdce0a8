import { crc32 } from "node:zlib";
import type { Item } from "../../../core/ports/index.js";

export const FORMAT = 1;

/** What a line says, apart from an item's body: an item, or that all up to an item had been synced. */
export type Envelope = { seq: number; stream: string; key?: string; more?: true } | { synced: number };

const BODY = ',"body":';
const SEAL_LENGTH = ',"crc":"00000000"}'.length;
const sealOf = (content: string | Buffer) => `,"crc":"${crc32(content).toString(16).padStart(8, "0")}"}`;
const sealed = (content: string) => `${content}${sealOf(content)}\n`;

/** A file's first line. */
export function headerLine(id: string): string {
  return `${JSON.stringify({ belay: "session", format: FORMAT, id })}\n`;
}

/** What a first line says, or `undefined` if it is no header. */
export function parseHeader(line: Buffer): { format: number; id: string } | undefined {
  try {
    const header = JSON.parse(new TextDecoder().decode(line));
    return header.belay === "session" && typeof header.format === "number" ? header : undefined;
  } catch {
    return undefined;
  }
}

/** An item's line. `more` says that its batch goes on in the next line. */
export function itemLine({ seq, stream, key, body }: Item, more: boolean): string {
  const keyField = key === undefined ? "" : `,"key":${JSON.stringify(key)}`;
  return sealed(
    `{"seq":${seq},"stream":${JSON.stringify(stream)}${keyField}${more ? ',"more":true' : ""}${BODY}${body}`,
  );
}

/** The line written after a sync. Damage before such a line cannot be the work of a power loss. */
export function syncLine(seq: number): string {
  return sealed(`{"synced":${seq}`);
}

/** What a line says, or `undefined` if it fails its checksum. */
export function parseEnvelope(line: Buffer): Envelope | undefined {
  const end = line.length - SEAL_LENGTH;
  if (end <= 0 || line.toString("latin1", end) !== sealOf(line.subarray(0, end))) return undefined;
  // Quotes inside `stream` and `key` are escaped, so the first match is the field itself.
  const body = line.indexOf(BODY);
  return JSON.parse(`${line.toString("utf8", 0, body < 0 ? end : body)}}`);
}

/** The item on a line, or `undefined` if it holds none or fails its checksum. */
export function parseItem(line: Buffer): Item | undefined {
  const envelope = parseEnvelope(line);
  if (!envelope || "synced" in envelope) return undefined;
  const { seq, stream, key } = envelope;
  const body = line.toString("utf8", line.indexOf(BODY) + BODY.length, line.length - SEAL_LENGTH);
  return key === undefined ? { seq, stream, body } : { seq, stream, key, body };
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
