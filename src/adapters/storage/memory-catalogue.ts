import type { CataloguePage, CatalogueQuery } from "../../core/ports/index.js";
import { type Entry, matches, type Position, pageOf, positionOf, sizeOf } from "./catalogue.js";
import { countBelow, SortedTexts } from "./sorted.js";

/** Up to this many sessions with a prefix are sorted. Among more, the newest are soon found by going back in time. */
const FEW = 2000;

/** An entry, and the count of changes at which it was put. */
type Stamped = Entry & { stamp: number };

/** A catalogue in memory. The entry that was put last is the newest. */
export class MemoryCatalogue {
  readonly #entries = new Map<string, Stamped>();
  readonly #ids = new SortedTexts();
  /** Those that are anything but idle. */
  readonly #active = new Set<Stamped>();
  readonly #byStamp = new Map<number, Stamped>();
  /** In order. Those of replaced entries stay until they are the majority. */
  #stamps: number[] = [];
  #changes = 0;

  /** `entries` come oldest first. */
  constructor(entries: Entry[] = []) {
    for (const entry of entries) this.put(entry);
  }

  /** Without a summary, the entry keeps the one that it had. */
  put({ id, updatedAt, summary }: Entry): void {
    const old = this.#entries.get(id);
    if (old) this.#forget(old);
    else this.#ids.add(id);
    const entry = { id, updatedAt, summary: summary ? { ...summary } : old?.summary, stamp: ++this.#changes };
    this.#entries.set(id, entry);
    this.#byStamp.set(entry.stamp, entry);
    this.#stamps.push(entry.stamp);
    const { state, dueAt, needsPerson } = entry.summary ?? {};
    if (state !== "idle" || dueAt !== undefined || needsPerson) this.#active.add(entry);
  }

  delete(id: string): void {
    this.#forget(this.#entries.get(id) as Stamped);
    this.#entries.delete(id);
    this.#ids.delete(id);
  }

  find(query: CatalogueQuery): CataloguePage {
    const position = ({ stamp, summary }: Stamped): Position =>
      query.dueBy === undefined ? [0, -stamp] : [summary?.dueAt as number, stamp];
    const compare = (a: Position, b: Position) => a[0] - b[0] || a[1] - b[1];
    const after = query.cursor === undefined ? undefined : positionOf(query.cursor);
    const candidates =
      this.#few(query)
        ?.filter((entry) => matches(entry, query))
        .sort((a, b) => compare(position(a), position(b))) ??
      this.#newest(after ? -after[1] : Number.POSITIVE_INFINITY);

    const sessions: Entry[] = [];
    for (const entry of candidates) {
      if (!matches(entry, query) || (after && compare(position(entry), after) <= 0)) continue;
      const { id, updatedAt, summary } = entry;
      sessions.push(summary ? { id, updatedAt, summary: { ...summary } } : { id, updatedAt });
      if (sessions.length === sizeOf(query)) return pageOf(sessions, position(entry));
    }
    return pageOf(sessions, undefined);
  }

  /** The entries that can match, where those are known to be few. */
  #few({ state, prefix, dueBy, needsPerson, unsummarised }: CatalogueQuery): Stamped[] | undefined {
    if ((state && state !== "idle") || dueBy !== undefined || needsPerson || unsummarised) return [...this.#active];
    const ids = prefix ? this.#ids.withPrefix(prefix, FEW) : undefined;
    return ids && ids.length < FEW ? ids.map((id) => this.#entries.get(id) as Stamped) : undefined;
  }

  *#newest(before: number): Generator<Stamped> {
    for (let at = countBelow(this.#stamps, before); at-- > 0; ) {
      const entry = this.#byStamp.get(this.#stamps[at] as number);
      if (entry) yield entry;
    }
  }

  #forget(entry: Stamped): void {
    this.#active.delete(entry);
    this.#byStamp.delete(entry.stamp);
    if (this.#stamps.length > 2 * this.#byStamp.size) this.#stamps = [...this.#byStamp.keys()];
  }
}
