import { type Item, SessionError } from "../../../core/ports/index.js";
import { LogIndex } from "../log-index.js";
import { PAGE_BYTES, type Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { FORMAT, parseEnvelope, parseHeader, parseItem, showsSync } from "./format.js";
import { lineNumberAt, linesOf, readAt } from "./lines.js";

/** Where an item's line lies in the file. */
export interface Placed {
  stream: string;
  key: string | undefined;
  start: number;
  length: number;
}

/** The sound part of a session's file: which items it holds, and where. Bodies stay on disk. */
export class SessionFile {
  readonly index = new LogIndex();
  /** Where the last whole batch or sync line ends. */
  size: number;
  /** The last `seq` that is known to be synced. */
  synced = 0;
  readonly #starts: number[] = [];
  readonly #lengths: number[] = [];

  constructor(
    readonly id: string,
    readonly path: string,
    readonly fd: number,
  ) {
    this.size = checkHeader(id, path, fd);
    this.catchUp();
  }

  /** Takes in the batches that follow the known part. Throws if what was synced is damaged. */
  catchUp(): void {
    // A writer that cuts off a torn tail during the scan can make it look like damage, but only once.
    const damage = this.#scan() === undefined ? undefined : this.#scan();
    if (damage !== undefined) throw this.#damagedAt(damage);
  }

  /** Notes the next item. */
  add({ stream, key, start, length }: Placed): void {
    this.index.add(stream, key);
    this.#starts.push(start);
    this.#lengths.push(length);
  }

  read(range: Range): Item[] {
    const page: Item[] = [];
    let size = 0;
    for (const seq of this.index.select(range)) {
      if (size >= PAGE_BYTES) break;
      page.push(this.#item(seq));
      size += this.#lengths[seq - 1] as number;
    }
    return page;
  }

  latest(keyPrefix: string): Item[] {
    return this.index.latest(keyPrefix).map((seq) => this.#item(seq));
  }

  #item(seq: number): Item {
    const start = this.#starts[seq - 1] as number;
    const item = parseItem(readAt(this.fd, start, this.#lengths[seq - 1] as number));
    if (item?.seq !== seq) throw this.#damagedAt(start);
    return item;
  }

  /** Reads up to the first bad line. Gives its position if a sync follows it. */
  #scan(): number | undefined {
    let batch: Placed[] = [];
    let damage: number | undefined;
    for (const { bytes, start, next } of linesOf(this.fd, this.size)) {
      const line = damage === undefined ? parseEnvelope(bytes) : undefined;
      if (line && "seq" in line && line.seq === this.index.end + batch.length + 1) {
        batch.push({ stream: line.stream, key: line.key, start, length: bytes.length });
        if (line.more) continue;
        for (const placed of batch) this.add(placed);
        batch = [];
        this.size = next;
      } else if (line && "synced" in line && line.synced === this.index.end && batch.length === 0) {
        this.synced = line.synced;
        this.size = next;
      } else {
        damage ??= start;
        if (showsSync(bytes)) return damage;
      }
    }
    return undefined;
  }

  #damagedAt(position: number): SessionError {
    const place = `line ${lineNumberAt(this.fd, position)} (byte ${position})`;
    return new SessionError(
      "session_corrupt",
      `${this.path} is damaged at ${place}: a line that was stored is changed or missing. The file is left as it is. Restore it from a backup, or cut it off before that line to keep what comes earlier.`,
    );
  }
}

/** Throws unless the file is this session's, in a format that we know. Gives the position after the header. */
export function checkHeader(id: string, path: string, fd: number): number {
  const first = readHeader(fd);
  if (!first) throw refusals.notAStore(path, "it does not start with a session's header in UTF-8");
  if (first.format !== FORMAT) throw refusals.newerFormat(path, first.format, FORMAT);
  if (first.id !== id) throw refusals.notAStore(path, "its header names another session");
  return first.next;
}

/** A file's header and the position after it, if it has one. */
export function readHeader(fd: number): { format: number; id: string; next: number } | undefined {
  for (const { bytes, next } of linesOf(fd, 0)) {
    if (bytes.length === 3 && bytes.toString() === "\ufeff") continue;
    const header = parseHeader(bytes);
    return header && { ...header, next };
  }
  return undefined;
}
