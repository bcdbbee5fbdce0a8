import { CHUNK_BYTES } from "./bytes.js";
import { Listing, oneLine } from "./output.js";
import type { TimeLimit } from "./time-limit.js";

/** How much of a matching line is shown. */
const EXCERPT = 500;

/** Matches text line by line, in batches that a time limit can interrupt. */
export class LineSearch {
  readonly listing = new Listing();
  readonly #pattern: RegExp;
  readonly #withinLimit: TimeLimit;
  #waiting: { file: string; text: string }[] = [];
  #waitingLength = 0;
  #file = "";
  #line = 1;
  #lastMatchedLine = 0;

  constructor(pattern: RegExp, withinLimit: TimeLimit) {
    this.#pattern = pattern;
    this.#withinLimit = withinLimit;
  }

  /** Takes the next part of a file. */
  add(file: string, text: string): void {
    this.#waiting.push({ file, text });
    this.#waitingLength += text.length + file.length;
    if (this.#waitingLength > CHUNK_BYTES / 4) this.flush();
  }

  /** Searches all that was added. */
  flush(): void {
    const finished = this.#withinLimit(() => {
      for (const { file, text } of this.#waiting) this.#search(file, text);
    });
    if (!finished) {
      throw new Error(
        `The pattern takes too long at ${this.#file}:${this.#line}. ` +
          "Avoid nested repetition such as (a+)+, or give a path without that file.",
      );
    }
    this.#waiting = [];
    this.#waitingLength = 0;
  }

  #search(file: string, text: string): void {
    if (file !== this.#file) [this.#file, this.#line, this.#lastMatchedLine] = [file, 1, 0];
    for (let start = 0; start < text.length && !this.listing.isFull; ) {
      const newline = text.indexOf("\n", start);
      const end = newline < 0 ? text.length : newline;
      const line = text.slice(start, text[end - 1] === "\r" ? end - 1 : end);
      const match = this.#pattern.exec(line);
      if (match && this.#line !== this.#lastMatchedLine) {
        this.listing.add(`${oneLine(file)}:${this.#line}:${excerpt(line, match.index)}`);
        this.#lastMatchedLine = this.#line;
      }
      if (newline >= 0) this.#line++;
      start = end + 1;
    }
  }
}

function excerpt(line: string, match: number): string {
  const start = line.length > EXCERPT ? Math.max(0, match - EXCERPT / 5) : 0;
  // A slice would keep the whole chunk in memory for as long as the listing lives.
  const copy = structuredClone(line.slice(start, start + EXCERPT).toWellFormed());
  return `${start > 0 ? "…" : ""}${copy}${start + EXCERPT < line.length ? "…" : ""}`;
}
