import type { Lane } from "../core/lane/lane.js";
import { AgentHarnessError, BelayError } from "../core/ports/index.js";
import type { ErrorInfo, Outcome } from "../core/session/records.js";
import type { LaneBrief } from "../core/session/summary.js";
import { MAX_TRIES, type Ticket } from "./crash-isolation.js";
import { deliver, endsWait, isSomethingMissing, moves, needsAgent, resumeIfOpen } from "./deliver.js";
import type { Hold } from "./hold.js";
import { CHANGED } from "./notice.js";
import { isStart, unstarted } from "./request.js";
import { exhaustedError, type RetryReason, retryReasonOf, scheduleRetry } from "./retry.js";
import { isFree, nextStart, startsAt, type Tries, type Waiting } from "./schedule.js";

/** One try: it moves one run, and takes along the controls that come meanwhile. */
interface Try {
  /** How the tries stood before it. */
  before: Tries | undefined;
  id: string;
  /** If it resumed the lane unasked, the time for which that was due. */
  resumedFor?: number;
  /** There once the try is stored and the harness is made. */
  lane?: Lane;
  /** How many of its calls are under way, and how many of those store an answer or a signal. */
  calls: number;
  answers: number;
  /** The requests that have been delivered, or refused. */
  sent: Set<Waiting>;
  /** The request that is starting an operation. */
  start?: Waiting;
  /** Whether it has set an operation going, and whether that operation was seen open. */
  hasMoved: boolean;
  wasOpen: boolean;
  retryReason?: RetryReason;
  unsubscribe?(): void;
}

/** Moves one lane of a held session on: operations one after another, and controls at once. */
export class LaneDispatcher {
  #try: Try | undefined;
  #ticket: Ticket | undefined;

  constructor(
    private readonly held: Hold,
    readonly name: string,
    /** Those of all the session's lanes. */
    private readonly all: ReadonlyMap<string, LaneDispatcher>,
  ) {}

  /** Whether it has work under way, or waits for its turn to run apart from others. */
  get isBusy(): boolean {
    return this.#try !== undefined || this.#ticket !== undefined;
  }

  /** Whether it is about to store an answer or a signal. Until it has, no lane may look at a deadline. */
  get #isStoringAnswers(): boolean {
    const current = this.#try;
    if (!current) return false;
    return (
      current.answers > 0 || this.#controls.some((waiting) => endsWait(waiting.request) && !current.sent.has(waiting))
    );
  }

  get #controls(): Waiting[] {
    return [...(this.#queue?.controls ?? [])];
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
    if (current?.lane && !this.#deliverDue(current, current.lane)) return;
    if (current?.calls === 0) this.#end(current);
    if (this.#try) return;
    const due = this.held.queue.dueAtOf(this.name);
    if (due === Infinity && !this.#queue?.tries?.isParked) this.held.queue.setTries(this.name, undefined);
    if (due <= this.held.queue.now && this.held.mayTry(this.name)) this.#begin();
    else this.#returnTicket();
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

  /** The session is being let go. Gives the id of the try that this cuts short. */
  stop(): string | undefined {
    this.#returnTicket();
    return this.#try?.id;
  }

  /** Removes the controls whose run is not open: it is over or, for an abort, may have yet to begin. */
  #dropStaleControls(): void {
    const { queue } = this.held;
    for (const waiting of this.#queue?.controls ?? []) {
      const { kind, runId } = waiting.request;
      if (runId === undefined || runId === this.#runId || this.#try?.sent.has(waiting)) continue;
      const start = kind === "abort" && queue.findStart(this.name, runId);
      if (start) this.held.endUnstarted(start, unstarted(runId));
      // A run that has ended may have left calls in the background.
      else if (kind === "abort" && this.#brief) continue;
      queue.finish(waiting);
      this.held.notices.push(CHANGED);
    }
  }

  /** Counts a try, and only when that is stored lets the application's code run. */
  #begin(): void {
    const { held } = this;
    const before = this.#queue?.tries;
    const count = before?.count ?? 0;
    const isUrgent = this.#controls.some(({ request }) => request.kind === "abort" || endsWait(request));
    this.#ticket ??= held.worker.isolation.enter(count < MAX_TRIES ? count : 0, () => held.wake());
    if (!this.#ticket.isAdmitted && !isUrgent) return;

    const wasOpen = Boolean(this.#brief?.operation);
    const current: Try = {
      before,
      id: held.log.newId(),
      answers: 0,
      calls: 0,
      sent: new Set(),
      hasMoved: false,
      wasOpen,
    };
    this.#try = current;
    held.queue.countTry(this.name, current.id);
    this.#track(current, async () => {
      current.lane = await held.lane(this.name);
      if (count > 0) current.unsubscribe = this.#resetTriesAfterTurn();
    });
  }

  /** False if the try must wait for another lane. */
  #deliverDue(current: Try, lane: Lane): boolean {
    const now = this.held.queue.now;
    const unsent = this.#controls.filter((waiting) => !current.sent.has(waiting));
    const due = unsent.filter(({ request }) => request.kind !== "resume");
    const mayMove = !current.hasMoved && !current.retryReason && (this.#ticket?.isAdmitted ?? true);
    const mayStart = mayMove && isFree(this.#brief) && this.#ownDueAt > now;
    const next = mayStart && unsent.every(({ request }) => request.runId === undefined) && nextStart(this.#queue, now);
    if (next && startsAt(next) <= now) {
      if (this.#brief?.operation) this.#send(current, undefined, () => this.#abortForPrompt(lane));
      else due.push(next);
    }
    const place = ({ request, seq }: Waiting) => (request.kind === "abort" ? 0 : seq);
    for (const waiting of due.sort((a, b) => place(a) - place(b))) this.#deliver(current, lane, waiting);

    // Resuming comes last, so that a run sees every answer that was accepted before its deadline.
    const resume = unsent.find(({ request }) => request.kind === "resume");
    if (!resume && (!mayMove || current.hasMoved || current.calls > 0 || this.#ownDueAt > now)) return true;
    if ([...this.all.values()].some((other) => other.#isStoringAnswers)) return false;
    this.#deliver(current, lane, resume);
    return true;
  }

  /** Delivers a request or, without one, resumes the lane. */
  #deliver(current: Try, lane: Lane, waiting: Waiting | undefined): void {
    const request = waiting?.request;
    const busy = this.#runId !== undefined;
    if (request && isStart(request)) current.start = waiting;
    if (!request) current.resumedFor = this.#ownDueAt;
    this.#send(current, waiting, () => {
      if ((current.before?.count ?? 0) >= MAX_TRIES && needsAgent(request)) return this.#giveUp(current, lane, waiting);
      return request ? deliver(lane, request, busy) : resumeIfOpen(lane);
    });
  }

  #send(current: Try, waiting: Waiting | undefined, call: () => Promise<Outcome | undefined>): void {
    const isAnswer = waiting !== undefined && endsWait(waiting.request);
    if (waiting) current.sent.add(waiting);
    current.hasMoved ||= !waiting || moves(waiting.request);
    current.answers += Number(isAnswer);
    this.#track(current, () =>
      call()
        .then(
          (outcome) => this.#delivered(current, waiting, outcome),
          (error) => this.#refused(current, waiting, error),
        )
        .finally(() => (current.answers -= Number(isAnswer))),
    );
  }

  #abortForPrompt(lane: Lane): Promise<Outcome | undefined> {
    this.held.report("A run that answered a background result had reached its budget, and was aborted for a prompt.");
    return lane.abort();
  }

  /** Fails a run that has had all its tries. One that never began stays out of the conversation. */
  async #giveUp(current: Try, lane: Lane, waiting: Waiting | undefined): Promise<Outcome | undefined> {
    const error = exhaustedError(current.before);
    if (this.#brief?.operation) return lane.abort({ error });
    if (waiting) this.held.endUnstarted(waiting, unstarted(waiting.request.runId as string, error));
    else current.retryReason = { kind: "parked", problem: error.message };
    return undefined;
  }

  #delivered(current: Try, waiting: Waiting | undefined, outcome: Outcome | undefined): void {
    const { queue } = this.held;
    // Input and answers are remembered, so that a repeat is known, and an earlier refusal no longer stands.
    const isRemembered = waiting?.request.runId === undefined || waiting.request.kind === "answer";
    if (waiting) queue.finish(waiting, isRemembered ? {} : undefined);
    if (outcome) this.held.announce(this.name, outcome, waiting === current.start ? waiting?.digest : undefined);
    if (waiting && waiting !== current.start) this.held.notices.push(CHANGED);
    if (outcome?.status !== "suspended") return;
    // The harness may have a clock of its own, by which the time has not come.
    const isStuck = current.resumedFor === this.#ownDueAt && current.sent.size === 0;
    current.retryReason = retryReasonOf(outcome, isStuck, this.held.worker.deferredPollMs) ?? current.retryReason;
  }

  #refused(current: Try, waiting: Waiting | undefined, error: unknown): void {
    if (!(error instanceof BelayError) || this.held.hasFailedWith(error)) throw error;
    const request = waiting?.request;
    const refusal: ErrorInfo = { name: error.name, code: error.code, message: this.held.describe(error) };
    const isQueued = waiting !== undefined && this.held.queue.find(waiting.request) === waiting;
    const wasNotMade = this.held.buildFailure !== undefined && needsAgent(request);
    const isClosed = error instanceof AgentHarnessError && error.code === "harness_closed";
    if (!isQueued || !request || wasNotMade || isClosed || isSomethingMissing(error)) {
      current.retryReason = { kind: isSomethingMissing(error) ? "missing" : "failed", problem: refusal.message };
    } else if (isStart(request)) {
      this.held.endUnstarted(waiting, unstarted(request.runId, refusal));
    } else {
      if (request.runId === undefined) this.held.report(`A request was dropped. ${refusal.message}`);
      this.held.queue.finish(waiting, { refusal });
      this.held.notices.push(CHANGED);
    }
  }

  #end({ retryReason, before, sent, hasMoved, unsubscribe }: Try): void {
    const { held } = this;
    this.#try = undefined;
    this.#returnTicket();
    unsubscribe?.();
    const count = this.#queue?.tries?.count ?? 1;
    const upTo = [...sent].reduce((newest, { seq }) => Math.max(newest, seq), 0);
    const { tries, report } = retryReason
      ? scheduleRetry(this.#withBuildFailure(retryReason), { count, upTo, before: before?.delay, now: held.queue.now })
      : {};
    // A try that only stored something says nothing of the run.
    const isUndecided = !retryReason && !hasMoved && before?.count && this.#ownDueAt <= this.held.queue.now;
    held.queue.setTries(this.name, isUndecided ? { count: before.count, problem: before.problem } : tries);
    if (report) held.report(report);
    // An approval that could not be acted on must not keep a denial out of the mailbox.
    for (const { request, mailboxId } of retryReason ? sent : []) {
      if (request.kind === "answer" && mailboxId !== undefined) held.queue.rowsToRemove.push(mailboxId);
    }
  }

  /** A bare harness lacks everything, so there the harness function's own error gives the reason. */
  #withBuildFailure(retryReason: RetryReason): RetryReason {
    const { buildFailure } = this.held;
    if (!buildFailure || retryReason.kind === "not_yet" || retryReason.kind === "parked") return retryReason;
    return { kind: isSomethingMissing(buildFailure) ? "missing" : "failed", problem: this.held.describe(buildFailure) };
  }

  /** A whole turn, from a reply to its last result, shows that the run is not what killed the workers. */
  #resetTriesAfterTurn(): () => void {
    const replied = new Set<string>();
    const unsubscribe = this.held.events.subscribe(({ type, lane }) => {
      if (lane !== this.name && !lane.startsWith(`${this.name}/`)) return;
      if (type === "message_end") replied.add(lane);
      if (type !== "turn_end" || !replied.has(lane)) return;
      unsubscribe();
      this.#returnTicket();
      const tries = this.#queue?.tries;
      if (tries && !this.held.isLeaving) this.held.queue.setTries(this.name, { count: 1, id: tries.id });
    });
    return unsubscribe;
  }

  #returnTicket(): void {
    this.#ticket?.leave();
    this.#ticket = undefined;
  }

  #track(current: Try, work: () => Promise<void>): void {
    current.calls++;
    this.held.track(work().finally(() => current.calls--));
  }
}
