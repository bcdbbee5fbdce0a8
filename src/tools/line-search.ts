import { CHUNK_BYTES } from "./bytes.js";
import { type Matches, matchLines } from "./match-lines.js";
import { Listing, oneLine } from "./output.js";

/** How much of a matching line is shown. */
const EXCERPT = 500;

/** Lists the matching lines of files that come in parts. */
export class LineSearch {
  readonly listing = new Listing();
  #waiting: { file: string; text: string }[] = [];
  #waitingLength = 0;
  #searching = Promise.resolve();
  #file = "";
  #line = 1;
  #lastMatchedLine = 0;
  #lastShownLine = 0;
  /** The file's last part, which may hold the lines before a match. */
  #earlier = "";

  /** `context` is how many lines to show on each side of a match. */
  constructor(
    private readonly pattern: RegExp,
    private readonly context: number,
  ) {}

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
      this.pattern,
      parts.map(({ text }) => text),
    );
    for (const [index, { file, text }] of parts.entries()) {
      const matches = texts[index];
      if (!matches) break;
      if (file !== this.#file) {
        [this.#file, this.#earlier] = [file, ""];
        [this.#line, this.#lastMatchedLine, this.#lastShownLine] = [1, 0, 0];
      }
      this.#list(text, matches);
      if (this.listing.isFull) return;
      this.#line += matches.lines;
      this.#earlier = text;
    }
    if (timedOut) {
      throw new Error(
        `The pattern takes too long at ${this.#file}:${this.#line}. ` +
          "Avoid nested repetition such as (a+)+, or give a path without that file.",
      );
    }
  }

  #list(text: string, { found, lines: wholeLines }: Matches): void {
    let lines: string[] | undefined;
    let earlier: string[] | undefined;
    const showContext = (from: number, to: number) => {
      for (let line = Math.max(from, this.#lastShownLine + 1); line <= to; line++) {
        const index = line - this.#line;
        lines ??= text.split("\n");
        earlier ??= this.#earlier.split("\n");
        const own = index < 0 ? earlier.at(index - 1) : lines[index];
        if (own !== undefined) this.#show(line, "-", excerpt(own.replace(/\r$/, ""), 0));
      }
    };
    const showAfterMatch = (limit: number) =>
      this.#lastMatchedLine > 0 && showContext(1, Math.min(limit, this.#lastMatchedLine + this.context));

    for (const { line: index, start, end, at } of found) {
      if (this.listing.isFull) return;
      const line = this.#line + index;
      // A very long line comes in several parts.
      if (line === this.#lastMatchedLine) continue;
      showAfterMatch(line - 1);
      showContext(line - this.context, line - 1);
      this.#lastMatchedLine = line;
      this.#show(line, ":", excerpt(text.slice(start, end), at - start));
    }
    showAfterMatch(this.#line + wholeLines - (text === "" || text.endsWith("\n") ? 1 : 0));
  }

  #show(line: number, mark: string, text: string): void {
    const isApart = this.#lastShownLine === 0 || line > this.#lastShownLine + 1;
    if (this.context > 0 && isApart && !this.listing.isEmpty) this.listing.add("--");
    this.#lastShownLine = line;
    this.listing.add(`${oneLine(this.#file)}${mark}${line}${mark}${text}`);
  }
}

function excerpt(line: string, match: number): string {
  const start = line.length > EXCERPT ? Math.max(0, match - EXCERPT / 5) : 0;
  // A slice would keep the whole chunk in memory for as long as the listing lives.
  const copy = structuredClone(line.slice(start, start + EXCERPT).toWellFormed());
  return `${start > 0 ? "…" : ""}${copy}${start + EXCERPT < line.length ? "…" : ""}`;
}
