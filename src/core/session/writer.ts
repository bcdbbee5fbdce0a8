import { type Item, messageOf, SessionError, type SessionSummary, type StorageHandle, unwrap } from "../ports/index.js";

// Taken now, so that a test's fake timers cannot stop the writes.
export const nextTick: (task: () => void) => unknown = globalThis.setImmediate ?? setTimeout.bind(globalThis);

const NAMED_ITEMS = 32;

/** An item that ends a batch, with the summary that it states. */
export interface Closing extends Omit<Item, "seq"> {
  summary?: SessionSummary;
}

class Batch {
  readonly items: Item[] = [];
  readonly announcements: (() => void)[] = [];
  sync = false;
  mayClose = false;
  resolve!: () => void;
  reject!: (error: SessionError) => void;
  readonly committed = new Promise<void>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });

  constructor() {
    // A batch that nobody waits for reports its failure through `onFault`.
    this.committed.catch(() => {});
  }
}

/**
 * The session's one writer. Whatever is appended in one tick of the event loop, by any lane, is committed as one
 * atomic batch on the next. After a failed write it refuses everything, since memory is then ahead of storage.
 */
export class Writer {
  /** Leaves items in memory until someone asks for a commit. */
  held = false;
  /** Why nothing more can be written. */
  failure: SessionError | undefined;
  onFault: (error: SessionError) => void = () => {};

  /** While the log is new and short, the streams and keys that it has. So most reads of it need not ask the store. */
  names: Set<string> | undefined;

  readonly #handle: StorageHandle;
  #seq: number;
  #next: Batch | undefined;
  #inFlight: Batch | undefined;
  #scheduled = false;
  // The last writer may have died with items that are stored but not synced.
  #synced = false;

  /** `closing` is asked about each batch that has items, or that `rewrite` asked for, as it is about to be written. */
  constructor(
    handle: StorageHandle,
    seq: number,
    private readonly closing: () => Closing | undefined,
  ) {
    this.#handle = handle;
    this.#seq = seq;
    this.names = seq === 0 ? new Set() : undefined;
    handle.onLost?.((error) => this.failure ?? this.#fail(error));
  }

  /** Has the next batch ask for its closing item, even if nothing else is appended. */
  rewrite(): void {
    if (this.failure) throw this.failure;
    this.#next ??= new Batch();
    this.#next.mayClose = true;
    if (!this.held) this.#schedule();
  }

  /** Whether something has been appended and not yet committed. */
  get dirty(): boolean {
    return this.#next !== undefined || this.#inFlight !== undefined;
  }

  /** Adds an item to the next batch, and returns its `seq`. */
  append(stream: string, body: object, key?: string): number {
    if (this.failure) throw this.failure;
    const item: Item = { seq: this.#seq + 1, stream, body: this.#serialise(body) };
    if (key !== undefined) item.key = key;
    if (item.seq > NAMED_ITEMS) this.names = undefined;
    this.names?.add(stream).add(key ?? stream);
    this.#next ??= new Batch();
    this.#next.items.push(item);
    if (!this.held) this.#schedule();
    return ++this.#seq;
  }

  /**
   * Resolves once all that was appended survives the death of this process or, with `sync`, a loss of power.
   * When to sync is decided in effects/sync.ts.
   */
  commit(sync = false): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    if (!this.#next && (!sync || this.#synced)) return this.#inFlight?.committed ?? Promise.resolve();
    this.#next ??= new Batch();
    this.#next.sync ||= sync;
    this.#schedule();
    return this.#next.committed;
  }

  /** Calls `announce` once all that was appended is committed, and never if that fails. Calls keep their order. */
  afterCommit(announce: () => void): void {
    const batch = this.#next ?? this.#inFlight;
    if (batch) batch.announcements.push(announce);
    else if (!this.failure) announce();
  }

  /** Refuses further writes, and waits for the accepted ones. What was held back is dropped, as in a crash. */
  async close(closed: SessionError): Promise<void> {
    if (this.held && this.#next && !this.#next.sync) {
      this.#next.reject(closed);
      this.#next = undefined;
    }
    const last = this.commit();
    this.failure ??= closed;
    await last.catch(() => {});
  }

  /** A body that is too long for one string has been folded into memory already, so it is a failed write. */
  #serialise(body: object): string {
    try {
      return JSON.stringify(body);
    } catch (cause) {
      this.#fail(cause);
      throw this.failure;
    }
  }

  #schedule(): void {
    if (this.#scheduled || this.#inFlight) return;
    this.#scheduled = true;
    nextTick(() => void this.#flush());
  }

  async #flush(): Promise<void> {
    this.#scheduled = false;
    const batch = this.#next;
    if (!batch) return;
    this.#next = undefined;
    this.#inFlight = batch;
    this.#synced = batch.sync;
    try {
      const { items, sync } = batch;
      const expectedSeq = this.#seq - items.length;
      const { summary, ...last } = ((items.length > 0 || batch.mayClose) && this.closing()) || {};
      if ("body" in last) items.push({ seq: ++this.#seq, ...last } as Item);
      if (items.length > 0 || sync) {
        unwrap(await this.#handle.append(items, summary ? { expectedSeq, sync, summary } : { expectedSeq, sync }));
      }
    } catch (thrown) {
      if (this.#inFlight === batch) this.#fail(thrown);
    }
    // The lock may have been lost meanwhile, which has been reported.
    if (this.#inFlight !== batch) return;
    // Still in flight, so that what a listener announces in its turn goes to the end of the line.
    for (const announce of batch.announcements) announce();
    this.#inFlight = undefined;
    batch.resolve();
    if (this.#next) this.#schedule();
  }

  #fail(cause: unknown): void {
    const error =
      cause instanceof SessionError
        ? cause
        : new SessionError("storage_failed", `The store failed to write: ${messageOf(cause)}`, { cause });
    this.failure = error;
    this.#inFlight?.reject(error);
    this.#next?.reject(error);
    this.#inFlight = this.#next = undefined;
    this.onFault(error);
  }
}
