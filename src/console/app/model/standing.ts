import { ASK_USER } from "../../../agent/ask-user.js";
import type { OperationStatus } from "../../../core/state/status.js";
import type { Call } from "./calls.js";
import { type Standing, waitLabel } from "./labels.js";
import type { Lane } from "./lane.js";
import type { Need } from "./needs.js";

// Where lanes and calls stand, in words.

/** Only taking the writer's lock would tell these apart, unless a pool sees to it that the run goes on. */
const MAYBE_RUNNING: Standing = { label: "Running, or cut off", tone: "warn" };
const RUNNING: Standing = { label: "Running", tone: "active" };

export function laneStanding({ status, lastOutcome, call }: Lane, isDriven: boolean): Standing {
  const { operation, background } = status;
  if (operation?.aborting) return { label: "Stopping", tone: "active" };
  if (operation?.reason) return { label: waitLabel({ ...operation, reason: operation.reason }), tone: "warn" };
  if (operation) return isDriven ? RUNNING : MAYBE_RUNNING;
  if (lastOutcome?.status === "failed") return { label: "Failed", tone: "bad" };
  if (background) return { label: "Open in the background", tone: "warn" };
  if (lastOutcome?.status === "aborted") return { label: "Stopped", tone: "neutral" };
  return call ? { label: "Done", tone: "good" } : { label: "Idle", tone: "neutral" };
}

/** `lane` is the one that does the call's work, which for a subagent or a background call is its own. */
export function callStanding(call: Call, lane: Lane | undefined, isDriven: boolean): Standing {
  const { uncertainty, result, phase, signal, decisions } = call;
  if (uncertainty === "open") return { label: "Uncertain", tone: "bad" };
  if (uncertainty) return { label: uncertainty === "repeated" ? "Repeated" : "Settled", tone: "neutral" };
  const last = decisions.at(-1)?.kind;
  if (last === "denied" || last === "expired") return { label: "Denied", tone: "neutral" };
  if (result) return result.isError ? { label: "Error", tone: "bad" } : { label: "Done", tone: "good" };
  if (phase === "approval") return { label: "Needs approval", tone: "warn" };
  if (phase === "asked") return { label: "Not started", tone: "neutral" };
  if (phase === "waiting" && signal !== undefined) return needStanding({ kind: "signal", name: signal });
  if (phase === "waiting") return { label: waitLabel({ reason: "timer" }), tone: "warn" };
  if (lane?.status.operation?.reason) return laneStanding(lane, isDriven);
  return isDriven ? RUNNING : MAYBE_RUNNING;
}

/** What resuming would do to an operation that was cut off. */
export function ifResumed({ aborting, calls, step }: OperationStatus): string[] {
  if (aborting) return ["Resuming completes the abort, and starts no tool."];
  if (step) return [`Resuming asks the model again, as attempt ${step.attempt + 1}, if any attempts are left.`];
  if (calls.length === 0) return ["Resuming goes on from here, and repeats nothing."];
  return calls.map(({ toolName, replay }) => {
    if (replay === undefined) return `${toolName} has not started. Resuming runs it, if hooks and approvals allow.`;
    if (replay === "safe") return `${toolName} has started, and is safe to repeat. Resuming runs it again.`;
    if (replay === "steps") return `${toolName} has started. Resuming goes on after the steps that are done.`;
    return `${toolName} has started, and may have taken effect. Resuming asks its recover, or else marks it uncertain.`;
  });
}

/** What a call needs of a person. */
export function needStanding({ kind, name }: Pick<Need, "kind" | "name">): Standing {
  if (kind === "uncertain") return { label: "Uncertain call", tone: "bad" };
  if (kind === "approval") return { label: "Needs approval", tone: "warn" };
  return { label: name === ASK_USER ? "Needs an answer" : "Waits for a signal", tone: "warn" };
}
