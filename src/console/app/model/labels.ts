import { ASK_USER } from "../../../agent/ask-user.js";
import type { Suspension } from "../../../core/session/records.js";
import { matchWait } from "../../../core/state/wait.js";
import type { Decision } from "../../decisions.js";

/** How something stands, which is shown by a colour and a sign. */
export type Tone = "good" | "warn" | "bad" | "active" | "neutral";

/** A state in a word or two. */
export interface Standing {
  label: string;
  tone: Tone;
}

/** What a suspended run waits for, in a few words. */
export function waitLabel(suspension: Suspension): string {
  return matchWait(suspension, {
    approval: () => "Waiting for approval",
    signal: ({ waiting = [] }) =>
      `Waiting for ${waiting.some(({ name }) => name === ASK_USER) ? "an answer" : "a signal"}`,
    budget: () => "Out of budget",
    outage: () => "Provider is down",
    deferred: () => "Waiting for the provider",
    timer: () => "Sleeping",
    manual: () => "Waiting to be driven",
  });
}

const WORDS: Record<Decision["kind"], Standing> = {
  approved: { label: "Approved", tone: "good" },
  edited: { label: "Edited and approved", tone: "good" },
  denied: { label: "Denied", tone: "neutral" },
  expired: { label: "Denied at its deadline", tone: "neutral" },
  answered: { label: "Answered", tone: "good" },
  signalled: { label: "Signal sent", tone: "good" },
  done: { label: "Settled as done", tone: "good" },
  not_run: { label: "Settled as not run", tone: "neutral" },
  step_settled: { label: "Step settled", tone: "good" },
};

/** Such as "Approved by dana". */
export function describeDecision({ kind, by }: Decision): Standing {
  const { label, tone } = WORDS[kind];
  return { label: by === undefined ? label : `${label} by ${by}`, tone };
}
