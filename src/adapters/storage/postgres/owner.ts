import { randomInt } from "node:crypto";
import { messageOf, type SessionError } from "../../../core/ports/index.js";
import { batched } from "../batched.js";
import type { Log } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { type Append, appendAll } from "./append.js";
import { scalars, texts } from "./arrays.js";
import { Connection, isRefusalOfRow } from "./connection.js";
import { prepareStore } from "./migrate.js";
import { FORMAT, hash, INDEXES, isOtherFormat } from "./schema.js";
import { bytesOf, readStates, rowChecksum, type SessionLog, type State, standingOf } from "./session-log.js";

/** How stale the catalogue's time of a session may be while it is written. */
const TOUCH_MS = 1000;

// Taking and releasing a session need no sync: if the server crashes, every lock is gone anyway.
const NO_SYNC = "SELECT set_config('synchronous_commit', 'off', true)";

// An owner's lock can be shared only if it has died, or is the one that asks. Ids come sorted, so that two owners that
// ask for the same sessions do not deadlock.
const CLAIM = {
  name: "belay_claim",
  text: `WITH wanted AS (
    SELECT *, ${hash("id")} AS id_hash FROM unnest($2::text[], $3::integer[]) AS q (id, checksum)
    WHERE (SELECT version FROM belay_format) = ${FORMAT}
  ), taken AS (
    UPDATE belay_sessions s SET owner = $1 FROM wanted
    WHERE s.id_hash = wanted.id_hash AND (owner IS NULL OR pg_try_advisory_xact_lock_shared(owner))
  ), created AS (
    INSERT INTO belay_sessions (id_hash, id, owner, checksum) SELECT id_hash, id, $1, checksum FROM wanted
    WHERE checksum IS NOT NULL AND NOT EXISTS (SELECT FROM belay_catalogue WHERE id_hash = wanted.id_hash OFFSET 0)
    ON CONFLICT (id_hash) DO NOTHING RETURNING id_hash, id, number
  ), catalogued AS (
    INSERT INTO belay_catalogue (id_hash, id, session) SELECT * FROM created
  ) ${NO_SYNC}`,
};

const RELEASE = {
  name: "belay_release",
  text: `WITH released AS (
    UPDATE belay_sessions SET owner = NULL FROM unnest($2::text[]) AS q (id) WHERE id_hash = ${hash("q.id")} AND owner = $1
  ) ${NO_SYNC}`,
};

// A damaged session may have lost its row, or have a wrong number in it. Its items go too, but never another's.
const DELETE = {
  name: "belay_delete",
  text: `WITH doomed AS (SELECT ${hash("id")} AS id_hash FROM unnest($1::text[]) AS q (id)),
  sessions AS (DELETE FROM belay_sessions s USING doomed WHERE s.id_hash = doomed.id_hash RETURNING s.id_hash, number),
  entries AS (DELETE FROM belay_catalogue c USING doomed WHERE c.id_hash = doomed.id_hash RETURNING c.id_hash, session),
  gone AS (
    SELECT number FROM (TABLE sessions UNION TABLE entries) named
    WHERE NOT EXISTS (SELECT FROM belay_sessions WHERE number = named.number AND id_hash <> named.id_hash OFFSET 0)
  ), ${["belay_items", ...INDEXES].map((table) => `from_${table} AS (DELETE FROM ${table} USING gone WHERE session = number)`)}
  SELECT`,
};

/** SQL for the server process that holds an owner's lock. */
const holderOf = (owner: string) =>
  `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ExclusiveLock'
     AND (classid::bigint << 32 | objid::bigint) = ${owner}`;

interface Claim {
  log: SessionLog;
  create: boolean;
}

/**
 * This process as the writer of any number of sessions. It is one connection, which holds one advisory lock and carries
 * every write. A session's row names its owner by that lock's number, and the session is free once the lock is.
 */
export class Owner {
  /** By id, the sessions that it has or is taking, each with whoever wants to hear of its loss. */
  readonly #sessions = new Map<string, ((error: SessionError) => void)[]>();

  /** `previous` is the owner that this process was until it lost its connection. */
  static async connect(url: string, previous: Owner | undefined): Promise<Owner> {
    const connection = await Connection.open(url);
    const number = randomInt(2 ** 32, 2 ** 48);
    try {
      // The server may not have noticed the loss.
      if (previous)
        await connection.query(`SELECT pg_terminate_backend(pid, 5000) FROM (${holderOf("$1")}) holder`, [
          previous.number,
        ]);
      await connection.query("SELECT pg_advisory_lock($1)", [number]);
      return new Owner(url, connection, number);
    } catch (thrown) {
      await connection.close();
      throw thrown;
    }
  }

  private constructor(
    private readonly url: string,
    readonly connection: Connection,
    readonly number: number,
  ) {
    connection.onLost = () => {
      for (const [id, listeners] of this.#sessions) for (const listener of listeners) listener(this.#lost(id));
    };
  }

  /** Takes a session, and creates it if it is new. */
  async open(log: SessionLog): Promise<Log> {
    const { id } = log;
    const state = await this.#take({ log, create: true });
    try {
      // Not found only if another process deleted it at this very moment.
      if (!log.update(state)) throw refusals.locked(id);
    } catch (thrown) {
      await this.#letGo(id);
      throw thrown;
    }
    let touchedAt = Number.NEGATIVE_INFINITY;
    return {
      end: log.end,
      // Every commit is synced. One that was not could be lost when the server restarts, with no power loss at all.
      append: async (items, _sync, summary) => {
        const now = performance.now();
        const touch = items.length > 0 && now - touchedAt > TOUCH_MS;
        const overflow = log.overflow(items);
        const stored = await this.#append({ log, items, overflow, summary, touch }).catch((thrown) => {
          throw this.connection.lost ? this.#lost(id) : thrown;
        });
        if (!stored) throw refusals.fenced(id, "another writer has taken it over");
        log.appended(items, overflow !== undefined);
        if (touch || summary) touchedAt = now;
      },
      onLost: (listener) => (this.connection.lost ? listener(this.#lost(id)) : this.#sessions.get(id)?.push(listener)),
      read: (range) => log.read(range),
      latest: (keyPrefix) => log.latest(keyPrefix),
      close: () => this.#letGo(id),
    };
  }

  /** Removes a session. False if there was none. */
  async delete(log: SessionLog): Promise<boolean> {
    const { exists } = standingOf(await this.#take({ log, create: false }));
    try {
      if (exists) await this.#delete(log.id);
    } catch (thrown) {
      await this.#letGo(log.id);
      throw thrown;
    }
    this.#sessions.delete(log.id);
    return exists;
  }

  async #take(claim: Claim): Promise<State> {
    const { id } = claim.log;
    if (this.#sessions.has(id)) throw refusals.locked(id);
    this.#sessions.set(id, []);
    const state = await this.#claim(claim).catch(async (thrown) => {
      // It may have been taken, though it could not be read.
      await this.#letGo(id).catch(() => {});
      throw thrown;
    });
    const { hasRow, owner } = standingOf(state);
    if (!hasRow || owner === this.number) return state;
    this.#sessions.delete(id);
    throw refusals.locked(id);
  }

  async #letGo(id: string): Promise<void> {
    this.#sessions.set(id, []);
    try {
      await this.#release(id);
    } catch (thrown) {
      if (!this.connection.lost) throw thrown;
    } finally {
      this.#sessions.delete(id);
    }
  }

  #lost(id: string): SessionError {
    return refusals.fenced(id, `the connection that held its lock was lost (${messageOf(this.connection.lost)})`);
  }

  /** Two statements in one round trip, since only the second can see all that the last owner wrote. */
  async #claimAll(claims: Claim[]): Promise<State[]> {
    const sorted = claims.toSorted((a, b) => (a.log.id < b.log.id ? -1 : 1));
    const ids = texts(sorted.map(({ log }) => JSON.stringify(log.id)));
    const checksums = scalars(sorted.map(({ log, create }) => (create ? rowChecksum(log.seed, 0, 0) : null)));
    const logs = claims.map(({ log }) => log);
    const { connection } = this;
    return (
      await Promise.all([connection.query(CLAIM, [this.number, ids, checksums]), readStates(connection, logs)])
    )[1];
  }

  readonly #claim = batched<Claim, State>(
    (claims) =>
      this.#claimAll(claims).catch(async (thrown) => {
        if (!isOtherFormat(thrown)) throw thrown;
        await prepareStore(this.url);
        return this.#claimAll(claims);
      }),
    { divisible: isRefusalOfRow },
  );

  readonly #append = batched<Append, boolean>((appends) => appendAll(this.connection, this.number, appends), {
    bytes: ({ items }) => bytesOf(items),
    divisible: isRefusalOfRow,
  });

  readonly #release = batched<string>(
    async (ids) => void (await this.connection.query(RELEASE, [this.number, idsOf(ids)])),
    { divisible: isRefusalOfRow },
  );

  readonly #delete = batched<string>(async (ids) => void (await this.connection.query(DELETE, [idsOf(ids)])), {
    divisible: isRefusalOfRow,
  });
}

const idsOf = (ids: string[]) => texts(ids.map((id) => JSON.stringify(id)));
