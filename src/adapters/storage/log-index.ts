import type { Range } from "./log-storage.js";

/** Finds a log's items by stream and by key, for stores that have no index of their own. It holds no bodies. */
export class LogIndex {
  /** The last `seq`. */
  end = 0;
  readonly #streams = new Map<string, number[]>();
  readonly #newest = new Map<string, number>();
  #sortedKeys: string[] = [];
  #newKeys: string[] = [];

  /** Notes the next item. */
  add(stream: string, key: string | undefined): void {
    const seq = ++this.end;
    const seqs = this.#streams.get(stream);
    if (seqs) seqs.push(seq);
    else this.#streams.set(stream, [seq]);
    if (key === undefined) return;
    if (!this.#newest.has(key)) this.#newKeys.push(key);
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
    const keys = this.#keys();
    const seqs: number[] = [];
    for (let at = countBelow(keys, prefix); keys[at]?.startsWith(prefix); at++) {
      seqs.push(this.#newest.get(keys[at] as string) as number);
    }
    return seqs;
  }

  /** Keys are put in order only when asked for, so that an append costs the same however many there are. */
  #keys(): string[] {
    if (this.#newKeys.length > 100) this.#sortedKeys = this.#sortedKeys.concat(this.#newKeys).sort();
    else for (const key of this.#newKeys) this.#sortedKeys.splice(countBelow(this.#sortedKeys, key), 0, key);
    this.#newKeys = [];
    return this.#sortedKeys;
  }
}

function countBelow<T extends string | number>(sorted: readonly T[], bound: T): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as T) < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}
