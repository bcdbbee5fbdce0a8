import type { Suspension } from "../core/session/records.js";
import { matchWait } from "../core/state/wait.js";
import { describeCall } from "./describe.js";

/** Why a run is suspended, in the words of every command. */
export interface Wait {
  /** Follows "waits". */
  what: string;
  /** One for each call that waits. Each follows `what`. */
  calls?: string[];
  /** What resuming would do. */
  resuming: string;
  /** The commands that move the run on: each one's name and arguments. */
  commands: [name: string, ...args: string[]][];
}

export function describeWait(suspension: Suspension): Wait {
  return matchWait<Wait>(suspension, {
    approval: ({ pending = [] }) => ({
      what: "for approval",
      calls: pending.map((call) => `of ${call.callId}: ${describeCall(call, 80)}`),
      resuming: "Resuming runs no call until it is approved.",
      commands: pending.flatMap(({ callId }) => ["approve", "deny"].map((name): [string, string] => [name, callId])),
    }),
    budget: () => ({
      what: "for a higher budget",
      resuming: "Resuming goes on only with a higher total: --max-turns N, --max-tokens N or --max-dollars N.",
      commands: [["resume"]],
    }),
    deferred: () => ({
      what: "for the provider",
      resuming: "Resuming asks for the deferred reply, and suspends again if it is not ready.",
      commands: [["resume"]],
    }),
    manual: () => ({ what: "to be driven", resuming: "Resuming goes on by itself.", commands: [["resume"]] }),
  });
}

/** The wait of an operation or an outcome, if it has one. */
export function waitOf({ reason, ...rest }: Partial<Suspension>): Wait | undefined {
  return reason && describeWait({ reason, ...rest });
}
