import type { HarnessEvent } from "../core/session/events.js";
import type { CallInfo, Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { commandLine } from "./command-line.js";
import { describeCall, describeUsage } from "./describe.js";
import { EXIT, explain } from "./errors.js";
import type { Options } from "./options.js";
import { note, print, printJson, safe } from "./terminal.js";
import { waitOf } from "./waits.js";

const STATUS: Record<Outcome["status"], number> = { ...EXIT, declined: EXIT.failed };

/** Said while a harness closes under an open run. */
export const STOPPING = "Stopping. A tool that is running has 10 seconds to finish.";

/** Said by a command that lacks what a pool's session needs. */
export const LEFT_TO_POOL = "Stored. The pool's worker goes on with it.";

/** Prints a completed run's answer: safe on a terminal, and anywhere else as the model wrote it. */
export function printAnswer({ status, output, text }: Outcome): void {
  const answer = output === undefined ? text : JSON.stringify(output);
  if (status === "completed" && answer) print((process.stdout.isTTY ? safe(answer) : answer).replace(/\n$/, ""));
}

/** Prints an event, unless it is the harness's closing: a script finds the outcome on the last line. */
export function printEvent(event: HarnessEvent): void {
  if (event.type !== "close") printJson(event);
}

/** Prints an outcome as the event that announces it. */
export function printOutcome(lane: string, outcome: Outcome): void {
  printJson({ type: outcome.status === "suspended" ? "run_suspend" : "run_end", lane, runId: outcome.runId, outcome });
}

/** Gives the command that settles a call. */
type SettleCommand = (callId: string, verdict: string) => string;

export function settleCommand(session: string, { store }: Options): SettleCommand {
  return (callId, verdict) => commandLine(["settle", callId, `--${verdict}`], session, { store });
}

/** Each uncertain call, and the commands that settle it. */
export function uncertainLines(calls: readonly (CallInfo & { steps?: string[] })[], command: SettleCommand): string[] {
  return calls.flatMap((call) => [
    `Uncertain: ${describeCall(call, 300)}${call.steps ? `, in its step ${call.steps.join(" and ")},` : ""} may or may not have taken effect. Check, and then say which:`,
    ...["done", "not-run"].map((verdict) => `  ${command(call.callId, verdict)}`),
  ]);
}

/** What an outcome holds that a user must not miss, however the run ended. */
export function warningsOf(outcome: Outcome, settle: SettleCommand): string[] {
  const { uncertain = [], unconsumed = [], stopReason } = outcome;
  return [
    ...uncertainLines(uncertain, settle),
    ...(unconsumed.length > 0 ? [`Queued messages that were dropped: ${unconsumed.length}.`] : []),
    ...(stopReason === "length" ? ["The reply was cut off by the model's output limit."] : []),
  ];
}

/** The outcome with the calls that are uncertain now: its own, and those of earlier runs that it waits to repeat. */
export async function withUnsettled(session: Session, outcome: Outcome): Promise<Outcome> {
  const { uncertain = [], pending = [] } = outcome;
  if (uncertain.length + pending.length === 0) return outcome;
  const concerns = ({ callId }: CallInfo) =>
    uncertain.some((call) => call.callId === callId) || pending.some((call) => call.repeats === callId);
  return { ...outcome, uncertain: (await session.uncertainCalls()).filter(concerns) };
}

/**
 * Says on stderr how an operation ended and what to do next, and returns the exit status for it. `wordsOf` turns a
 * command that would go on with it into the one to offer.
 */
export function reportOutcome(
  outcome: Outcome,
  session: string,
  options: Options,
  wordsOf = (words: string[]) => words,
) {
  const { status, usage, error } = outcome;
  for (const warning of warningsOf(outcome, settleCommand(session, options))) note(warning, "yellow");
  if (status === "completed") note(usage.input + usage.output > 0 ? `Done: ${describeUsage(usage)}.` : "Done.", "dim");
  else if (status === "aborted") note("Aborted.");
  else if (status === "declined") note("belay: A hook declined it.");
  else if (status === "suspended") {
    const wait = waitOf(outcome);
    note(
      `Suspended${usage.input + usage.output > 0 ? ` after ${describeUsage(usage)}` : ""}. ${wait?.resuming ?? ""}`.trim(),
    );
    for (const line of wait?.lines ?? []) note(`It ${line}`);
    const commands = (wait?.commands ?? [["resume"]]).map((words) => commandLine(wordsOf(words), session, options));
    if (options.store?.toLowerCase() === "memory") note("It cannot go on: --store memory ends with this process.");
    else for (const command of commands) note(`  ${command}`, "bold");
  }
  if (error) note(`belay: ${explain(error)}`, "red");
  return STATUS[status];
}

/** One status for several operations: the one that needs the most attention. */
export function worstOf(statuses: readonly number[]): number {
  return [EXIT.aborted, EXIT.failed, EXIT.usage, EXIT.suspended].find((status) => statuses.includes(status)) ?? 0;
}
