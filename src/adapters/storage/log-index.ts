import type { Range } from "./log-storage.js";
import { countBelow, SortedTexts } from "./sorted.js";

/** Finds a log's items by stream and by key, for stores that have no index of their own. It holds no bodies. */
export class LogIndex {
  /** The last `seq`. */
  end = 0;
  readonly #streams = new Map<string, number[]>();
  readonly #newest = new Map<string, number>();
  readonly #keys = new SortedTexts();

  /** Notes the next item. */
  add(stream: string, key: string | undefined): void {
    const seq = ++this.end;
    const seqs = this.#streams.get(stream);
    if (seqs) seqs.push(seq);
    else this.#streams.set(stream, [seq]);
    if (key === undefined) return;
    if (!this.#newest.has(key)) this.#keys.add(key);
    this.#newest.set(key, seq);
  }

  /** The `seq` of each item in the range, in the order asked for. */
  select({ stream, after, before, limit, reverse }: Range): number[] {
    const seqs = stream === undefined ? undefined : (this.#streams.get(stream) ?? []);
    const from = seqs ? countBelow(seqs, after + 1) : after;
    const to = seqs ? countBelow(seqs, before) : Math.min(before - 1, this.end);
    return Array.from({ length: Math.min(limit, to - from) }, (_, step) => {
      const at = reverse ? to - 1 - step : from + step;
      return seqs?.[at] ?? at + 1;
    });
  }

  /** The `seq` of the newest item of each key with this prefix. */
  latest(prefix: string): number[] {
    return this.#keys.withPrefix(prefix).map((key) => this.#newest.get(key) as number);
  }
}
