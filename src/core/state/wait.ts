import type { Signal, Suspension, Wait } from "../session/records.js";
import type { LaneState, Operation } from "./state.js";
import { parentLaneOf } from "./status.js";

/**
 * What ends each kind of wait: someone's `answer` or new `limit`, a `retry`, `time`, or nothing but `resuming` to find
 * out. Where calls wait for different things, the operation gives the reason that comes first here.
 */
const ENDED_BY: Record<Suspension["reason"], "answer" | "limit" | "retry" | "time" | "resuming"> = {
  approval: "answer",
  signal: "answer",
  budget: "limit",
  outage: "retry",
  deferred: "resuming",
  timer: "time",
  manual: "resuming",
};

/** A switch on why an operation waits. Each caller must answer for every reason, so the compiler finds them all. */
export function matchWait<T>(suspension: Suspension, cases: Record<Suspension["reason"], (it: Suspension) => T>): T {
  return cases[suspension.reason](suspension);
}

const isEndedBy =
  (...ends: (typeof ENDED_BY)[Suspension["reason"]][]) =>
  (suspension: Partial<Suspension> | null | undefined) =>
    suspension?.reason !== undefined && ends.includes(ENDED_BY[suspension.reason]);

/** Whether the operation needs someone else. If not, resuming it later is enough. */
export const waitsForCaller = isEndedBy("answer", "limit");
export const needsHigherBudget = isEndedBy("limit");
/** Whether the operation has failed for now, so that a new prompt may take its place. */
export const givesWay = isEndedBy("retry");
/** Whether nothing says when the wait is over, so that only resuming can find out. */
export const canAskAgain = isEndedBy("resuming");

export const isAtBudget = ({ suspension }: Operation) => needsHigherBudget(suspension);

/** Of several waits, the one with the lowest rank stands for all. */
export const rankOf = ({ reason }: Suspension) => Object.keys(ENDED_BY).indexOf(reason);

/** What an operation waits for, given what each of its calls does. */
export function mergeSuspensions(all: readonly Suspension[]): Suspension {
  const first = all.reduce((best, other) => (rankOf(other) < rankOf(best) ? other : best));
  const pending = all.flatMap((one) => one.pending ?? []);
  const waiting = all.flatMap((one) => one.waiting ?? []);
  const times = all.flatMap((one) => one.wakeAt ?? []);
  return {
    reason: first.reason,
    error: first.error,
    pending: pending.length > 0 ? pending : undefined,
    waiting: waiting.length > 0 ? waiting : undefined,
    wakeAt: times.length > 0 ? Math.min(...times) : undefined,
  };
}

export function suspensionOf({ callId, name, data, rejected, wakeAt }: Wait): Suspension {
  return { reason: name === undefined ? "timer" : "signal", waiting: [{ callId, name, data, rejected }], wakeAt };
}

/** How long a signal that comes early is kept, and how many a lane keeps. */
export const SIGNAL_AGE_MS = 30 * 86_400_000;
export const MAX_SIGNALS = 1000;

/** By call id, the signal that ends each wait. Older waits choose first, and a signal after a deadline is too late. */
export function matchSignals({ waits, signals }: Pick<LaneState, "waits" | "signals">): Map<string, Signal> {
  const matches = new Map<string, Signal>();
  const free = new Set(signals);
  for (const { callId, name, openedAt, wakeAt = Number.POSITIVE_INFINITY } of waits) {
    for (const signal of free) {
      const isInTime = signal.at <= wakeAt && signal.at >= openedAt - SIGNAL_AGE_MS;
      if (signal.name !== name || (signal.callId ?? callId) !== callId || !isInTime) continue;
      matches.set(callId, signal);
      free.delete(signal);
      break;
    }
  }
  return matches;
}

/** The signals that are still worth keeping at some time. */
export function liveSignals(state: LaneState, now: number): Signal[] {
  const matched = new Set(matchSignals(state).values());
  return state.signals.filter((signal) => signal.at >= now - SIGNAL_AGE_MS || matched.has(signal));
}

/** Whether a call has a wait that its signal or its deadline has ended. */
export function isWaitOver(state: LaneState, callId: string, now: number): boolean {
  const wait = state.waits.find((other) => other.callId === callId);
  return wait !== undefined && (now >= (wait.wakeAt ?? Number.POSITIVE_INFINITY) || matchSignals(state).has(callId));
}

export const isAnyWaitOver = (state: LaneState, { waiting = [] }: Suspension, now: number) =>
  waiting.some(({ callId }) => isWaitOver(state, callId, now));

/** The first background result that waits for a run. */
export const dueResult = (state: LaneState) => state.queue.find(({ queue }) => queue === "background");

/** When resuming a lane would next get somewhere by itself: 0 for now, and undefined if it needs someone else. */
export function dueAt(state: LaneState): number | undefined {
  const op = state.operation;
  if (parentLaneOf(op) !== undefined) return undefined;
  const hasWork = op ? !op.suspension : dueResult(state) !== undefined;
  return hasWork || matchSignals(state).size > 0 ? 0 : op?.suspension?.wakeAt;
}
