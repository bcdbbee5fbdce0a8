import type { Lane } from "../core/lane/lane.js";
import { AgentHarnessError, BelayError } from "../core/ports/index.js";
import type { ErrorInfo, Outcome } from "../core/session/records.js";
import type { LaneBrief } from "../core/session/summary.js";
import { matchWait } from "../core/state/wait.js";
import { carryOn, deliver, isLack, needsAgent } from "./deliver.js";
import type { Hold } from "./hold.js";
import { isStart, unstarted } from "./request.js";
import { requestDueAt, type Tries, type Waiting } from "./schedule.js";
import { MAX_TRIES, type Ticket } from "./suspects.js";

/** A lane that is held up is tried again after a quarter of the time that this has lasted, within these bounds. */
const SHORTEST_DELAY_MS = 1000;
const LONGEST_DELAY_MS = 60_000;
/** With `MAX_TRIES`, this is how long a harness function may fail before its runs do. */
const FAILURE_DELAY_MS = 5000;

/** Why a try did not get the lane as far as it could go. Only `failed` counts against the run. */
type Setback = { kind: "deferred" | "early" | "parked" } | { kind: "lacking" | "failed"; problem: string };

/** One try: it moves one run, and takes along the controls that come meanwhile. */
interface Try {
  /** How the tries stood before it. */
  before: Tries | undefined;
  id: string;
  /** When the lane was due by itself, as it began. */
  dueAt: number;
  /** There once the try is stored and the harness is made. */
  lane?: Lane;
  calls: number;
  /** The requests that have been delivered, or refused. */
  sent: Set<Waiting>;
  /** The request that is starting an operation. */
  start?: Waiting;
  /** Whether it has set an operation going, and whether that operation was seen open. */
  hasMoved: boolean;
  wasOpen: boolean;
  setback?: Setback;
  unsubscribe?(): void;
}

/** Moves one lane of a held session on: operations one after another, and controls at once. */
export class LaneDispatcher {
  #try: Try | undefined;
  #ticket: Ticket | undefined;

  constructor(
    private readonly held: Hold,
    readonly name: string,
  ) {}

  /** Whether it has work under way, or waits for its turn as a suspect. */
  get isBusy(): boolean {
    return this.#try !== undefined || this.#ticket !== undefined;
  }

  get #brief(): LaneBrief | undefined {
    return this.held.queue.summary.lanes.get(this.name);
  }

  get #ownDueAt(): number {
    return this.held.queue.summary.dueAtOf(this.name);
  }

  get #queue() {
    return this.held.queue.lanes.get(this.name);
  }

  get #runId(): string | undefined {
    return this.#brief?.operation?.runId ?? this.#try?.start?.request.runId;
  }

  /** Does all that can be done now, and waits for nothing. Whatever it starts wakes the session when it ends. */
  step(): void {
    this.#dropStaleControls();
    const current = this.#try;
    if (current?.lane) this.#deliverDue(current, current.lane);
    if (current?.calls === 0) this.#end(current);
    if (this.#try) return;
    const due = this.held.queue.dueAtOf(this.name);
    if (due === Infinity && !this.#queue?.tries?.isParked) this.held.queue.setTries(this.name, undefined);
    if (due <= Date.now() && this.held.mayTry(this.name)) this.#begin();
    else this.#leaveLine();
  }

  /** Hears of the lane's checkpoints as they are written, so that the queue changes in the same batch as the lane. */
  onCheckpoint(brief: LaneBrief | undefined): void {
    const operation = brief?.operation;
    const current = this.#try;
    if (!current) return;
    if (current.start && operation?.runId === current.start.request.runId) this.held.queue.finish(current.start);
    if (current.wasOpen && !operation) this.held.queue.setTries(this.name, undefined);
    current.wasOpen = operation !== undefined;
  }

  /** The session is being let go. Gives the id of the try that this cuts short, which is no fault of the run. */
  stop(): string | undefined {
    this.#leaveLine();
    return this.#try?.id;
  }

  /** Removes the controls whose run is not open: it is over or, for an abort, may have yet to begin. */
  #dropStaleControls(): void {
    const requests = this.#queue?.requests ?? [];
    for (const waiting of requests) {
      const { request } = waiting;
      if (isStart(request) || request.runId === undefined || request.runId === this.#runId) continue;
      if (this.#try?.sent.has(waiting)) continue;
      const start = [...requests].find((other) => isStart(other.request) && other.request.runId === request.runId);
      if (request.kind === "abort" && start) this.held.endUnstarted(start, unstarted(request.runId));
      // A run that has ended may have left calls in the background.
      else if (request.kind === "abort" && this.#brief) continue;
      this.held.queue.finish(waiting);
      this.held.announceChange();
    }
  }

  /** Counts a try, and only when that is stored lets the application's code run. */
  #begin(): void {
    const { held } = this;
    const before = this.#queue?.tries;
    const count = before?.count ?? 0;
    const hasAbort = [...(this.#queue?.requests ?? [])].some(({ request }) => request.kind === "abort");
    this.#ticket ??= held.suspects.enter(count < MAX_TRIES ? count : 0, () => held.wake());
    if (!this.#ticket.isAdmitted && !hasAbort) return;

    const wasOpen = Boolean(this.#brief?.operation);
    const current: Try = {
      before,
      id: held.newId(),
      dueAt: this.#ownDueAt,
      calls: 0,
      sent: new Set(),
      hasMoved: false,
      wasOpen,
    };
    this.#try = current;
    held.queue.setTries(this.name, { count: count + 1, id: current.id, problem: before?.problem });
    this.#track(current, async () => {
      current.lane = await held.lane(this.name);
      if (count > 0) current.unsubscribe = this.#forgiveAfterTurn();
    });
  }

  #deliverDue(current: Try, lane: Lane): void {
    const now = Date.now();
    const requests = [...(this.#queue?.requests ?? [])].filter((waiting) => !current.sent.has(waiting));
    const isAbort = (waiting: Waiting) => Number(waiting.request.kind === "abort");
    for (const waiting of requests.sort((a, b) => isAbort(b) - isAbort(a))) {
      if (!isStart(waiting.request)) this.#send(current, lane, waiting);
      else if (!current.hasMoved && requestDueAt(waiting, this.#brief) <= now && this.#ownDueAt > now) {
        current.start = waiting;
        this.#send(current, lane, waiting);
      }
    }
    // Last, so that the run sees every answer that was accepted before it woke.
    if (current.calls === 0 && !current.hasMoved && this.#ownDueAt <= now) this.#send(current, lane, undefined);
  }

  /** Delivers a request or, without one, resumes the lane. */
  #send(current: Try, lane: Lane, waiting: Waiting | undefined): void {
    const request = waiting?.request;
    const busy = this.#runId !== undefined;
    if (waiting) current.sent.add(waiting);
    current.hasMoved ||= !request || request.runId !== undefined;
    const call = () => {
      if ((current.before?.count ?? 0) >= MAX_TRIES && needsAgent(request)) return this.#giveUp(current, lane, waiting);
      return request ? deliver(lane, request, busy) : carryOn(lane);
    };
    this.#track(current, () =>
      call().then(
        (outcome) => this.#delivered(current, waiting, outcome),
        (error) => this.#refused(current, waiting, error),
      ),
    );
  }

  /** Fails a run that has had all its tries. One that never began stays out of the conversation. */
  async #giveUp(current: Try, lane: Lane, waiting: Waiting | undefined): Promise<Outcome | undefined> {
    const { before } = current;
    const message = before?.problem
      ? `The workers gave up after ${MAX_TRIES} tries. ${before.problem}`
      : `The workers gave up on this run after ${MAX_TRIES} of them died on it. Look for a tool, a hook or a harness function that crashes, hangs or runs out of memory.`;
    const error = { name: "AgentHarnessError", code: "attempts_exhausted", message };
    this.held.report(message);
    if (this.#brief?.operation) return lane.abort({ error });
    if (waiting) this.held.endUnstarted(waiting, unstarted(waiting.request.runId as string, error));
    else current.setback = { kind: "parked" };
    return undefined;
  }

  #delivered(current: Try, waiting: Waiting | undefined, outcome: Outcome | undefined): void {
    const { queue } = this.held;
    // Input and answers are remembered, so that a repeat is known, and an earlier refusal no longer stands.
    const isRemembered = waiting?.request.runId === undefined || waiting.request.kind === "answer";
    if (waiting) queue.finish(waiting, isRemembered ? {} : undefined);
    if (outcome) this.held.announce(this.name, outcome, waiting === current.start ? waiting?.digest : undefined);
    if (waiting && waiting !== current.start) this.held.announceChange();
    if (outcome?.status === "suspended") current.setback = this.#setbackOf(outcome, current.dueAt) ?? current.setback;
  }

  #setbackOf({ reason, error, wakeAt = Infinity }: Outcome, wokeFor: number): Setback | undefined {
    // With no reason, an answer was stored by a harness that cannot go on with the run.
    if (reason === undefined) return this.#blame(error?.message ?? "", true);
    // The harness has a clock of its own, by which the time has not come.
    const none = (): Setback | undefined =>
      wakeAt === wokeFor && wakeAt <= Date.now() ? { kind: "early" } : undefined;
    return matchWait<Setback | undefined>(
      { reason },
      {
        approval: none,
        budget: none,
        signal: none,
        timer: none,
        outage: none,
        deferred: () => ({ kind: "deferred" }),
        manual: () => ({ kind: "failed", problem: "A pool's harness cannot be in manual drive." }),
      },
    );
  }

  #refused(current: Try, waiting: Waiting | undefined, error: unknown): void {
    if (!(error instanceof BelayError) || this.held.hasFailedWith(error)) throw error;
    const request = waiting?.request;
    const refusal: ErrorInfo = { name: error.name, code: error.code, message: this.held.describe(error) };
    const isQueued = waiting !== undefined && this.held.queue.find(waiting.request) === waiting;
    const wasNotMade = this.held.buildFailure !== undefined && needsAgent(request);
    const isClosed = error instanceof AgentHarnessError && error.code === "harness_closed";
    if (!isQueued || !request || wasNotMade || isClosed || isLack(error)) {
      current.setback = this.#blame(refusal.message, isLack(error));
    } else if (isStart(request)) {
      this.held.endUnstarted(waiting, unstarted(request.runId, refusal));
    } else {
      if (request.runId === undefined) this.held.report(`A request was dropped. ${refusal.message}`);
      this.held.queue.finish(waiting, { refusal });
      this.held.announceChange();
    }
  }

  /** A bare harness lacks everything, so there the harness function's own error says which setback it is. */
  #blame(problem: string, lacks: boolean): Setback {
    const { buildFailure } = this.held;
    return buildFailure
      ? { kind: isLack(buildFailure) ? "lacking" : "failed", problem: this.held.describe(buildFailure) }
      : { kind: lacks ? "lacking" : "failed", problem };
  }

  #end(current: Try): void {
    this.#try = undefined;
    this.#leaveLine();
    current.unsubscribe?.();
    if (current.setback) this.#delay(current, current.setback);
    else this.held.queue.setTries(this.name, undefined);
  }

  /** Stores when the lane is to be tried again. */
  #delay({ before, sent }: Try, setback: Setback): void {
    const { held } = this;
    const now = Date.now();
    const since = before?.delay?.since ?? now;
    const upTo = [...sent].reduce((newest, { seq }) => Math.max(newest, seq), before?.delay?.upTo ?? 0);
    const backOffMs = Math.min(Math.max((now - since) / 4, SHORTEST_DELAY_MS), LONGEST_DELAY_MS);
    const tried = this.#queue?.tries?.count ?? 1;
    const retry = (count: number, ms: number, problem?: string) =>
      held.queue.setTries(this.name, { count, problem, delay: { since, until: Math.round(now + ms), upTo } });
    switch (setback.kind) {
      case "parked":
        held.queue.setTries(this.name, { count: 0, isParked: true });
        break;
      case "deferred":
      case "early":
        retry(0, setback.kind === "early" ? SHORTEST_DELAY_MS : held.deferredPollMs);
        break;
      case "lacking":
        retry(tried - 1, backOffMs);
        held.report(`A run stays open for a worker that can go on with it. ${setback.problem}`);
        break;
      case "failed":
        retry(tried, tried === MAX_TRIES ? 0 : Math.max(FAILURE_DELAY_MS, backOffMs), setback.problem);
        held.report(`Try ${Math.min(tried, MAX_TRIES)} of ${MAX_TRIES} failed. ${setback.problem}`);
    }
  }

  /** A whole turn, from a reply to its last result, shows that the run is not what killed the workers. */
  #forgiveAfterTurn(): () => void {
    const replied = new Set<string>();
    const unsubscribe = this.held.events.subscribe(({ type, lane }) => {
      if (lane !== this.name && !lane.startsWith(`${this.name}/`)) return;
      if (type === "message_end") replied.add(lane);
      if (type !== "turn_end" || !replied.has(lane)) return;
      unsubscribe();
      this.#leaveLine();
      const tries = this.#queue?.tries;
      if (tries && !this.held.isLeaving) this.held.queue.setTries(this.name, { count: 1, id: tries.id });
    });
    return unsubscribe;
  }

  #leaveLine(): void {
    this.#ticket?.leave();
    this.#ticket = undefined;
  }

  #track(current: Try, work: () => Promise<void>): void {
    current.calls++;
    this.held.track(work().finally(() => current.calls--));
  }
}
