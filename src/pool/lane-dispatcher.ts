import type { AgentHarness } from "../core/harness.js";
import type { Lane } from "../core/lane/lane.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { waitsForCaller } from "../core/state/wait.js";
import { carryOn, deliver, laneOf, operationOf } from "./deliver.js";
import { MAX_ATTEMPTS } from "./give-up.js";
import type { Host } from "./host.js";
import type { StoredRequest } from "./postgres/inbox.js";
import { unstarted } from "./request.js";

/**
 * A death counts against every request that the worker had under way. After this many attempts a request is a suspect,
 * and a worker runs one suspect at a time. So a run is never ended for the deaths that another caused.
 */
const SUSPECT_ATTEMPTS = 2;
const SUSPECT_WAIT_SECONDS = 1;
const RETRY_SECONDS = 5;
/** A prompt behind a suspended run is looked at this often, in case that run is ended outside the pool. */
const RECHECK_SECONDS = 60;

/** What a dispatcher needs of the held session. */
export interface SessionAccess {
  session: Session;
  harness(): Promise<AgentHarness>;
  /** A delivery has ended, with an error if the session cannot go on. */
  ended(error?: unknown): void;
}

/** A request, and where it stands on this worker. */
interface TrackedRequest {
  stored: StoredRequest;
  /** The delivery under way, and the run that it moves. */
  delivery?: { runId?: string; over: boolean; done: Promise<void> };
  /** It is not to be delivered for a while. */
  delay?: { seconds: number; until: number };
  /** The log has been searched for its outcome. */
  checked?: boolean;
  gone?: boolean;
}

/** The lane, as a round finds it and then changes it. */
interface LaneState {
  /** The run that has the lane. */
  runId?: string;
  /** That run began outside the pool and was cut off, so it holds up the lane and no request will move it. */
  isStray: boolean;
}

/** Delivers one lane's requests: prompts one after another, and the delay at once. */
export class LaneDispatcher {
  #requests: TrackedRequest[] = [];
  /** The lanes, this one's and its subagents', that have had a reply since the last delivery began. */
  readonly #replied = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly held: SessionAccess,
    private readonly lane: string,
  ) {}

  get numbers(): string[] {
    return this.#requests.flatMap(({ stored, gone }) => (gone ? [] : stored.number));
  }

  get deliveries(): Promise<void>[] {
    return this.#requests.flatMap(({ delivery }) => delivery?.done ?? []);
  }

  /** In how many seconds the lane needs a worker again, if no request comes before. */
  get dueIn(): number {
    const left = this.#requests.filter(({ gone }) => !gone);
    const delays = left.flatMap(({ delay }) => delay?.seconds ?? []);
    return delays.length === 0 && left.length > 0 ? RECHECK_SECONDS : Math.min(...delays);
  }

  /** When the first delay ends. */
  get wakeAt(): number {
    return this.#requests.reduce((first, { delay }) => Math.min(first, delay?.until ?? first), Infinity);
  }

  add(stored: StoredRequest): void {
    this.#requests.push({ stored });
  }

  /** Starts every delivery that can start. One that ends meanwhile counts as under way until the next round. */
  async round(): Promise<void> {
    this.#tidy();
    const requests = this.#requests;
    if (requests.every(({ delivery, delay }) => delivery || delay)) return;
    const open = await operationOf(this.held.session, this.lane);
    const state: LaneState = {
      runId: requests.find(({ delivery }) => delivery?.runId)?.delivery?.runId ?? open?.runId,
      isStray:
        open !== undefined &&
        !waitsForCaller(open) &&
        requests.every(({ delivery, stored }) => !delivery && stored.request.runId !== open.runId),
    };
    const isAbort = (tracked: TrackedRequest) => Number(tracked.stored.request.kind === "abort");
    for (const tracked of requests.toSorted((a, b) => isAbort(b) - isAbort(a))) {
      if (tracked.gone || tracked.delivery) continue;
      if (!(await this.#dispatch(tracked, state))) return;
    }
  }

  /** Does what can be done for one request now. False if those behind it must wait too. */
  async #dispatch(tracked: TrackedRequest, state: LaneState): Promise<boolean> {
    const { request } = tracked.stored;
    const { runId } = request;
    const busy = state.runId !== undefined;
    const call = (lane: Lane) => deliver(lane, request, busy);
    if (tracked.delay) {
      state.isStray = false;
      return busy;
    }
    if (runId === undefined || runId === state.runId || (request.kind === "prompt" && !busy)) {
      state.runId ??= runId;
      return this.#launch(tracked, runId, call);
    }
    if (request.kind !== "prompt") {
      // Its run is over, or has yet to begin.
      if (request.kind === "abort") await this.#cancel(runId);
      await this.#remove(tracked);
      return true;
    }
    if (state.isStray) {
      state.isStray = false;
      return this.#launch(tracked, state.runId, carryOn);
    }
    if (!tracked.checked) {
      // A repeat of a finished prompt has no turn to wait for.
      tracked.checked = true;
      if (await this.held.session.getOutcome(runId, this.lane)) await this.#launch(tracked, undefined, call);
    }
    return true;
  }

  /** A whole turn, from a reply to its last result, shows that the run is not what killed the workers. */
  async observe(type: "message_end" | "turn_end", lane: string): Promise<void> {
    if (lane !== this.lane && !lane.startsWith(`${this.lane}/`)) return;
    if (type === "message_end") this.#replied.add(lane);
    if (type === "message_end" || !this.#replied.has(lane)) return;
    this.release();
    for (const { stored, delivery } of this.#requests) {
      if (delivery && !delivery.over && stored.attempts > 1) await this.host.inbox.setAttempts(stored, 1);
    }
  }

  /** Lets another suspect run on this worker. */
  release(): void {
    if (this.host.suspect === this) this.host.suspect = undefined;
  }

  #tidy(): void {
    this.#requests = this.#requests.filter(({ gone }) => !gone);
    for (const tracked of this.#requests) {
      if (tracked.delivery?.over) tracked.delivery = undefined;
      if (tracked.delay && tracked.delay.until <= performance.now()) tracked.delay = undefined;
    }
    if (this.deliveries.length === 0) this.release();
  }

  /** Ends a prompt that is still waiting for its turn. */
  async #cancel(runId: string): Promise<void> {
    const tracked = this.#requests.find(
      ({ stored }) => stored.request.kind === "prompt" && stored.request.runId === runId,
    );
    if (tracked && !(await this.held.session.getOutcome(runId, this.lane)))
      await this.#settle(tracked, unstarted(runId));
  }

  /** Counts an attempt, and only then lets the application's code run. False if the lane must wait. */
  async #launch(
    tracked: TrackedRequest,
    runId: string | undefined,
    call: (lane: Lane) => Promise<Outcome | undefined>,
  ) {
    const { host } = this;
    const { stored } = tracked;
    if (host.graceMs !== undefined) return false;
    if (stored.attempts >= SUSPECT_ATTEMPTS) {
      if (stored.attempts >= MAX_ATTEMPTS || (host.suspect ?? this) !== this) {
        this.#delay(tracked, SUSPECT_WAIT_SECONDS);
        return false;
      }
      host.suspect = this;
    }
    if (!(await host.inbox.setAttempts(stored, stored.attempts + 1))) {
      tracked.gone = true;
      this.held.ended();
      return false;
    }

    let lane: Lane;
    try {
      lane = await laneOf(await this.held.harness(), this.lane);
    } catch (error) {
      await this.#retry(tracked, error);
      return false;
    }
    this.#replied.clear();
    const end = (error?: unknown) => {
      delivery.over = true;
      this.held.ended(error);
    };
    const done = call(lane)
      .then(
        (outcome) => this.#delivered(tracked, outcome),
        (error) => this.#refused(tracked, error),
      )
      .then(() => end(), end);
    const delivery = { runId, over: false, done };
    tracked.delivery = delivery;
    return true;
  }

  async #delivered(tracked: TrackedRequest, outcome: Outcome | undefined): Promise<void> {
    const { stored } = tracked;
    if (outcome?.reason === "manual") return this.#retry(tracked, "A worker's harness cannot be in manual drive.");
    if (outcome?.reason === "deferred") {
      await this.host.inbox.setAttempts(stored, 0);
      return this.#delay(tracked, this.host.deferredPollSeconds);
    }
    // Whatever else was waiting on this run has news.
    for (const other of outcome ? this.#requests : []) other.delay = undefined;
    const wasStray = stored.request.kind === "prompt" && outcome?.runId !== stored.request.runId;
    await (wasStray ? this.host.inbox.setAttempts(stored, 0) : this.#remove(tracked));
  }

  async #refused(tracked: TrackedRequest, error: unknown): Promise<void> {
    if (!(error instanceof AgentHarnessError)) throw error;
    const { request } = tracked.stored;
    const { session } = this.held;
    if (error.code === "harness_closed") return this.#retry(tracked, error);
    if (request.runId === undefined) {
      this.host.report(`Queued input was dropped. ${error.message}`, session.id);
      return this.#remove(tracked);
    }
    // An open run that this worker cannot go on with, for want of a tool, say, may fare better on another.
    if (error.code !== "id_conflict" && (await operationOf(session, this.lane))) return this.#retry(tracked, error);
    const { name, code } = error;
    await this.#settle(tracked, unstarted(request.runId, { name, code, message: this.host.db.describe(error) }));
  }

  /** Leaves the attempt counted, unless it was the worker's own drain that cut the delivery short. */
  async #retry(tracked: TrackedRequest, error: unknown): Promise<void> {
    const { host } = this;
    const { stored } = tracked;
    if (host.graceMs !== undefined) return void (await host.inbox.setAttempts(stored, stored.attempts - 1));
    const problem = host.db.describe(error);
    host.report(`Try ${stored.attempts} of ${MAX_ATTEMPTS} failed. ${problem}`, this.held.session.id);
    await host.inbox.setAttempts(stored, stored.attempts, problem);
    this.#delay(tracked, stored.attempts < MAX_ATTEMPTS ? RETRY_SECONDS : SUSPECT_WAIT_SECONDS);
  }

  #delay(tracked: TrackedRequest, seconds: number): void {
    tracked.delay = { seconds, until: performance.now() + seconds * 1000 };
  }

  async #remove(tracked: TrackedRequest): Promise<void> {
    await this.host.inbox.remove(tracked.stored);
    tracked.gone = true;
  }

  async #settle(tracked: TrackedRequest, outcome: Outcome): Promise<void> {
    await this.host.inbox.settle(tracked.stored, outcome);
    tracked.gone = true;
  }
}
