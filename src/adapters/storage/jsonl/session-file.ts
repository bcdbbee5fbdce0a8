import type { Item } from "../../../core/ports/index.js";
import { LogIndex } from "../log-index.js";
import { fillPage, type Range } from "../log-storage.js";
import { parseItem } from "./format.js";
import { readAt } from "./lines.js";
import { advance, begin, damagedAt, type OpenFile, type Placed, type Progress } from "./scan.js";

/** The sound part of a session's file: which items it holds, and where. Bodies stay on disk. */
export class SessionFile {
  readonly file: OpenFile;
  readonly progress: Progress;
  readonly #index = new LogIndex();
  readonly #starts: number[] = [];
  readonly #lengths: number[] = [];

  constructor(id: string, path: string, fd: number) {
    [this.file, this.progress] = begin(id, path, fd);
    this.catchUp();
  }

  catchUp(): void {
    advance(this.file, this.progress, (placed) => this.add(placed));
  }

  /** Notes the next item. */
  add({ stream, key, start, length }: Placed): void {
    this.#index.add(stream, key);
    this.#starts.push(start);
    this.#lengths.push(length);
  }

  read(range: Range): Item[] {
    return fillPage(this.#index.select(range), (seq) => this.item(seq));
  }

  latest(keyPrefix: string): Item[] {
    return this.#index.latest(keyPrefix).map((seq) => this.item(seq));
  }

  item(seq: number): Item {
    const start = this.#starts[seq - 1] as number;
    const item = parseItem(this.file.seed, readAt(this.file.fd, start, this.#lengths[seq - 1] as number));
    if (item?.seq !== seq) throw damagedAt(this.file, start);
    return item;
  }
}
