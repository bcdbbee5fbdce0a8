import { randomInt } from "node:crypto";
import { messageOf, type SessionError } from "../../../core/ports/index.js";
import { batched } from "../batched.js";
import type { Log } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { type Append, appendAll } from "./append.js";
import { scalars, sessionIds } from "./arrays.js";
import { Connection, isRefusalOfRow } from "./connection.js";
import { type Deletion, deleteAll } from "./delete.js";
import { prepareStore } from "./migrate.js";
import { creating, FORMAT, hash, IS_FREE, isOtherFormat, NO_SYNC } from "./schema.js";
import { bytesOf, isOwnedBy, readStates, rowChecksum, type SessionLog, type State } from "./session-log.js";

/** How stale the catalogue's time of a session may be while it is written. */
const TOUCH_MS = 1000;
const RELEASE_AGAIN_MS = 1000;

// Taking and releasing a session need no sync: if the server crashes, every lock is gone anyway. Ids come sorted, so
// that two owners that ask for the same sessions do not deadlock.
const CLAIM = {
  name: "belay_claim",
  text: `WITH wanted AS (
    SELECT *, ${hash("id")} AS id_hash FROM unnest($2::text[], $3::integer[]) AS q (id, checksum)
    WHERE (SELECT version FROM belay_format) = ${FORMAT}
  ), taken AS (
    UPDATE belay_sessions s SET owner = $1 FROM wanted
    WHERE s.id_hash = wanted.id_hash AND ${IS_FREE}
  ), ${creating("wanted", "$1")} ${NO_SYNC}`,
};

const RELEASE = {
  name: "belay_release",
  text: `WITH released AS (
    UPDATE belay_sessions SET owner = NULL FROM unnest($2::text[]) AS q (id) WHERE id_hash = ${hash("q.id")} AND owner = $1
  ) ${NO_SYNC}`,
};

/** Ends the server process that holds an owner's lock. */
const END_HOLDER = `SELECT pg_terminate_backend(pid, 5000) FROM (
  SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND mode = 'ExclusiveLock'
    AND (classid::bigint << 32 | objid::bigint) = $1
) holder`;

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
  /** The sessions whose release is to be tried again. */
  readonly #unreleased = new Set<string>();

  /** `previous` is the owner that this process was until it lost its connection. */
  static async connect(url: string, previous: Owner | undefined): Promise<Owner> {
    const connection = await Connection.open(url);
    const number = randomInt(2 ** 32, 2 ** 48);
    try {
      // The server may not have noticed the loss.
      if (previous) await connection.query(END_HOLDER, [previous.number]);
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

  /** Takes a session. One that does not exist is created if `create` says so. */
  async open(log: SessionLog, create: boolean): Promise<Log> {
    const { id } = log;
    const state = await this.#take({ log, create });
    try {
      // With `create`, it is missing only if another process deleted it at this very moment.
      if (!log.update(state)) throw create ? refusals.locked(id) : refusals.notFound(id, this.connection.place);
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

  async delete(log: SessionLog, idleSince?: number): Promise<boolean> {
    await this.#take({ log, create: false });
    try {
      return await this.#delete({ id: log.id, idleSince });
    } finally {
      await this.#letGo(log.id);
    }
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
    if (isOwnedBy(state, this.number) !== false) return state;
    this.#sessions.delete(id);
    throw refusals.locked(id);
  }

  async #letGo(id: string): Promise<void> {
    this.#sessions.set(id, []);
    try {
      await this.#release(id);
    } catch (thrown) {
      if (this.connection.lost) return;
      this.#letGoLater(id);
      throw thrown;
    } finally {
      this.#sessions.delete(id);
    }
  }

  /** After a refused release, as on a full disk, the row still names this owner, so no other process can take it. */
  #letGoLater(id: string): void {
    if (this.#unreleased.has(id)) return;
    this.#unreleased.add(id);
    setTimeout(() => {
      this.#unreleased.delete(id);
      if (!this.#sessions.has(id)) this.#letGo(id).catch(() => {});
    }, RELEASE_AGAIN_MS).unref();
  }

  #lost(id: string): SessionError {
    return refusals.fenced(id, `the connection that held its lock was lost (${messageOf(this.connection.lost)})`);
  }

  /** Two statements in one round trip, since only the second can see all that the last owner wrote. */
  async #claimAll(claims: Claim[]): Promise<State[]> {
    const sorted = claims.toSorted((a, b) => (a.log.id < b.log.id ? -1 : 1));
    const ids = sessionIds(sorted.map(({ log }) => log.id));
    const checksums = scalars(sorted.map(({ log, create }) => (create ? rowChecksum(log.seed, 0, 0) : null)));
    const logs = claims.map(({ log }) => log);
    const claimed = this.connection.query(CLAIM, [this.number, ids, checksums]);
    return (await Promise.all([claimed, readStates(this.connection, logs)]))[1];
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
    async (ids) => void (await this.connection.query(RELEASE, [this.number, sessionIds(ids)])),
    { divisible: isRefusalOfRow },
  );

  readonly #delete = batched<Deletion, boolean>((deletions) => deleteAll(this.connection, deletions), {
    divisible: isRefusalOfRow,
  });
}
