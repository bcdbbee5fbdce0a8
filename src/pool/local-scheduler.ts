import { SessionError } from "../core/ports/index.js";
import type { Backend, Scheduler, SessionServer } from "./backend.js";
import { allSessions } from "./catalogue.js";
import { CHANGED } from "./notice.js";
import { Wakeup } from "./wakeup.js";

const POLL_MS = 1000;
/** A poll sets a timer for each session that falls due within this time. */
export const LOOK_AHEAD_MS = 2 * POLL_MS;
/** A store may be this far out about when a session was written. */
const CLOCK_SLACK_MS = 2000;
/** How many due sessions it remembers beyond those that the worker has room for. */
const BACKLOG = 1000;
const LONGEST_RETRY_MS = 60_000;

/** Hands a worker the sessions that are due, which it finds in the store's catalogue. It remembers none that sleep. */
export class LocalScheduler implements Scheduler {
  /** The sessions that wait for room, oldest first. */
  readonly #ready = new Set<string>();
  /** Those that fall due before the next poll, or could not be opened. */
  readonly #timers = new Map<string, ReturnType<typeof setTimeout>>();
  /** The last delay of each that could not be opened. */
  readonly #retryDelays = new Map<string, number>();
  readonly #serving = new Set<Promise<void>>();
  readonly #wakeup = new Wakeup();
  readonly #polling: Promise<void>;
  /** When each recently written session was written, as of the last poll. */
  #recent = new Map<string, number>();
  #polledAt = Date.now();
  #hasBacklog = false;
  #isStopped = false;

  constructor(
    private readonly backend: Backend,
    private readonly server: SessionServer,
    private readonly report: (error: unknown) => void,
  ) {
    this.#polling = Promise.resolve().then(() => this.#poll());
  }

  /** Has a session served as soon as there is room. */
  offer(id: string): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
    if (this.server.holds(id)) this.server.serve(id).catch(() => {});
    else this.#ready.add(id);
    this.#fill();
  }

  lookAgain(): void {
    for (const id of [...this.#timers.keys()]) this.offer(id);
    this.#wakeup.signal();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#wakeup.signal();
    await Promise.all([this.#polling, ...this.#serving]);
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  #fill(): void {
    for (const id of this.#ready) {
      if (this.server.room === 0) return;
      this.#ready.delete(id);
      const serving = this.#serve(id).finally(() => {
        this.#serving.delete(serving);
        this.#fill();
      });
      this.#serving.add(serving);
    }
    if (this.#hasBacklog) this.#wakeup.signal();
  }

  async #serve(id: string): Promise<void> {
    try {
      const dueAt = await this.server.serve(id);
      this.#retryDelays.delete(id);
      if (dueAt !== undefined) this.#offerAt(id, dueAt);
    } catch (error) {
      const isLocked = error instanceof SessionError && error.code === "session_locked";
      const delayMs = isLocked
        ? POLL_MS / 2
        : Math.min(2 * (this.#retryDelays.get(id) ?? POLL_MS / 2), LONGEST_RETRY_MS);
      this.#retryDelays.set(id, delayMs);
      this.#offerAfter(id, delayMs);
    }
  }

  /** A later time is left to a later poll. */
  #offerAt(id: string, dueAt: number): void {
    const ms = dueAt - this.backend.clock.now();
    if (ms <= 0) this.#ready.add(id);
    else if (ms <= LOOK_AHEAD_MS) this.#offerAfter(id, ms);
  }

  #offerAfter(id: string, ms: number): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.set(
      id,
      setTimeout(() => this.offer(id), ms),
    );
  }

  async #poll(): Promise<void> {
    while (!this.#isStopped) {
      await this.#findDue().catch(this.report);
      await this.#findChanged().catch(this.report);
      await this.#wakeup.wait(POLL_MS);
    }
  }

  async #findDue(): Promise<void> {
    this.#hasBacklog = false;
    const { storage, clock } = this.backend;
    for await (const { id, summary } of allSessions(storage, { dueBy: clock.now() + LOOK_AHEAD_MS })) {
      this.#hasBacklog = this.#ready.size >= BACKLOG;
      if (this.#hasBacklog || this.#isStopped) return;
      if (this.server.holds(id) || this.#timers.has(id) || summary.dueAt === undefined) continue;
      this.#offerAt(id, summary.dueAt);
      this.#fill();
    }
  }

  /** Notices what other processes write, for those who wait or watch. */
  async #findChanged(): Promise<void> {
    const { storage, notices } = this.backend;
    const since = this.#polledAt - CLOCK_SLACK_MS;
    const recent = new Map<string, number>();
    this.#polledAt = Date.now();
    if (notices.sessions.length === 0) return;
    for await (const { id, updatedAt } of allSessions(storage, {})) {
      if (updatedAt < since) break;
      recent.set(id, updatedAt);
      if (this.#recent.get(id) !== updatedAt && !this.server.holds(id)) notices.publish(id, CHANGED);
    }
    this.#recent = recent;
  }
}
