import { SessionError, type SessionSummary } from "../../../core/ports/index.js";
import { refusals } from "../refusals.js";
import { FORMAT, type Header, parseEnvelope, parseHeader, seedFor, showsSync } from "./format.js";
import { lineNumberAt, linesOf } from "./lines.js";

/** An open session file. */
export interface OpenFile extends Header {
  path: string;
  fd: number;
  seed: number;
}

/** How far a file has been read, and what it says up to there. */
export interface Progress {
  /** Where the last whole batch or sync line ends. */
  size: number;
  /** The last `seq`. */
  end: number;
  /** Whether all of that is known to be synced. */
  isSynced: boolean;
  summary?: SessionSummary;
}

/** Where an item's line lies in the file. */
export interface Placed {
  stream: string;
  key: string | undefined;
  start: number;
  length: number;
}

/** A file's header and the position after it, if it has one. */
export function readHeader(fd: number): (Header & { next: number }) | undefined {
  for (const { bytes, next } of linesOf(fd, 0)) {
    if (bytes.length === 3 && bytes.toString() === "\ufeff") continue;
    const header = parseHeader(bytes);
    return header && { ...header, next };
  }
  return undefined;
}

/** Throws unless the file is this session's, in a format that we know. Gives it, and the start of its log. */
export function begin(id: string, path: string, fd: number): [OpenFile, Progress] {
  const header = readHeader(fd);
  if (header && header.format > FORMAT) throw refusals.newerFormat(path, header.format, FORMAT);
  if (header?.id === id && header.format >= 1) {
    return [
      { id, format: header.format, path, fd, seed: seedFor(header) },
      { size: header.next, end: 0, isSynced: true },
    ];
  }
  let looks = 3;
  for (const { bytes } of linesOf(fd, 0)) {
    if (parseEnvelope(seedFor({ format: FORMAT, id }), bytes)) throw damagedAt({ path, fd }, 0);
    if (--looks === 0) break;
  }
  const why = header ? "its header names another session" : "it does not start with a session's header in UTF-8";
  throw refusals.notAStore(path, why);
}

/** Takes in the whole batches that follow the known part. Throws if what was synced is damaged. */
export function advance(file: OpenFile, progress: Progress, onItem?: (placed: Placed) => void): void {
  // A writer that cuts off a torn tail during the scan can make it look like damage, but only once.
  const damage = scan(file, progress, onItem) === undefined ? undefined : scan(file, progress, onItem);
  if (damage !== undefined) throw damagedAt(file, damage);
}

/** Reads up to the first bad line. Gives its position if a sync follows it. */
function scan(file: OpenFile, progress: Progress, onItem?: (placed: Placed) => void): number | undefined {
  let batch: Placed[] = [];
  let damage: number | undefined;
  for (const { bytes, start, next } of linesOf(file.fd, progress.size)) {
    const line = damage === undefined ? parseEnvelope(file.seed, bytes) : undefined;
    const end = progress.end + batch.length;
    if (line && "seq" in line && line.seq === end + 1) {
      batch.push({ stream: line.stream, key: line.key, start, length: bytes.length });
      if (line.more) continue;
    } else if (line && "summary" in line && line.after === end) {
      progress.summary = line.summary;
    } else if (!(line && "synced" in line && line.synced === end && batch.length === 0)) {
      damage ??= start;
      if (showsSync(bytes)) return damage;
      continue;
    }
    if (onItem) for (const placed of batch) onItem(placed);
    progress.end += batch.length;
    progress.size = next;
    progress.isSynced = "synced" in line;
    batch = [];
  }
  return undefined;
}

export function damagedAt({ path, fd }: Pick<OpenFile, "path" | "fd">, position: number): SessionError {
  const place = `line ${lineNumberAt(fd, position)} (byte ${position})`;
  return new SessionError(
    "session_corrupt",
    `${path} is damaged at ${place}: a line that was stored is changed or missing. The file is left as it is. Restore it from a backup, or cut it off before that line to keep what comes earlier.`,
  );
}
