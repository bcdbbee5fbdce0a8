import type { Item } from "../../../core/ports/index.js";
import { checksumOf, itemChecksum, seedOf } from "../checksum.js";
import type { Database } from "../database/database.js";
import { PAGE_BYTES, type Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { following, place, SEQ, type SessionKey } from "./schema.js";
import { type Envelope, StoredIndex } from "./stored-index.js";

/**
 * A commit costs what the pages that it touches cost, so a log's newest items, its tail, are indexed only in bulk.
 * An open session keeps their streams and keys in memory. Each stream is a place in the index to rewrite, so a tail
 * with many of them may grow longer.
 */
const TAIL_ITEMS = 256;
const ITEMS_PER_STREAM = 32;
const MOST_TAIL_ITEMS = 4096;
const PAGE_ITEMS = 1000;
/** Stands for no key, as it does in an item's checksum. */
const NO_KEY = "\0";

// Each column that crosses into JavaScript costs about a microsecond, so a row is one text. It leaves out large
// bodies, which bounds a query's memory. They are then read one by one until the page is full.
const ITEMS = `SELECT concat(checksum, '\n', ${SEQ}, '\n', stream, '\n', coalesce(items.key, char(0)), '\n',
    iif(octet_length(body) * ${PAGE_ITEMS} <= ${PAGE_BYTES}, body, ''))
  FROM json_each(@seqs) CROSS JOIN items ON place = ${place("value")}`;
const BODY = `SELECT body FROM items WHERE place = ${place("@seq")}`;
const TAIL = `SELECT group_concat(concat(stream, '\n', coalesce(key, char(0)), '\n'), '') FROM items
  WHERE place > ${place("@after")} AND place <= ${place("@end")}`;
const STATE = `SELECT last_seq, indexed, checksum, owner,
    coalesce((SELECT ${SEQ} FROM items WHERE ${following(0)} ORDER BY place DESC LIMIT 1), 0)
  FROM sessions WHERE number = @session`;
type State = [lastSeq: number, indexed: number, checksum: number, owner: number | null, end: number];
const INSERT = "INSERT INTO items VALUES ((? << 32) + CAST(? AS INTEGER), ?, ?, ?, ?)";

/** What a session's row says of its log. The checksum covers the tail too, so no item can go missing unnoticed. */
interface Seal {
  end: number;
  indexed: number;
  checksum: number;
}

/** How far a log goes. */
export interface Head {
  end: number;
  /** Shared with later heads, so it may go past `end`. */
  tail: Envelope[];
  /** It is renewed with every sync and at closing. Items past it are those that a power loss could take too. */
  seal: Seal;
  /** Of the streams and keys of the tail, up to the seal's end. */
  tailChecksum: number;
}

/** One session's rows. Every method must be called in a transaction. */
export class SessionLog {
  head: Head;
  readonly #index: StoredIndex;

  /** Adds a session with no items. */
  static create(database: Database, id: string, owner: number | null, number?: number): SessionLog {
    const seed = seedOf(id);
    const { lastInsertRowid } = database
      .statement("INSERT INTO sessions VALUES (?, ?, ?, 0, 0, ?)")
      .run(number, JSON.stringify(id), owner, sealed(0, [], seed).seal.checksum);
    return new SessionLog(database, { id, session: Number(lastInsertRowid), seed });
  }

  /** Until `load` is called, it is empty. */
  constructor(
    private readonly database: Database,
    readonly key: SessionKey,
  ) {
    this.#index = new StoredIndex(database, key);
    this.head = sealed(0, [], key.seed);
  }

  /** Catches up with what is stored. False if the session is gone. */
  load(): boolean {
    const { id, session, seed } = this.key;
    const state = this.database.statement<State>(STATE).get({ session });
    if (!state) return false;
    const [lastSeq, indexed, checksum, , end] = state;
    let { head } = this;
    if (lastSeq !== head.seal.end || checksum !== head.seal.checksum) {
      this.#index.forget();
      const text = this.database.value<string>(TAIL, { session, after: indexed, end: lastSeq }) ?? "";
      const names = text.split("\n");
      const tail = Array.from({ length: names.length >> 1 }, (_, at) =>
        envelopeOf(indexed + at + 1, names[2 * at] as string, names[2 * at + 1] as string),
      );
      head = sealed(lastSeq, tail, text === "" ? seed : checksumOf(seed, text));
    }
    if (head.seal.checksum !== checksum || end < head.end || end - head.seal.indexed >= MOST_TAIL_ITEMS) {
      throw refusals.corrupt(id, "its newest items are changed or missing");
    }
    const unsealed = Array.from({ length: end - head.end }, (_, at) => head.end + at + 1);
    this.head = extended(head, this.#items(unsealed, Number.POSITIVE_INFINITY));
    return true;
  }

  /** Whether the session has this owner, and is as this object last saw it. */
  isOwnedBy(owner: number): boolean {
    const [, , checksum, named, end] = this.database.statement<State>(STATE).get({ session: this.key.session }) ?? [];
    return named === owner && checksum === this.head.seal.checksum && end === this.head.end;
  }

  /** Adds items, and gives the head to keep once they are committed. */
  append(items: readonly Item[], seal: boolean): Head {
    const { session, seed } = this.key;
    const insert = this.database.statement(INSERT);
    for (const item of items) insert.run(session, item.seq, item.stream, item.key, itemChecksum(seed, item), item.body);
    const head = extended(this.head, items);
    const { end, tail } = head;
    if (isFull(head, items.length)) {
      this.#index.add(tail, head.seal.indexed === 0);
      return this.#store(sealed(end, [], seed));
    }
    if (!seal || end === head.seal.end) return head;
    let text = "";
    for (const { stream, key = NO_KEY } of tail.slice(head.seal.end - end)) text += `${stream}\n${key}\n`;
    return this.#store(sealed(end, tail, checksumOf(head.tailChecksum, text)));
  }

  #store(head: Head): Head {
    const { end, indexed, checksum } = head.seal;
    this.database
      .statement("UPDATE sessions SET last_seq = ?, indexed = ?, checksum = ? WHERE number = ?")
      .run(end, indexed, checksum, this.key.session);
    return head;
  }

  read(range: Range): Item[] {
    return this.#items(this.#select({ ...range, limit: Math.min(range.limit, PAGE_ITEMS) }), PAGE_BYTES);
  }

  latest(prefix: string): Item[] {
    const { end, seal, tail } = this.head;
    const seqs = seal.indexed > 0 ? this.#index.latest(prefix) : new Map<string, number>();
    for (const { seq, key } of tail) if (key?.startsWith(prefix) && seq <= end) seqs.set(key, seq);
    return this.#items([...seqs.values()], Number.POSITIVE_INFINITY);
  }

  #select(range: Range): number[] {
    const { stream, after, limit, reverse } = range;
    const { end, tail } = this.head;
    const { indexed } = this.head.seal;
    const before = Math.min(range.before, end + 1);
    if (stream === undefined) {
      const length = Math.min(limit, before - after - 1);
      return Array.from({ length }, (_, step) => (reverse ? before - 1 - step : after + 1 + step));
    }
    const isWanted = (item: Envelope) => item.stream === stream && item.seq > after && item.seq < before;
    const newer = tail.filter(isWanted).map(({ seq }) => seq);
    const older =
      after < indexed ? this.#index.select(stream, { ...range, before: Math.min(before, indexed + 1) }) : [];
    return (reverse ? newer.reverse().concat(older) : older.concat(newer)).slice(0, limit);
  }

  /** The items with these numbers, until they hold `most` characters. */
  #items(seqs: number[], most: number): Item[] {
    if (seqs.length === 0) return [];
    const { id, session, seed } = this.key;
    const rows = this.database
      .statement<string>(ITEMS)
      .pluck()
      .all({ session, seqs: JSON.stringify(seqs) });
    const items: Item[] = [];
    let size = 0;
    for (const seq of seqs) {
      if (size >= most) break;
      let row = rows[items.length] ?? "";
      if (row.endsWith("\n")) row += this.database.value(BODY, { session, seq });
      const item = parseItem(row, seed);
      if (item?.seq !== seq) throw refusals.corrupt(id, `item ${seq} is changed or missing`);
      items.push(item);
      size += row.length;
    }
    return items;
  }
}

function sealed(end: number, tail: Envelope[], tailChecksum: number): Head {
  const [indexed, unsigned] = [end - tail.length, tailChecksum >>> 0];
  const checksum = checksumOf(unsigned, `${end}\n${indexed}`);
  return { end, tail, seal: { end, indexed, checksum }, tailChecksum: unsigned };
}

function extended({ end, tail, seal, tailChecksum }: Head, items: readonly Item[]): Head {
  // What lies past the end was rolled back.
  tail.length = end - seal.indexed;
  for (const { seq, stream, key } of items) tail.push({ seq, stream, key });
  return { end: seal.indexed + tail.length, tail, seal, tailChecksum };
}

/** Whether a tail that has just got `added` items is to be indexed. Its streams are counted every `TAIL_ITEMS`. */
function isFull({ tail }: Head, added: number): boolean {
  if (tail.length % TAIL_ITEMS >= added) return false;
  if (tail.length >= MOST_TAIL_ITEMS) return true;
  return tail.length >= ITEMS_PER_STREAM * new Set(tail.map(({ stream }) => stream)).size;
}

const envelopeOf = (seq: number, stream: string, key: string): Envelope =>
  key === NO_KEY ? { seq, stream } : { seq, stream, key };

/** The item in a row of {@link ITEMS}, or `undefined` if it fails its checksum. */
function parseItem(row: string, seed: number): Item | undefined {
  const seqAt = row.indexOf("\n") + 1;
  if (checksumOf(seed, row.slice(seqAt)) !== Number.parseInt(row, 10)) return undefined;
  const streamAt = row.indexOf("\n", seqAt) + 1;
  const keyAt = row.indexOf("\n", streamAt) + 1;
  const bodyAt = row.indexOf("\n", keyAt) + 1;
  const seq = Number(row.slice(seqAt, streamAt - 1));
  const [stream, key, body] = [row.slice(streamAt, keyAt - 1), row.slice(keyAt, bodyAt - 1), row.slice(bodyAt)];
  return key === NO_KEY ? { seq, stream, body } : { seq, stream, key, body };
}
