import type { SessionSummary, Usage } from "../ports/index.js";
import { addUsage, noUsage } from "../values/usage.js";
import type { Outcome, Suspension } from "./records.js";

/** How much of a session's name its summary holds. */
export const NAME_CHARACTERS = 200;

/** Why an operation is suspended. The summary gives the reason with the lowest rank. */
type WaitBrief = { reason: Suspension["reason"]; rank: number };

/** What the summary needs of a lane that has work, as of its last checkpoint. A subagent counts through its parent. */
export interface LaneBrief {
  /** The open operation. `digest` is that of a run's input. One that `yields` is ended for a prompt that waits. */
  operation?: { runId: string; digest?: string; wait?: WaitBrief; yields: boolean; usage: Usage };
  /** When resuming it gets somewhere, in Unix milliseconds: 0 for now. Absent: not until someone answers. */
  dueAt?: number;
  needsPerson: boolean;
  /** For a background call, the lane whose run made it. */
  ownerLane?: string;
  /** The calls that its suspension waits on. */
  waitingCalls: string[];
  /** The calls that a signal has come for, which include those of its background calls. */
  signalledCalls: string[];
}

/** What a pool that holds the session knows beyond its lanes. */
export interface PoolPlan {
  /** When it next needs the session, counting the queue of requests. */
  dueAt: number | undefined;
  hasQueue: boolean;
  /** While the queue is long, the slot that its next request takes. */
  nextSlot?: number;
}

/** The part of a summary that stores do not look into. */
export interface SummaryDetails {
  /** Of all operations, and of those that have ended. */
  usage: Usage;
  endedUsage: Usage;
  lastStatus?: Outcome["status"];
  wakeAt?: number;
  reason?: Suspension["reason"];
  name?: string;
  /** Whether a call is uncertain and not settled. */
  hasUncertain?: boolean;
  /** Whether the session was given to a pool, and whether that has requests or tries on record. */
  isPooled?: boolean;
  hasQueue?: boolean;
  nextSlot?: number;
}

export function detailsOf(summary: SessionSummary | undefined): SummaryDetails {
  return { usage: noUsage(), endedUsage: noUsage(), ...JSON.parse(summary?.body ?? "{}") };
}

/** Keeps a session's summary up to date, so that the batch which changes it can store it. */
export class SummaryKeeper {
  readonly lanes = new Map<string, LaneBrief>();
  /** Hears of each checkpoint as it is written, so that what it writes in turn is in the same batch. */
  onLane: ((lane: string, brief: LaneBrief | undefined) => void) | undefined;
  /** Whether `lanes` is complete. Nothing can change a lane before it is. */
  hasLanes = false;
  #current: SessionSummary | undefined;
  #details: SummaryDetails;
  #plan: (() => PoolPlan) | undefined;
  #isStale = false;

  constructor(stored: SessionSummary | undefined) {
    this.#current = stored;
    this.#details = detailsOf(stored);
  }

  get hasQueue(): boolean {
    return this.#details.hasQueue === true;
  }

  get nextSlot(): number | undefined {
    return this.#details.nextSlot;
  }

  /** The summary as it is now. It is the same object until it changes. */
  get current(): SessionSummary {
    if (this.#current && !(this.#isStale && this.hasLanes)) return this.#current;
    const next = this.#derive();
    this.#isStale = false;
    if (!this.#current || JSON.stringify(next) !== JSON.stringify(this.#current)) this.#current = next;
    return this.#current;
  }

  /** When a lane can go on without a request. Infinite if it cannot. */
  dueAtOf(lane: string): number {
    const { ownerLane = lane, dueAt = Infinity, waitingCalls = [] } = this.lanes.get(lane) ?? {};
    return waitingCalls.some((callId) => this.lanes.get(ownerLane)?.signalledCalls.includes(callId)) ? 0 : dueAt;
  }

  /** Gives the lanes as they are stored, unless they are known already. */
  loadLanes(read: () => Iterable<[string, LaneBrief | undefined]>): void {
    if (this.hasLanes) return;
    this.hasLanes = true;
    for (const [lane, brief] of read()) if (brief) this.lanes.set(lane, brief);
  }

  setLane(lane: string, brief: LaneBrief | undefined): void {
    if (brief) this.lanes.set(lane, brief);
    else this.lanes.delete(lane);
    this.touch();
    this.onLane?.(lane, brief);
  }

  /** Counts an operation that has ended. That of a background call is no lane's answer, and leaves `lastStatus` alone. */
  addOutcome({ status, usage }: Outcome, isBackground = false): void {
    addUsage(this.#details.endedUsage, usage);
    if (!isBackground) this.#details.lastStatus = status;
    this.touch();
  }

  setUncertain(hasUncertain: boolean): void {
    this.#details.hasUncertain = hasUncertain || undefined;
    this.touch();
  }

  /** Takes effect at once, since a writer that only names a session never loads its lanes. */
  setName(name: string | null | undefined): void {
    this.#details.name = name?.slice(0, NAME_CHARACTERS);
    this.#current &&= { ...this.#current, body: JSON.stringify(this.#details) };
  }

  /** Gives the session to a pool for good. While this writer lasts, `plan` says when it is due. */
  setPlan(plan: () => PoolPlan): void {
    this.#plan = plan;
    this.#details.isPooled = true;
    this.touch();
  }

  /** Notes that something it depends on may have changed. */
  touch(): void {
    this.#isStale = true;
  }

  #derive(): SessionSummary {
    const details = this.#details;
    let isRunning = false;
    let needsPerson = details.hasUncertain === true;
    let first = Infinity;
    let wait: WaitBrief | undefined;
    details.usage = { ...details.endedUsage };
    for (const [name, { operation, ...lane }] of this.lanes) {
      if (operation) addUsage(details.usage, operation.usage);
      isRunning ||= operation !== undefined && !operation.wait;
      if (operation?.wait && operation.wait.rank < (wait?.rank ?? Infinity)) wait = operation.wait;
      needsPerson ||= lane.needsPerson;
      first = Math.min(first, this.dueAtOf(name));
    }
    // Only a pool knows what its queue waits for, so any other writer asks it to take a look.
    const { hasQueue, dueAt, nextSlot } = this.#plan?.() ?? {
      hasQueue: this.hasQueue,
      nextSlot: details.nextSlot,
      dueAt: this.hasQueue ? 0 : first < Infinity ? first : undefined,
    };
    isRunning ||= hasQueue && dueAt === 0;
    details.hasQueue = hasQueue || undefined;
    details.nextSlot = nextSlot;
    details.wakeAt = (!isRunning && dueAt) || undefined;
    details.reason = isRunning ? undefined : wait?.reason;
    const state = isRunning ? "running" : this.lanes.size > 0 || hasQueue ? "waiting" : "idle";
    return { state, dueAt: details.isPooled ? dueAt : undefined, needsPerson, body: JSON.stringify(details) };
  }
}
