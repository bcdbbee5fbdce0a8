import {
  type Item,
  type ReadQuery,
  SessionError,
  type SessionSummary,
  type Storage,
  type StorageHandle,
  unwrap,
} from "../ports/index.js";
import { isObject } from "../ports/is-object.js";
import { noteStoreFiles } from "../ports/store-files.js";
import { FORMAT, FORMAT_KEY, SESSION_STREAM } from "./keys.js";
import { SummaryKeeper } from "./summary.js";
import { type Closing, Writer } from "./writer.js";

/** How many items one read asks for. */
export const PAGE = 1000;

interface Header {
  format: number;
  /** A copy is under way, or was cut short. */
  incomplete?: boolean;
  timestamp: number;
  /** Format 1 has none. */
  summary?: SessionSummary;
}

/** Makes ids of letters and digits that are unique to this process, and ascend, which keeps indexes cheap. */
export function idSource(): () => string {
  // An id need not be secret, and loading `crypto` would take longer than opening the store.
  const random = Math.floor(Math.random() * 36 ** 7);
  const prefix = Date.now().toString(36) + random.toString(36).padStart(7, "0");
  let count = 0;
  return () => prefix + (count++).toString(36).padStart(3, "0");
}

/** An open session's log: the writer, and reads that see all that it was given. */
export class Log {
  readonly id: string;
  readonly readOnly: boolean;
  /** Whether the session held nothing when it was opened. */
  readonly isNew: boolean;
  readonly writer: Writer;
  /** Until this is false again, the header keeps anyone from opening the session. */
  isIncomplete = false;
  summary = new SummaryKeeper(undefined);
  /** The newest header. Each batch that changes what it says ends with a new one. */
  header: Header | undefined;
  readonly newId = idSource();
  readonly #handle: StorageHandle;
  #closed: Promise<void> | undefined;

  private constructor(id: string, handle: StorageHandle, seq: number, readOnly: boolean) {
    this.id = id;
    this.readOnly = readOnly;
    this.isNew = seq === 0;
    this.#handle = handle;
    this.writer = new Writer(handle, seq, () => this.#nextHeader());
    this.summary.hasLanes = this.isNew;
    if (readOnly) {
      this.writer.failure = new SessionError("session_read_only", `Session ${JSON.stringify(id)} is open read-only.`);
    }
  }

  /** Opens a log, and refuses one that this version cannot read whole. */
  static async open(storage: Storage, id: string, readOnly: boolean, create = true): Promise<Log> {
    const handle = unwrap(await storage.open(id, create ? { readOnly } : { readOnly, create }));
    noteStoreFiles(storage.paths ?? []);
    try {
      const [last] = unwrap(await handle.read({ reverse: true, limit: 1 }));
      const log = new Log(id, handle, last?.seq ?? 0, readOnly);
      if (last) await log.#checkHeader();
      return log;
    } catch (error) {
      await handle.close();
      throw error;
    }
  }

  async #checkHeader(): Promise<void> {
    const header = await this.get<Header>(FORMAT_KEY);
    if (!header) throw this.corrupt("it does not state its format");
    if (header.incomplete) throw this.corrupt("it is a copy that was not finished. Delete it and copy again");
    checkFormat(header.format, `Session ${JSON.stringify(this.id)}`);
    this.header = header;
    this.summary = new SummaryKeeper(header.summary);
  }

  #nextHeader(): Closing | undefined {
    const summary = this.summary.current;
    const incomplete = this.isIncomplete || undefined;
    if (this.header?.summary === summary && this.header.incomplete === incomplete) return undefined;
    this.header = { timestamp: Date.now(), format: FORMAT, incomplete, summary };
    const body = JSON.stringify({ type: "session", ...this.header });
    return { stream: SESSION_STREAM, key: FORMAT_KEY, body, summary };
  }

  /** Whether it is certain that no stream or key starts with this. The header's are not among the writer's names. */
  #lacks(prefix: string): boolean {
    const { names, failure } = this.writer;
    if (!names || failure || FORMAT_KEY.startsWith(prefix) || prefix === SESSION_STREAM) return false;
    return ![...names].some((name) => name.startsWith(prefix));
  }

  async read(query: ReadQuery): Promise<Item[]> {
    if (query.stream !== undefined && this.#lacks(query.stream)) return [];
    if (this.writer.dirty) await this.writer.commit();
    return unwrap(await this.#handle.read(query));
  }

  /** Every item in a range, a page at a time. */
  async *pages({ stream, after, before }: Omit<ReadQuery, "limit" | "reverse"> = {}): AsyncGenerator<Item[]> {
    for (;;) {
      const page = await this.read({ stream, after, before, limit: PAGE });
      const last = page.at(-1);
      if (!last) return;
      yield page;
      after = last.seq;
    }
  }

  async latest(keyPrefix: string): Promise<Item[]> {
    if (this.#lacks(keyPrefix)) return [];
    if (this.writer.dirty) await this.writer.commit();
    return unwrap(await this.#handle.latest(keyPrefix));
  }

  /** The body of the newest item under a key. */
  async get<Body>(key: string): Promise<Body | undefined> {
    const [item] = await this.latest(key);
    return item && this.decode<Body>(item);
  }

  /** An item's body, with its `seq`. */
  decode<Body>(item: Item): Body & { seq: number } {
    let body: unknown;
    try {
      body = JSON.parse(item.body);
    } catch {}
    if (!isObject(body)) throw this.corrupt(`item ${item.seq} is not a JSON object`);
    body.seq = item.seq;
    return body as Body & { seq: number };
  }

  corrupt(problem: string): SessionError {
    return new SessionError("session_corrupt", `Session ${JSON.stringify(this.id)} is damaged: ${problem}.`);
  }

  close(): Promise<void> {
    this.#closed ??= this.writer
      .close(new SessionError("session_closed", `Session ${JSON.stringify(this.id)} is closed. Open it again.`))
      .then(async () => {
        const result = await this.#handle.close();
        // After a fault, which has been reported, a store that cannot even close is no news.
        if (!result.ok && this.writer.failure?.code === "session_closed") throw result.error;
      });
    return this.#closed;
  }
}

/** Refuses a format that this version does not know. */
export function checkFormat(format: unknown, what: string): void {
  if (format === 1 || format === FORMAT) return;
  throw new SessionError(
    "unsupported_format",
    `${what} has format ${JSON.stringify(format)}, and this version of Belay reads formats 1 and ${FORMAT}. Upgrade Belay.`,
  );
}
