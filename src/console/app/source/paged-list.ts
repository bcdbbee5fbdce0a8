import { signal } from "@preact/signals";
import { repeat } from "./repeat.js";
import type { Page, SourceError } from "./source.js";

const POLL_MS = 1500;
/** A list that is slow to read is read less often, to spare the server. */
const REST_PER_WORK = 4;
const SLOWEST_POLL_MS = 10_000;
const LOOK_AHEAD = 30;

/** The pages so far. `hasNewer` says that rows have come above them since, which show on going back to the top. */
type Loaded<Item> = Page<Item> & { hasNewer?: boolean };

/** A list that grows a page at a time as it is scrolled, and whose first page is kept fresh. */
export class PagedList<Item> {
  /** Undefined until the first page has come. */
  readonly page = signal<Loaded<Item> | undefined>(undefined);
  readonly error = signal<SourceError | undefined>(undefined);
  #lastSeen = 0;
  #turn: Promise<unknown> = Promise.resolve();
  #tookMs = 0;

  constructor(
    private readonly load: (cursor?: string) => Promise<Page<Item>>,
    readonly keyOf: (item: Item) => string,
  ) {}

  /** Keeps the list fresh until the returned function is called. */
  follow(): () => void {
    return repeat(
      () => this.refresh(),
      () => Math.min(SLOWEST_POLL_MS, Math.max(POLL_MS, this.#tookMs * REST_PER_WORK)),
    );
  }

  refresh(): Promise<void> {
    return this.#inTurn(async () => {
      const start = performance.now();
      const first = await this.load();
      this.#tookMs = performance.now() - start;
      const old = this.page.peek();
      if (!old || !first.cursor || this.#lastSeen + LOOK_AHEAD < first.items.length) return first;
      // Further down, rows change where they are, so that nothing moves under the reader.
      const fresh = new Map(first.items.map((item) => [this.keyOf(item), item]));
      const items = old.items.map((item) => fresh.get(this.keyOf(item)) ?? item);
      const known = items.filter((item) => fresh.has(this.keyOf(item)));
      return { ...old, items, hasNewer: known.length < fresh.size };
    });
  }

  /** Says which row is the last in view. */
  readonly seen = (index: number): void => {
    this.#lastSeen = index;
    void this.#inTurn(async () => {
      const old = this.page.peek();
      if (!old?.cursor || this.#lastSeen + LOOK_AHEAD < old.items.length) return undefined;
      const { items, cursor } = await this.load(old.cursor);
      const added = new Set(items.map(this.keyOf));
      return { ...old, cursor, items: old.items.filter((item) => !added.has(this.keyOf(item))).concat(items) };
    });
  };

  #inTurn(change: () => Promise<Loaded<Item> | undefined>): Promise<void> {
    const done = this.#turn.then(change).then(
      (page) => {
        if (!page) return;
        this.page.value = page;
        this.error.value = undefined;
      },
      (error) => {
        this.error.value = error;
      },
    );
    this.#turn = done;
    return done;
  }
}
