import { acknowledge } from "../core/effects/sync.js";
import { SessionError, type Storage, unwrap } from "../core/ports/index.js";
import { internalsOf, openSession, type Session } from "../core/session.js";
import type { Backend, Scheduler, SessionServer } from "./backend.js";
import { findSessions } from "./catalogue.js";
import { type Clock, withClock } from "./clock.js";
import type { Leases } from "./leases.js";
import { LOOK_AHEAD_MS, LocalScheduler } from "./local-scheduler.js";
import { CHANGED, Notices } from "./notice.js";
import { readSession } from "./reading.js";
import type { Request } from "./request.js";
import { RequestQueue } from "./request-queue.js";
import { startsAt } from "./schedule.js";

/** How long a request waits for another process to let its session go. */
const LOCK_WAIT_MS = 5000;
const LOCK_POLL_MS = 50;
/** A session with a long schedule stays open this long for the next prompt, since to open it a store may read it whole. */
const KEPT_OPEN_MS = 250;

/** The backend of a pool that is all in one process. A request goes straight into the session's log. */
export class LocalBackend implements Backend {
  readonly notices = new Notices();
  readonly #release: (() => Promise<void>) | undefined;
  #scheduler: LocalScheduler | undefined;
  #server: SessionServer | undefined;

  private constructor(
    readonly storage: Storage,
    readonly clock: Clock,
    private readonly leases: Leases,
    private readonly report: (error: unknown) => void,
  ) {
    this.#release = storage.hold?.();
  }

  /** Fails if the store cannot be read, so that a pool does not start on the wrong file. */
  static async start(
    storage: Storage,
    clock: Clock,
    leases: Leases,
    report: (error: unknown) => void,
  ): Promise<LocalBackend> {
    const backend = new LocalBackend(storage, clock, leases, report);
    await findSessions(storage, { dueBy: 0, limit: 1 }).catch((error) =>
      backend.close().then(() => Promise.reject(error)),
    );
    return backend;
  }

  async open(id: string, create = false): Promise<Session> {
    const session = await openSession(this.storage, id, { create });
    if (create || !session.isNew) return withClock(session, this.clock);
    // An adapter may ignore `create`, so a session that turns out to be empty is removed again.
    await session.close();
    await this.storage.delete(id);
    throw new SessionError("session_not_found", `There is no session ${JSON.stringify(id)}. A prompt creates it.`);
  }

  async send(id: string, request: Request): Promise<void> {
    await this.#whenUnlocked(async () => {
      const lease = await this.leases.acquire(id, () => this.open(id, request.kind === "prompt"));
      const { session } = lease.open;
      const { writer } = internalsOf(session).log;
      const release = () => lease.release().catch(this.report);
      let isKept = false;
      try {
        if (await RequestQueue.schedule(session, request)) {
          await acknowledge(writer);
          // A later time is left to the scheduler's poll.
          if (startsAt({ request }) <= this.clock.now() + LOOK_AHEAD_MS) this.#scheduler?.offer(id);
          isKept = true;
          return;
        }
        await (await RequestQueue.of(session)).add(request);
        // The worker shares the open session, and its first write shares this commit.
        const stored = acknowledge(writer);
        this.#scheduler?.offer(id);
        await stored;
      } finally {
        if (isKept) setTimeout(release, KEPT_OPEN_MS).unref();
        else release();
      }
    });
  }

  work(server: SessionServer): Scheduler {
    this.#server = server;
    this.#scheduler = new LocalScheduler(this, server, this.report);
    return this.#scheduler;
  }

  async delete(id: string, { idleSince }: { idleSince?: number } = {}): Promise<boolean> {
    const remove = async () => {
      if (idleSince !== undefined && (this.leases.find(id) || !(await this.#isIdleSince(id, idleSince)))) return false;
      unwrap(await this.storage.delete(id));
      this.notices.publish(id, CHANGED);
      return true;
    };
    const inTurn = () => this.leases.inTurn(id, remove);
    const byForce = () => this.#server?.drop(id, remove) ?? inTurn();
    return (idleSince === undefined ? this.#whenUnlocked(byForce) : inTurn()).catch((error) => {
      if (error.code === "session_not_found" || (error.code === "session_locked" && idleSince !== undefined))
        return false;
      throw error;
    });
  }

  async close(): Promise<void> {
    await this.leases.closeAll(0);
    await this.#release?.();
  }

  async #isIdleSince(id: string, time: number): Promise<boolean> {
    const { header } = (await readSession(this.storage, id, async (session) => internalsOf(session).log)) ?? {};
    return (header?.timestamp ?? 0) <= time && (header?.summary?.state ?? "idle") === "idle";
  }

  /** Also tries again if the session was closed under the call, since each of these is safe to repeat. */
  async #whenUnlocked<T>(call: () => Promise<T>): Promise<T> {
    const deadline = performance.now() + LOCK_WAIT_MS;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        const code = error instanceof SessionError && error.code;
        if ((code !== "session_locked" && code !== "session_closed") || performance.now() > deadline) throw error;
        if (code === "session_locked") await new Promise((resolve) => setTimeout(resolve, LOCK_POLL_MS));
      }
    }
  }
}
