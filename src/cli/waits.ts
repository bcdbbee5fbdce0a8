import { questionOf } from "../agent/ask-user.js";
import type { Suspension, WaitingCall } from "../core/session/records.js";
import { matchWait } from "../core/state/wait.js";
import { describeCall, localTime } from "./describe.js";
import { oneLine } from "./terminal.js";

/** Why a run is suspended, in the words of every command. */
export interface Wait {
  /** Follows "waits". */
  what: string;
  /** What resuming would do, if it would do anything. */
  resuming?: string;
  /** One for each thing that is waited for. */
  lines: string[];
  /** The commands that move the run on: each one's name and arguments. */
  commands: string[][];
}

const until = (time: number | undefined, words = "until") =>
  time === undefined ? "" : `, ${words} ${localTime(time, true)}`;

/** A run whose calls wait for different things has one reason, and a line and a command for each. */
export function describeWait(suspension: Suspension): Wait {
  const { pending = [], waiting = [], wakeAt } = suspension;
  const [resume, stay] = [["resume"], ["resume", "--wait"]];
  const { command, ...words } = matchWait<Omit<Wait, "lines" | "commands"> & { command?: string[] }>(suspension, {
    approval: () => ({ what: "for approval" }),
    signal: () => ({ what: "for a signal" }),
    budget: () => ({
      what: "for a higher budget",
      resuming: "Resuming goes on only with a higher total: --max-turns N, --max-tokens N or --max-dollars N.",
      command: resume,
    }),
    outage: () => ({ what: "for the provider to come back", resuming: "Resuming tries again.", command: stay }),
    deferred: () => ({
      what: "for the provider",
      resuming: "Resuming asks for the deferred reply, and suspends again if it is not ready.",
      command: resume,
    }),
    timer: () => ({ what: "for a timer", resuming: "Resuming goes on once it has run out.", command: stay }),
    manual: () => ({ what: "to be driven", resuming: "Resuming goes on by itself.", command: resume }),
  });
  const signals = waiting.filter(({ name }) => name !== undefined);
  // With several calls, the time is only that of the first to run out.
  const timeout = pending.length + waiting.length === 1 ? wakeAt : undefined;
  return {
    ...words,
    lines: [
      ...(command ? [`waits ${words.what}${until(wakeAt, suspension.error && "and tries again at")}`] : []),
      ...pending.map(
        (call) => `waits for approval of ${call.callId}: ${describeCall(call, 80)}${until(call.expiresAt)}`,
      ),
      ...signals.map((call) => `waits for ${describeSignal(call)}${until(timeout)}`),
      ...(!command && timeout === undefined && wakeAt ? [`is due again at ${localTime(wakeAt, true)}`] : []),
    ],
    commands: [
      ...(command ? [command] : []),
      ...pending.flatMap(({ callId }) => ["approve", "deny"].map((verb) => [verb, callId])),
      ...signals.map(({ name = "", callId }) => ["signal", name, "VALUE", "--call", callId]),
    ],
  };
}

function describeSignal(call: WaitingCall): string {
  const question = questionOf(call);
  const data = call.data === undefined ? "" : `: ${JSON.stringify(call.data)}`;
  const what = question === undefined ? `the signal ${call.name}${data}` : `an answer: ${question}`;
  return oneLine(what, 1000) + (call.rejected ? ` (the last value did not fit: ${oneLine(call.rejected, 200)})` : "");
}

/** The wait of an operation or an outcome, if it has one. */
export function waitOf({ reason, ...rest }: Partial<Suspension>): Wait | undefined {
  return reason && describeWait({ reason, ...rest });
}
