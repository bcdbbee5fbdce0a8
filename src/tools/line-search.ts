import { CHUNK_BYTES } from "./bytes.js";
import { matchLines } from "./match-lines.js";
import { Listing, oneLine } from "./output.js";

/** How much of a matching line is shown. */
const EXCERPT = 500;

/** Lists the matching lines of files that come in parts. */
export class LineSearch {
  readonly listing = new Listing();
  readonly #pattern: RegExp;
  #waiting: { file: string; text: string }[] = [];
  #waitingLength = 0;
  #searching = Promise.resolve();
  #file = "";
  #line = 1;
  #lastMatchedLine = 0;

  constructor(pattern: RegExp) {
    this.#pattern = pattern;
  }

  /** Takes the next part of a file. */
  async add(file: string, text: string): Promise<void> {
    this.#waiting.push({ file, text });
    this.#waitingLength += text.length + file.length;
    if (this.#waitingLength > CHUNK_BYTES / 4) await this.#startBatch();
  }

  /** Searches all that was added. */
  async flush(): Promise<void> {
    await this.#startBatch();
    await this.#searching;
  }

  /** One batch is searched while the next is read. Its failure is thrown by whoever waits for it next. */
  async #startBatch(): Promise<void> {
    await this.#searching;
    this.#searching = this.#search(this.#waiting.splice(0));
    this.#searching.catch(() => {});
    this.#waitingLength = 0;
  }

  async #search(parts: readonly { file: string; text: string }[]): Promise<void> {
    const { texts, timedOut } = await matchLines(
      this.#pattern,
      parts.map(({ text }) => text),
    );
    for (const [index, { file, text }] of parts.entries()) {
      const matches = texts[index];
      if (!matches) break;
      if (file !== this.#file) [this.#file, this.#line, this.#lastMatchedLine] = [file, 1, 0];
      for (const { line, start, end, at } of matches.found) {
        if (this.listing.isFull) return;
        // A very long line comes in several parts.
        if (this.#line + line === this.#lastMatchedLine) continue;
        this.#lastMatchedLine = this.#line + line;
        this.listing.add(`${oneLine(file)}:${this.#lastMatchedLine}:${excerpt(text.slice(start, end), at - start)}`);
      }
      this.#line += matches.lines;
    }
    if (timedOut) {
      throw new Error(
        `The pattern takes too long at ${this.#file}:${this.#line}. ` +
          "Avoid nested repetition such as (a+)+, or give a path without that file.",
      );
    }
  }
}

function excerpt(line: string, match: number): string {
  const start = line.length > EXCERPT ? Math.max(0, match - EXCERPT / 5) : 0;
  // A slice would keep the whole chunk in memory for as long as the listing lives.
  const copy = structuredClone(line.slice(start, start + EXCERPT).toWellFormed());
  return `${start > 0 ? "…" : ""}${copy}${start + EXCERPT < line.length ? "…" : ""}`;
}
