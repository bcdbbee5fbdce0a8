import {
  type AppendOptions,
  type CataloguePage,
  type CatalogueQuery,
  err,
  type Item,
  messageOf,
  ok,
  type ReadQuery,
  type Result,
  SessionError,
  type SessionInfo,
  type SessionSummary,
  type Storage,
  type StorageHandle,
} from "../../core/ports/index.js";
import { refusals } from "./refusals.js";

type Awaitable<T> = T | Promise<T>;

/** The greatest `seq` that a query can name. */
export const MAX_SEQ = 2 ** 32 - 1;

/** A page ends once it holds about this many bytes. */
export const PAGE_BYTES = 8 * 1024 * 1024;

/** A {@link ReadQuery} with its defaults filled in, and its numbers between 0 and {@link MAX_SEQ}. */
export type Range = Required<Omit<ReadQuery, "stream">> & { stream: string | undefined };

/** An item, with no `key` field unless it has a key. */
export const itemOf = (seq: number, stream: string, key: string | null | undefined, body: string): Item =>
  typeof key === "string" ? { seq, stream, key, body } : { seq, stream, body };

/** The items of as many sources as fill a page. The others are not fetched. */
export function fillPage<T>(sources: Iterable<T>, fetchItem: (source: T) => Item): Item[] {
  const page: Item[] = [];
  let size = 0;
  for (const source of sources) {
    const item = fetchItem(source);
    page.push(item);
    size += item.body.length + 100;
    if (size >= PAGE_BYTES) break;
  }
  return page;
}

/** One open session of a {@link LogStore}. */
export interface Log {
  /** For a writer, the last `seq` at the time of opening. */
  readonly end: number;
  append(items: readonly Item[], sync: boolean, summary?: SessionSummary): Awaitable<void>;
  onLost?(listener: (error: SessionError) => void): void;
  read(range: Range): Awaitable<Item[]>;
  latest(keyPrefix: string): Awaitable<Item[]>;
  /** `hasFailed` says that an append threw. */
  close(hasFailed?: boolean): Awaitable<void>;
}

/** What is particular to one kind of store. Unlike a {@link Storage} it may throw, and it trusts its arguments. */
export interface LogStore {
  open(id: string, readOnly: boolean, create: boolean): Awaitable<Log>;
  list(): Awaitable<SessionInfo[]>;
  catalogue(query: CatalogueQuery): Awaitable<CataloguePage>;
  delete(id: string): Awaitable<void>;
  /** Words a failure of whatever lies underneath. */
  explain?(thrown: unknown): SessionError;
}

type Attempt = <T>(work: () => Awaitable<T>) => Promise<Result<T, SessionError>>;

/** Completes a store with the rules that are the same for all: results in place of throws, and a handle's refusals. */
export function logStorage(store: LogStore): Storage {
  const attempt: Attempt = async (work) => {
    try {
      return ok(await work());
    } catch (cause) {
      if (cause instanceof SessionError) return err(cause);
      return err(store.explain?.(cause) ?? new SessionError("storage_failed", messageOf(cause), { cause }));
    }
  };
  return {
    open: (id, { readOnly = false, create = true } = {}) =>
      attempt(async () => handleOf(id, await store.open(id, readOnly, create), readOnly, attempt)),
    list: () => attempt(() => store.list()),
    catalogue: (query) => attempt(() => store.catalogue(query)),
    delete: (id) => attempt(() => store.delete(id)),
  };
}

function handleOf(id: string, log: Log, readOnly: boolean, attempt: Attempt): StorageHandle {
  let end = log.end;
  let failed = false;
  let appending: Promise<unknown> | undefined;
  let closing: Promise<Result<void, SessionError>> | undefined;
  const whileOpen: Attempt = (work) => (closing ? Promise.resolve(err(refusals.closed(id))) : attempt(work));

  async function append(items: readonly Item[], { expectedSeq, sync, summary }: AppendOptions): Promise<void> {
    if (readOnly) throw refusals.readOnly(id);
    if (failed) throw refusals.fenced(id, "an earlier write did not finish");
    if (expectedSeq !== end) throw refusals.fenced(id, `its log ends at item ${end}, not ${expectedSeq}`);
    if (items.some((item, index) => item.seq !== end + index + 1)) {
      throw refusals.fenced(id, `the batch is not numbered from ${end + 1} without a gap`);
    }
    if (
      !items.every(({ stream, key = "", body }) => isName(stream) && isName(key) && isBody(body)) ||
      !isBody(summary?.body ?? "")
    ) {
      const rule = "A stream or key must be well-formed text without control characters, and a body one line of JSON";
      throw new SessionError("storage_failed", `${rule}. Nothing of this batch was stored.`);
    }
    // After a failure nobody knows where the log ends, and a second sync can succeed though the first lost data.
    failed = true;
    await log.append(items, sync, summary);
    failed = false;
    end += items.length;
  }

  return {
    onLost: (listener) => log.onLost?.(listener),
    append(items, options) {
      const result = whileOpen(() => append(items, options));
      appending = result;
      return result;
    },
    read: ({ stream, after = 0, before = MAX_SEQ, limit, reverse = false }) =>
      whileOpen(() => log.read({ stream, after: clamp(after), before: clamp(before), limit: clamp(limit), reverse })),
    latest: (keyPrefix) => whileOpen(() => log.latest(keyPrefix)),
    close() {
      closing ??= attempt(async () => {
        await appending;
        await log.close(failed);
      });
      return closing;
    },
  };
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const isName = (text: string) => !/[\0-\x1f]/.test(text) && text.isWellFormed();
const isBody = (text: string) => !text.includes("\n") && text.isWellFormed();
const clamp = (value: number) => Math.max(0, Math.min(Math.trunc(value), MAX_SEQ));
