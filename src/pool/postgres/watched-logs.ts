import { texts } from "../../adapters/storage/postgres/arrays.js";
import { hash, IS_FREE } from "../../adapters/storage/postgres/schema.js";
import type { Server } from "../../adapters/storage/postgres/server.js";

const POLL_MS = 500;

const ENDS = {
  name: "belay_ends",
  text: `SELECT number || ' ' || last_seq, ${IS_FREE} FROM unnest($1::text[]) WITH ORDINALITY AS q (id, at)
    LEFT JOIN belay_sessions ON id_hash = ${hash("q.id")} ORDER BY at`,
};

interface Watched {
  /** Where its log ended when its watchers were last told to read it. */
  end?: string | null;
  /** A worker has published it, and may still hold it. */
  isLive: boolean;
  /** How many notices it has had, which shows whether one came during a look. */
  heard: number;
}

/** A harness outside the pool announces nothing. So one query looks at the logs of all the sessions watched here. */
export class WatchedLogs {
  readonly #watched = new Map<string, Watched>();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly server: Server,
    private readonly onChanged: (session: string) => void,
  ) {}

  get sessions(): string[] {
    return [...this.#watched.keys()];
  }

  add(session: string): void {
    if (!this.#watched.has(session)) this.#watched.set(session, { isLive: false, heard: 0 });
    this.#schedule();
  }

  remove(session: string): boolean {
    return this.#watched.delete(session);
  }

  /** A session's log is left alone until the worker that publishes it has let it go. */
  heardFrom(session: string): void {
    const watched = this.#watched.get(session);
    if (watched) Object.assign(watched, { isLive: true, heard: watched.heard + 1 });
  }

  close(): void {
    this.#watched.clear();
    clearTimeout(this.#timer);
  }

  #schedule(): void {
    if (this.#watched.size > 0) this.#timer ??= setTimeout(() => void this.#look(), POLL_MS).unref();
  }

  async #look(): Promise<void> {
    const all = [...this.#watched];
    const heard = all.map(([, watched]) => watched.heard);
    const ids = texts(all.map(([session]) => JSON.stringify(session)));
    // If the database is down, the next look will tell.
    const ends = await this.server
      .read((connection) => connection.query<[string | null, boolean]>(ENDS, [ids]))
      .catch(() => []);
    for (const [at, [end, isFree]] of ends.entries()) {
      const [session, watched] = all[at] as (typeof all)[number];
      const isNews = !watched.isLive && end !== watched.end;
      if (isFree && watched.heard === heard[at]) watched.isLive = false;
      if (!isNews) continue;
      watched.end = end;
      this.onChanged(session);
    }
    this.#timer = undefined;
    this.#schedule();
  }
}
