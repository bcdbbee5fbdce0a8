import { texts } from "../../adapters/storage/postgres/arrays.js";
import { IS_FREE } from "../../adapters/storage/postgres/schema.js";
import type { Server } from "../../adapters/storage/postgres/server.js";
import type { Scheduler, SessionServer } from "../backend.js";
import type { Clock } from "../clock.js";
import { CHANGED } from "../notice.js";
import { Wakeup } from "../wakeup.js";
import { disconnectFrozen } from "./frozen.js";
import { type Jobs, keyOf } from "./jobs.js";
import { DROP_LIMIT_MS, type Peers, type WorkerCalls } from "./peers.js";
import { Sweep } from "./sweep.js";

/** New jobs are announced. Only those whose time has come are found by looking. */
const POLL_MS = 250;
const MOST_JOBS = 250;
const SWEEP_MS = 1000;
/** A sweep costs more the more sessions are running, so a slow one is followed by a longer rest, up to this. */
const LONGEST_SWEEP_MS = 5000;

const SESSIONS = {
  name: "belay_job_sessions",
  text: `SELECT id, ${IS_FREE} FROM unnest($1::text[]) key JOIN belay_sessions ON id_hash = decode(key, 'hex')`,
};

/** What the loop works with. */
export interface Parts {
  server: Server;
  jobs: Jobs;
  peers: Peers;
  clock: Clock;
  report(problem: unknown, session?: string): void;
}

/** Takes jobs while its worker has room, and has the worker serve their sessions. */
export class JobLoop implements Scheduler, WorkerCalls {
  /** Each spell of serving a session, with all that follows from it. */
  readonly #serving = new Map<Promise<void>, string>();
  /** By session, the end of a deletion that is under way in some process. */
  readonly #deletions = new Map<string, Wakeup>();
  readonly #wakeup = new Wakeup();
  readonly #sweepWakeup = new Wakeup();
  #sweep: Sweep;
  readonly #loops: Promise<unknown>;
  /** The last look took all the jobs that it could, so more may be waiting. */
  #hasBacklog = false;
  #isStopped = false;

  constructor(
    private readonly parts: Parts,
    private readonly worker: SessionServer,
  ) {
    parts.peers.join(this);
    this.#sweep = new Sweep(parts.server, parts.jobs);
    this.#loops = Promise.all([this.#takeJobs(), this.#keepSweeping()]);
  }

  wake(): void {
    this.#wakeup.signal();
  }

  mail(session?: string): void {
    for (const id of session === undefined ? [...this.#serving.values()] : [session]) {
      if (this.worker.holds(id)) this.#serve(id);
    }
  }

  drop(session: string): void {
    if (this.#deletions.has(session)) return;
    const ended = new Wakeup();
    this.#deletions.set(session, ended);
    void this.worker
      .drop(session, async () => this.#isStopped || ended.wait(DROP_LIMIT_MS))
      .finally(() => this.#deletions.get(session) === ended && this.#deletions.delete(session));
  }

  dropped(session: string): void {
    this.#deletions.get(session)?.signal();
    this.#deletions.delete(session);
  }

  lookAgain(): void {
    this.#sweep = new Sweep(this.parts.server, this.parts.jobs);
    this.#sweepWakeup.signal();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#wakeup.signal();
    this.#sweepWakeup.signal();
    for (const ended of this.#deletions.values()) ended.signal();
    await this.#loops;
    while (this.#serving.size > 0) await Promise.all(this.#serving.keys());
    this.parts.peers.worker = undefined;
  }

  async #takeJobs(): Promise<void> {
    while (!this.#isStopped) {
      const most = Math.min(this.worker.room, MOST_JOBS);
      try {
        const keys = most > 0 ? await this.parts.jobs.take(most) : [];
        this.#hasBacklog = keys.length === most;
        if (keys.length > 0) await this.#answer(keys);
        if (most > 0 && this.#hasBacklog) continue;
      } catch (error) {
        this.parts.report(error);
      }
      await this.#wakeup.wait(POLL_MS);
    }
  }

  /** The job of a session that has been deleted finds nothing. */
  async #answer(keys: string[]): Promise<void> {
    const { server, peers } = this.parts;
    const values = [texts([...new Set(keys)])];
    for (const [json, isFree] of await server.read((connection) =>
      connection.query<[string, boolean]>(SESSIONS, values),
    )) {
      const id: string = JSON.parse(json);
      if (this.worker.holds(id) || (isFree && this.worker.room > 0)) this.#serve(id);
      else if (isFree) await this.#callAgain(id, 0);
      // Its sender may have died before it could say so.
      else peers.tellAll({ kind: "mail", session: id });
    }
  }

  #serve(id: string): void {
    if (this.worker.holds(id)) return void this.worker.serve(id).catch(() => {});
    const done = this.#serveToEnd(id)
      .catch((error) => this.parts.report(error, id))
      .finally(() => this.#serving.delete(done));
    this.#serving.set(done, id);
  }

  async #serveToEnd(id: string): Promise<void> {
    const { peers } = this.parts;
    let hasTold = false;
    const stopListening = peers.listen(id, () => (hasTold = true));
    // The worker reports a failure, and the sweep offers the session again.
    const dueAt = await this.worker.serve(id).catch(() => undefined);
    if (this.#hasBacklog) this.wake();
    stopListening();
    // There was nothing left to do, perhaps because the last holder died before it could announce an outcome.
    if (!hasTold) peers.publish(id, CHANGED);
    if (dueAt !== undefined) await this.#callAgain(id, dueAt);
  }

  async #callAgain(id: string, at: number): Promise<void> {
    const afterMs = at - this.parts.clock.now();
    await this.parts.jobs.send({ key: keyOf(id), name: `${at}`, afterMs });
    if (afterMs <= 0) this.parts.peers.tellAll({ kind: "jobs" });
  }

  async #keepSweeping(): Promise<void> {
    const { server, peers, clock, report } = this.parts;
    while (!this.#isStopped) {
      const began = performance.now();
      try {
        for (const name of await disconnectFrozen(server)) report(`${name} has frozen, and was disconnected.`);
        if (await this.#sweep.run(clock.now(), this.#hasBacklog)) peers.tellAll({ kind: "jobs" });
      } catch (error) {
        report(error);
      }
      await this.#sweepWakeup.wait(Math.min(SWEEP_MS + 20 * (performance.now() - began), LONGEST_SWEEP_MS));
    }
  }
}
