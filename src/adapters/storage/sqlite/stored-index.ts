import type { Item } from "../../../core/ports/index.js";
import { checksumOf } from "../checksum.js";
import type { Database } from "../database/database.js";
import type { Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import type { SessionKey } from "./schema.js";

/** About how long a row is. */
const ROW_LENGTH = 3000;
/** No entry of a stream spans more items than this. */
const SPAN = 1000;
/** Opening a session asks about a dozen keys, which lie in so many rows. */
const KEPT_ROWS = 4;

/** An item without its body. */
export type Envelope = Omit<Item, "body">;

/** A key's entry holds its newest item. A stream has an entry for each stretch of the log, named after its last item. */
type Entry = [name: string, ...seqs: number[]];
/** Every entry from `first` up to `until`, in order of name. */
type Row = [first: string, until: string | null, entries: Entry[]];

const keyName = (key: string) => `k${key}`;
const streamPrefix = (stream: string) => `s${stream}\n`;
const streamName = (stream: string, seq: number) => streamPrefix(stream) + String(seq).padStart(10, "0");
/** Bytes that sort as JavaScript sorts the text. */
const sortable = (name: string) => Buffer.from(name, "utf16le").swap16();
const byName = (a: Entry, b: Entry) => (a[0] < b[0] ? -1 : 1);

/**
 * Finds a session's items by key and by stream. One of SQLite's own indexes would, when damaged, answer that a key is
 * not there. Here each row has a checksum and says which names it covers, so that absence is proved too.
 */
export class StoredIndex {
  #recent: Row[] = [];

  constructor(
    private readonly database: Database,
    private readonly key: SessionKey,
  ) {}

  /** For when another writer may have changed it. */
  forget(): void {
    this.#recent = [];
  }

  /** Takes in the items that follow those that it has. */
  add(items: readonly Envelope[], isFirst: boolean): void {
    const entries = entriesOf(items).sort(byName);
    for (let at = 0; at < entries.length; ) {
      const [first, until, known]: Row = isFirst ? ["", null, []] : this.#rowWith((entries[at] as Entry)[0]);
      const merged = new Map(known.map((entry) => [entry[0], entry]));
      for (let entry = entries[at]; entry && (until === null || entry[0] < until); entry = entries[++at]) {
        merged.set(entry[0], entry);
      }
      this.#put([first, until, [...merged.values()].sort(byName)]);
    }
  }

  /** The `seq` of the newest item of each key with a prefix, by key. */
  latest(keyPrefix: string): Map<string, number> {
    const found = new Map<string, number>();
    const prefix = keyName(keyPrefix);
    for (const [name, seq] of this.#from(prefix)) {
      if (!name.startsWith(prefix)) break;
      found.set(name.slice(1), seq as number);
    }
    return found;
  }

  /** The `seq` of each item of a stream in the range, in the order asked for. */
  select(stream: string, { after, before, limit, reverse }: Range): number[] {
    const found: number[] = [];
    const [low, high] = [streamName(stream, after + 1), streamName(stream, before + SPAN)];
    for (const [name, ...seqs] of reverse ? this.#downFrom(high) : this.#from(low)) {
      if (name < low || name > high || found.length >= limit) break;
      for (const seq of reverse ? seqs.reverse() : seqs) if (seq > after && seq < before) found.push(seq);
    }
    return found.slice(0, limit);
  }

  *#from(name: string): Generator<Entry> {
    for (let next: string | null = name; next !== null; ) {
      const [, until, entries]: Row = this.#rowWith(next);
      for (const entry of entries) if (entry[0] >= name) yield entry;
      next = until;
    }
  }

  *#downFrom(name: string): Generator<Entry> {
    for (let [first, , entries] = this.#rowWith(name); ; [first, , entries] = this.#rowBefore(first)) {
      for (const entry of entries.toReversed()) if (entry[0] <= name) yield entry;
      if (first === "") return;
    }
  }

  #rowWith(name: string): Row {
    return this.#row("<=", name, ([first, until]) => first <= name && (until === null || name < until));
  }

  #rowBefore(name: string): Row {
    return this.#row("<", name, ([, until]) => until === name);
  }

  #row(relation: string, name: string, isRight: (row: Row) => boolean): Row {
    const recent = this.#recent.find(isRight);
    if (recent) return recent;
    const { id, session, seed } = this.key;
    const sql = `SELECT entries, checksum FROM indexes WHERE session = ? AND first ${relation} ? ORDER BY first DESC LIMIT 1`;
    const [text, checksum] = this.database.statement<[unknown, number]>(sql).get(session, sortable(name)) ?? [];
    const row: Row | false = typeof text === "string" && checksumOf(seed, text) === checksum && JSON.parse(text);
    if (!row || !isRight(row)) throw refusals.corrupt(id, "part of its index is changed or missing");
    this.#recent = [row, ...this.#recent].slice(0, KEPT_ROWS);
    return row;
  }

  /** Stores a row, in parts if it has grown too long. */
  #put(row: Row): void {
    this.forget();
    const [first, until, entries] = row;
    const text = JSON.stringify(row);
    if (text.length > ROW_LENGTH && entries.length > 1) {
      const size = Math.ceil(entries.length / Math.ceil(text.length / ROW_LENGTH));
      for (let at = 0; at < entries.length; at += size) {
        const start = at === 0 ? first : (entries[at] as Entry)[0];
        this.#put([start, entries[at + size]?.[0] ?? until, entries.slice(at, at + size)]);
      }
      return;
    }
    this.database
      .statement(
        `INSERT INTO indexes VALUES (?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET checksum = excluded.checksum, entries = excluded.entries`,
      )
      .run(this.key.session, sortable(first), checksumOf(this.key.seed, text), text);
  }
}

function entriesOf(items: readonly Envelope[]): Entry[] {
  const keys = new Map<string, Entry>();
  const open = new Map<string, number[]>();
  const stretches: [stream: string, seqs: number[]][] = [];
  for (const { seq, stream, key } of items) {
    if (key !== undefined) keys.set(key, [keyName(key), seq]);
    const seqs = open.get(stream);
    if (seqs && seq - (seqs[0] as number) < SPAN) seqs.push(seq);
    else {
      const started = [seq];
      open.set(stream, started);
      stretches.push([stream, started]);
    }
  }
  const streams = stretches.map(([stream, seqs]): Entry => [streamName(stream, seqs.at(-1) as number), ...seqs]);
  return [...keys.values(), ...streams];
}
