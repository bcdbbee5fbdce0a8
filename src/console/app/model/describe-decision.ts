import type { Decision } from "../../decisions.js";
import type { Standing } from "./tone.js";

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
