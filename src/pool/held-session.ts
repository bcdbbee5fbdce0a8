import { bareHarness } from "../agent/bare-harness.js";
import { laneOf } from "../agent/lanes.js";
import { acknowledge } from "../core/effects/sync.js";
import { AgentHarness } from "../core/harness.js";
import type { Lane } from "../core/lane/lane.js";
import { check } from "../core/ports/check.js";
import { SessionError } from "../core/ports/index.js";
import type { EventBus } from "../core/session/events.js";
import type { Log } from "../core/session/log.js";
import { errorInfo, type Outcome } from "../core/session/records.js";
import { internalsOf, type Session } from "../core/session.js";
import type { MailboxRow } from "./backend.js";
import { type CrashIsolation, MAX_TRIES } from "./crash-isolation.js";
import { Feed } from "./feed.js";
import type { Hold } from "./hold.js";
import { LaneDispatcher } from "./lane-dispatcher.js";
import type { Equipped, OpenSession } from "./leases.js";
import type { Notice } from "./notice.js";
import { describeError } from "./problems.js";
import type { Request } from "./request.js";
import type { RequestQueue } from "./request-queue.js";
import { startsAt, type Waiting } from "./schedule.js";
import { Wakeup } from "./wakeup.js";
import type { WorkerContext } from "./worker-context.js";

/** The wall clock may be set, so no wait for a time is longer than this. */
const LONGEST_WAIT_MS = 10_000;
const BUILD_LIMIT_MS = 120_000;

/** One worker's hold on a session, from taking its lock until no lane can be moved any further. */
export class HeldSession implements Hold {
  readonly isolation: CrashIsolation;
  readonly deferredPollMs: number;
  readonly events: EventBus;
  readonly feed: Feed;
  /** The rows that have been taken in, and are neither removed nor marked as seen. */
  readonly takenRows = new Set<string>();
  /** Those of them that are prompts for later. */
  readonly #scheduledRows: string[] = [];
  /** What to publish as soon as the session is let go, or stays. So a waiter finds a session that is done unlocked. */
  readonly notices: Notice[] = [];
  /** What a later holder must be told, if the lock was lost. */
  readonly lostLockNotes: Request[] = [];
  buildFailure: unknown;
  readonly #log: Log;
  readonly #dispatchers = new Map<string, LaneDispatcher>();
  readonly #wakeup = new Wakeup();
  /** A request has come that has yet to be looked at. */
  hasMail = false;
  #failure: unknown;
  /** Whether this hold is for giving up on lanes, with the application's code kept away from the session. */
  #isGivingUp = false;
  /** Answers whose rival is being tried. If that try comes to nothing, a denial takes the rival's place. */
  readonly #postponed: MailboxRow[] = [];
  #harness: Promise<AgentHarness> | undefined;
  #buildTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly worker: WorkerContext,
    private readonly open: OpenSession,
    readonly queue: RequestQueue,
  ) {
    ({ log: this.#log, events: this.events } = internalsOf(open.session));
    ({ isolation: this.isolation, deferredPollMs: this.deferredPollMs } = worker);
    this.feed = new Feed(open.session, (notice) => worker.backend.publish(this.#id, notice));
  }

  get #id(): string {
    return this.open.session.id;
  }

  get isLeaving(): boolean {
    return this.worker.graceMs !== undefined || this.open.closed !== undefined || this.#failure !== undefined;
  }

  get isStoringAnswers(): boolean {
    return [...this.#dispatchers.values()].some((dispatcher) => dispatcher.isStoringAnswers);
  }

  /** When the session next needs a worker. */
  get dueAt(): number {
    return Math.min(...this.#lanes().map((lane) => this.queue.dueAtOf(lane)));
  }

  wake(): void {
    this.#wakeup.signal();
  }

  /** A request has come. */
  notify(): void {
    this.hasMail = true;
    this.wake();
  }

  /** Takes these rows in, and moves the lanes on until none can go further. The caller then closes the session. */
  async serve(rows: MailboxRow[]): Promise<void> {
    const { queue, worker } = this;
    queue.summary.onLane = (lane, brief) => {
      this.#dispatchers.get(lane)?.onCheckpoint(brief);
      if (!this.#dispatchers.get(lane)?.isBusy || brief?.signalledCalls.length) this.wake();
    };
    try {
      await this.#takeIn(rows);
      queue.adopt();
      if (worker.backend.isWatched(this.#id)) await this.feed.show();
      this.#isGivingUp = this.#lanes().some((lane) => this.#hasSpentTries(lane) && queue.dueAtOf(lane) <= queue.now);
      while (!this.isLeaving) {
        if (this.hasMail) await this.#readMail();
        const nextAt = this.#step();
        if (this.#postponed.length > 0) {
          await this.#takeIn(this.#postponed.splice(0));
          if (this.#postponed.length === 0) continue;
        }
        if (this.#dispatchers.size === 0 && !this.hasMail) break;
        await this.#publishNotices();
        await this.#wakeup.wait(nextAt === Infinity ? nextAt : Math.min(nextAt - queue.now, LONGEST_WAIT_MS));
      }
      if (this.#failure) throw this.#failure;
      if (this.feed.isOn && !this.isLeaving) await this.feed.show();
    } finally {
      await this.#leave();
    }
  }

  mayTry(lane: string): boolean {
    return !this.isLeaving && (!this.#isGivingUp || this.#hasSpentTries(lane));
  }

  async lane(name: string): Promise<Lane> {
    await this.#log.writer.commit();
    this.#harness ??= this.#equip();
    return laneOf(await this.#harness, name);
  }

  track(work: Promise<void>): void {
    work.then(
      () => this.wake(),
      (error) => {
        if (!this.isLeaving) this.#failure = error;
        this.wake();
      },
    );
  }

  hasFailedWith(error: unknown): boolean {
    return Boolean(this.#log.writer.failure) || (error instanceof SessionError && error.code === "storage_failed");
  }

  endUnstarted(waiting: Waiting, outcome: Outcome): void {
    const { lane } = waiting.request;
    this.queue.finish(waiting, { outcome });
    this.events.emit(lane, { type: "run_end", outcome }, outcome.runId);
    this.announce(lane, outcome, waiting.digest);
  }

  announce(lane: string, outcome: Outcome, digest?: string): void {
    // Nobody may be waiting, as for a prompt on a schedule or the answer to a background result.
    const { status, runId, error } = outcome;
    if (status === "failed")
      this.report(`Run ${JSON.stringify(runId)} failed with ${error?.code}. ${this.describe(error?.message)}`);
    this.notices.push({ type: "outcome", lane, outcome, digest });
  }

  announceChange(): void {
    this.notices.push({ type: "changed" });
  }

  newId(): string {
    return this.#log.newId();
  }

  describe(thrown: unknown): string {
    return describeError(thrown, this.worker.backend.storage);
  }

  report(message: string): void {
    this.worker.report(message, this.#id);
  }

  #hasSpentTries(lane: string): boolean {
    return (this.queue.lanes.get(lane)?.tries?.count ?? 0) >= MAX_TRIES;
  }

  #lanes(): string[] {
    const { summary, lanes } = this.queue;
    return [...new Set([...summary.lanes.keys(), ...lanes.keys(), ...this.#dispatchers.keys()])];
  }

  /** Steps every lane, and keeps the dispatchers of those at work. Gives when the first of the others falls due. */
  #step(): number {
    let nextAt = Infinity;
    for (const lane of this.#lanes()) {
      const dispatcher = this.#dispatchers.get(lane) ?? new LaneDispatcher(this, lane);
      this.#dispatchers.set(lane, dispatcher);
      dispatcher.step();
      if (dispatcher.isBusy) continue;
      this.#dispatchers.delete(lane);
      if (this.mayTry(lane)) nextAt = Math.min(nextAt, this.queue.dueAtOf(lane));
    }
    return nextAt;
  }

  async #readMail(): Promise<void> {
    this.hasMail = false;
    await this.#takeIn((await this.worker.backend.mailbox?.read(this.#id, [...this.takenRows])) ?? []);
  }

  async #takeIn(rows: MailboxRow[]): Promise<void> {
    for (const { id, request } of rows) {
      this.takenRows.add(id);
      await this.queue.add(request, id).catch((error) => {
        if (error?.code !== "id_conflict") throw error;
        if (this.queue.isBeingTried(request)) return void this.#postponed.push({ id, request });
        this.report(`A request was dropped. ${error.message}`);
        this.queue.refuse(request, id, errorInfo(error));
        this.announceChange();
      });
      const waiting = this.queue.find(request);
      if (!waiting) this.announceChange();
      else if (waiting.mailboxId === id && startsAt(waiting) > 0) this.#scheduledRows.push(id);
    }
  }

  /** While the session stays held: removes the rows that are done with, and publishes what has happened. */
  async #publishNotices(): Promise<void> {
    const { backend } = this.worker;
    const notices = this.notices.splice(0);
    const spent = this.queue.rowsToRemove.splice(0);
    const seen = this.#scheduledRows.splice(0);
    if (notices.length + spent.length + seen.length > 0) await acknowledge(this.#log.writer);
    await Promise.all([backend.mailbox?.remove(spent), backend.mailbox?.markSeen(seen)]);
    for (const id of [...spent, ...seen]) this.takenRows.delete(id);
    for (const notice of notices) backend.publish(this.#id, notice);
  }

  /** Takes back the tries that the end of the hold cuts short, unless the fault may be theirs. */
  async #leave(): Promise<void> {
    clearTimeout(this.#buildTimer);
    const { writer } = this.#log;
    const failure = writer.failure ?? (this.open.closed && { code: "session_closed" });
    const isBlameless = failure
      ? failure.code !== "session_closed"
      : !this.#failure || this.hasFailedWith(this.#failure);
    for (const [lane, dispatcher] of this.#dispatchers) {
      const id = dispatcher.stop();
      const { tries } = this.queue.lanes.get(lane) ?? {};
      if (id === undefined || !tries) continue;
      if (isBlameless && failure) this.lostLockNotes.push({ kind: "lockLost", lane, id });
      else if (isBlameless) this.queue.takeBack(lane, id);
      else if (!failure) this.queue.setTries(lane, { count: tries.count, problem: this.describe(this.#failure) });
    }
    if (this.#dispatchers.size > 0) this.announceChange();
    if (failure) this.queue.rowsToRemove.length = 0;
    else if (this.queue.hasNewOutcome || this.queue.rowsToRemove.length > 0) await acknowledge(writer);
  }

  async #equip(): Promise<AgentHarness> {
    const stopped = "The workers have given up on this session's run.";
    if (this.#isGivingUp) return (await this.open.equip((session) => bareHarness(session, stopped))).harness;
    const tooSlow = new Promise<never>((_, reject) => {
      this.#buildTimer = setTimeout(
        () => reject(new Error("The harness function took over two minutes.")),
        BUILD_LIMIT_MS,
      );
    });
    const agent = this.open.equip((session) =>
      this.#build(session).catch((error) => {
        this.buildFailure = error ?? new Error("The harness function failed.");
        // The function may have made a harness before it threw, or closed the session.
        internalsOf(session).attached = false;
        return bareHarness(session, this.describe(error)).catch(() => Promise.reject(error));
      }),
    );
    return (await Promise.race([agent, tooSlow]).finally(() => clearTimeout(this.#buildTimer))).harness;
  }

  async #build(session: Session): Promise<Equipped> {
    const made = await this.worker.build(session, { secrets: this.worker.backend.storage.secrets ?? [] });
    const agent = made instanceof AgentHarness ? { harness: made } : made;
    const advice = "Return AgentHarness.create({ session, … }).";
    check(agent?.harness?.session === session, `The harness function gave no harness for its session. ${advice}`);
    return agent;
  }
}
