import type { Item } from "../../../core/ports/index.js";
import { checksumOf, itemChecksum, seedOf } from "../checksum.js";
import { itemOf, type Range } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { byInput, scalars, sessionIds } from "./arrays.js";
import type { Connection } from "./connection.js";
import type { Hit, IndexReader, ItemRow } from "./log-index.js";
import { checkFormat, hash } from "./schema.js";

// A log's newest items, its tail, are not indexed. They come with the session's row when it is opened, and are kept in
// memory. So most appends write nothing but their items, and a short session is read without asking the server again.

const TAIL_ITEMS = 128;
const TAIL_BYTES = 32 * 1024;

const STATES = {
  name: "belay_states",
  text: `SELECT at, (SELECT version FROM belay_format), c.session, s.number, s.owner, s.last_seq, s.indexed, s.checksum, item.*
    FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY AS q (id, known, at)
    LEFT JOIN belay_sessions s ON s.id_hash = ${hash("q.id")}
    LEFT JOIN belay_catalogue c ON c.id_hash = ${hash("q.id")}
    LEFT JOIN LATERAL (
      SELECT seq, stream, key, body, checksum FROM belay_items
      WHERE session = s.number AND seq > greatest(s.indexed, q.known) OFFSET 0
    ) item ON true`,
};

type StateRow = [
  at: number,
  format: number | null,
  catalogued: number | null,
  number: number | null,
  owner: number | null,
  end: number,
  indexed: number,
  checksum: number,
  ...(ItemRow | [null]),
];

/** A session's row, once for each item of its tail that the log that asked does not have. */
export type State = [StateRow, ...StateRow[]];

export async function readStates(connection: Connection, logs: SessionLog[]): Promise<State[]> {
  const values = [sessionIds(logs.map((log) => log.id)), scalars(logs.map((log) => log.end))];
  const rows = await connection.query<StateRow>(STATES, values);
  checkFormat(connection, rows[0]?.[1]);
  return byInput(logs, rows) as State[];
}

/** Undefined if the session has no row. */
export const isOwnedBy = ([[, , , number, owner]]: State, asker: number) =>
  number === null ? undefined : owner === asker;

/** Covers a session's row. */
export const rowChecksum = (seed: number, end: number, indexed: number) => checksumOf(seed, `${end}\n${indexed}`);

export const bytesOf = (items: readonly Item[]) => items.reduce((sum, item) => sum + item.body.length, 0);

/** What one reader or writer knows of a session. All that it takes from the server is checked. */
export class SessionLog {
  readonly seed: number;
  /** The session's number, once it has been found. */
  number: number | undefined;
  /** The index covers the items up to here, and the tail holds the rest. */
  indexed = 0;
  tail: Item[] = [];

  constructor(
    readonly id: string,
    private readonly index: IndexReader,
  ) {
    this.seed = seedOf(id);
  }

  get end(): number {
    return this.indexed + this.tail.length;
  }

  /** Catches up with the server. False if the session is not there, or has been deleted since it was found. */
  update(state: State): boolean {
    const [[, , catalogued, number, , end, indexed, checksum]] = state;
    if (catalogued !== null && catalogued !== number) throw this.#corrupt("its row and the catalogue disagree");
    if (number === null || number !== (this.number ?? number)) return false;
    if (checksum !== rowChecksum(this.seed, end, indexed)) throw this.#corrupt("its row fails its checksum");
    this.number = number;
    // The answer to a later question came first.
    if (end < this.end) return true;

    const known = Math.max(indexed, this.end);
    const added = state.flatMap((row) => ((row[8] ?? 0) > known ? this.#checked(row.slice(8) as ItemRow) : []));
    const tail = [...this.tail.filter(({ seq }) => seq > indexed), ...added.sort((a, b) => a.seq - b.seq)];
    if (indexed + tail.length !== end || tail.some(({ seq }, at) => seq !== indexed + at + 1)) {
      throw this.#corrupt(`its items do not run from ${indexed + 1} to ${end}`);
    }
    this.indexed = indexed;
    this.tail = tail;
    return true;
  }

  /** The items to index along with this batch, if it makes the tail too long. */
  overflow(items: readonly Item[]): Item[] | undefined {
    const fits = this.tail.length + items.length < TAIL_ITEMS && bytesOf(this.tail) + bytesOf(items) < TAIL_BYTES;
    return fits ? undefined : [...this.tail, ...items];
  }

  /** Notes a batch that has been stored. */
  appended(items: readonly Item[], wasIndexed: boolean): void {
    if (wasIndexed) this.indexed = this.end + items.length;
    this.tail = wasIndexed ? [] : [...this.tail, ...items];
  }

  /** A page comes from the tail or from the index, never from both. */
  async read(range: Range): Promise<Item[]> {
    const { stream, after, limit, reverse } = range;
    const recent = this.tail.filter(
      (item) => item.seq > after && item.seq < range.before && item.stream === (stream ?? item.stream),
    );
    const fromTail = (reverse ? recent.reverse() : recent).slice(0, limit);
    const before = Math.min(range.before, this.indexed + 1);
    if (after + 1 >= before || (reverse && fromTail.length > 0)) return fromTail;
    const older = this.#found(await this.index.read(this.number as number, { ...range, before }));
    return older.length > 0 ? older.sort((a, b) => (reverse ? b.seq - a.seq : a.seq - b.seq)) : fromTail;
  }

  async latest(prefix: string): Promise<Item[]> {
    const { tail } = this;
    const older = this.indexed > 0 ? this.#found(await this.index.latest(this.number as number, prefix)) : [];
    const newest = new Map<string, Item>();
    for (const item of [...older, ...tail]) {
      if (item.key?.startsWith(prefix) && item.seq > (newest.get(item.key)?.seq ?? 0)) newest.set(item.key, item);
    }
    return [...newest.values()];
  }

  #found(hits: Hit[]): Item[] {
    return hits.map(([, agreed, ...row]) => {
      if (agreed) return this.#checked(row);
      throw this.#corrupt(`the two copies of its index disagree on item ${row[0]}`);
    });
  }

  #checked([seq, stream, key, body, checksum]: ItemRow): Item {
    const item = itemOf(seq, stream, key, body);
    if (checksum !== null && checksum === itemChecksum(this.seed, item)) return item;
    throw this.#corrupt(`item ${seq} ${checksum === null ? "is missing" : "fails its checksum"}`);
  }

  #corrupt(problem: string) {
    return refusals.corrupt(this.id, problem);
  }
}
