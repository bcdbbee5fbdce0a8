/** Texts that can be found by prefix. They are put in order only when asked for, so adding one costs the same always. */
export class SortedTexts {
  #sorted: string[] = [];
  #added: string[] = [];

  /** `text` must not be among them. */
  add(text: string): void {
    this.#added.push(text);
  }

  /** `text` must be among them. */
  delete(text: string): void {
    const texts = this.#texts();
    texts.splice(countBelow(texts, text), 1);
  }

  /** The first `limit` of those with a prefix, in order. */
  withPrefix(prefix: string, limit = Number.POSITIVE_INFINITY): string[] {
    const texts = this.#texts();
    const from = countBelow(texts, prefix);
    let to = from;
    while (to - from < limit && texts[to]?.startsWith(prefix)) to++;
    return texts.slice(from, to);
  }

  #texts(): string[] {
    if (this.#added.length > 100) this.#sorted = this.#sorted.concat(this.#added).sort();
    else for (const text of this.#added) this.#sorted.splice(countBelow(this.#sorted, text), 0, text);
    this.#added = [];
    return this.#sorted;
  }
}

/** How many of the values are below a bound. */
export function countBelow<T extends string | number>(sorted: readonly T[], bound: T): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as T) < bound) low = middle + 1;
    else high = middle;
  }
  return low;
}
