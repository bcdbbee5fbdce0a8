import { bareHarness } from "../agent/bare-harness.js";
import { laneOf } from "../agent/lanes.js";
import { AgentHarness } from "../core/harness.js";
import type { Lane } from "../core/lane/lane.js";
import { check } from "../core/ports/check.js";
import { SessionError } from "../core/ports/index.js";
import type { EventBus } from "../core/session/events.js";
import type { Log } from "../core/session/log.js";
import type { Outcome } from "../core/session/records.js";
import { internalsOf, type Session } from "../core/session.js";
import type { Backend } from "./backend.js";
import { type CrashIsolation, MAX_TRIES } from "./crash-isolation.js";
import type { Equipped, OpenSession } from "./leases.js";
import type { Notice } from "./notice.js";
import { describeError } from "./problems.js";
import type { RequestQueue } from "./request-queue.js";
import type { Waiting } from "./schedule.js";
import { Wakeup } from "./wakeup.js";

const BUILD_LIMIT_MS = 120_000;

/**
 * Makes the harness of a session that a pool has opened. What `AgentHarness.create` returns will do. `secrets` holds
 * the store's password: give it to `nodeEnv` or `createAgentSession`, and no variable that contains it reaches a shell.
 */
export type HarnessFactory = (
  session: Session,
  worker: { secrets: readonly string[] },
) => Equipped | AgentHarness | Promise<Equipped | AgentHarness>;

/** What a worker gives the sessions that it holds. */
export interface WorkerContext {
  backend: Backend;
  build: HarnessFactory;
  deferredPollMs: number;
  isolation: CrashIsolation;
  /** Set once the worker drains: how long running tools get. */
  graceMs?: number;
  report(message: string, session?: string): void;
}

/** One worker's hold on a session: what the dispatchers of its lanes share, the harness above all. */
export class Hold {
  readonly id: string;
  readonly log: Log;
  readonly events: EventBus;
  /** What to publish as soon as the session is let go, or stays. So a waiter finds a session that is done unlocked. */
  readonly notices: Notice[] = [];
  /** Why the application's function gave no harness. A bare one then does what needs none of its code. */
  buildFailure: unknown;
  protected readonly wakeup = new Wakeup();
  protected failure: unknown;
  /** Whether this hold is for giving up on lanes, with the application's code kept away from the session. */
  protected isGivingUp = false;
  protected buildTimer: ReturnType<typeof setTimeout> | undefined;
  #harness: Promise<AgentHarness> | undefined;

  constructor(
    readonly worker: WorkerContext,
    protected readonly open: OpenSession,
    readonly queue: RequestQueue,
  ) {
    this.id = open.session.id;
    ({ log: this.log, events: this.events } = internalsOf(open.session));
  }

  /** Whether the session is about to be let go, whatever its lanes are doing. */
  get isLeaving(): boolean {
    return this.worker.graceMs !== undefined || this.open.closed !== undefined || this.failure !== undefined;
  }

  /** Has every lane stepped again. */
  wake(): void {
    this.wakeup.signal();
  }

  mayTry(lane: string): boolean {
    return !this.isLeaving && (!this.isGivingUp || this.hasSpentTries(lane));
  }

  /** A lane of the session's harness, once all that was written so far is stored. */
  async lane(name: string): Promise<Lane> {
    await this.log.writer.commit();
    this.#harness ??= this.#equip();
    return laneOf(await this.#harness, name);
  }

  /** Wakes when some work ends, and ends the hold if it fails. */
  track(work: Promise<void>): void {
    work.then(
      () => this.wake(),
      (error) => {
        if (!this.isLeaving) this.failure = error;
        this.wake();
      },
    );
  }

  /** Whether an error is the store's, so that the session must be opened again. */
  hasFailedWith(error: unknown): boolean {
    return Boolean(this.log.writer.failure) || (error instanceof SessionError && error.code === "storage_failed");
  }

  /** Ends a request for an operation that never began. */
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

  describe(thrown: unknown): string {
    return describeError(thrown, this.worker.backend.storage);
  }

  report(message: string): void {
    this.worker.report(message, this.id);
  }

  protected hasSpentTries(lane: string): boolean {
    return (this.queue.lanes.get(lane)?.tries?.count ?? 0) >= MAX_TRIES;
  }

  async #equip(): Promise<AgentHarness> {
    const stopped = "The workers have given up on this session's run.";
    if (this.isGivingUp) return (await this.open.equip((session) => bareHarness(session, stopped))).harness;
    const tooSlow = new Promise<never>((_, reject) => {
      this.buildTimer = setTimeout(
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
    return (await Promise.race([agent, tooSlow]).finally(() => clearTimeout(this.buildTimer))).harness;
  }

  async #build(session: Session): Promise<Equipped> {
    const made = await this.worker.build(session, { secrets: this.worker.backend.storage.secrets ?? [] });
    const agent = made instanceof AgentHarness ? { harness: made } : made;
    const advice = "Return AgentHarness.create({ session, … }).";
    check(agent?.harness?.session === session, `The harness function gave no harness for its session. ${advice}`);
    return agent;
  }
}
