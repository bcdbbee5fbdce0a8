import { needsOnlyConsent } from "../agent/guards.js";
import type { Lane } from "../core/lane/lane.js";
import type { Outcome, PendingCall } from "../core/session/records.js";
import { applyChoices, type CommandAgent, withAgent } from "./agent.js";
import { commandLine } from "./command-line.js";
import { EXIT, reportError } from "./errors.js";
import type { Options } from "./options.js";
import { preview } from "./preview.js";
import { Progress } from "./progress.js";
import { askOnTerminal } from "./question.js";
import { printAnswer, printEvent, printOutcome, reportOutcome, STOPPING, withUnsettled } from "./report.js";
import { note } from "./terminal.js";

/** Runs a command's operations in the foreground: shows them, asks their questions, and answers to signals. */
export class Runner {
  readonly #progress = new Progress();
  readonly #stopped = new AbortController();
  #stoppedBy: "abort" | "close" | undefined;
  #lane: Lane | undefined;

  private constructor(readonly agent: CommandAgent) {
    agent.harness.subscribe(agent.options.json ? printEvent : this.#progress.listener);
    process.on("SIGINT", () => this.#stop("abort"));
    for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => this.#stop("close"));
  }

  /** Lends `work` a runner on the session that the options name, and returns its exit status. */
  static open(options: Options, create: boolean, work: (runner: Runner) => Promise<number>): Promise<number> {
    return withAgent(options, create, async (agent) => {
      const runner = new Runner(agent);
      try {
        return await work(runner);
      } catch (error) {
        runner.#progress.endLine();
        const unstarted = runner.#stoppedBy && error === runner.#stopped.signal.reason;
        if (unstarted && runner.#stoppedBy === "abort") return EXIT.aborted;
        if (!unstarted && (error as { code?: string })?.code !== "harness_closed") throw error;
        note(`Stopped. Go on with:\n  ${commandLine(["resume"], agent.harness.session.id, options)}`);
        return EXIT.suspended;
      }
    });
  }

  /** Turns one lane's refusal into a status, so that the other lanes can go on. A signal stops them all. */
  readonly tolerate = (error: unknown): number => {
    if (this.#stoppedBy) throw error;
    return reportError(error);
  };

  /** Takes an operation as far as it can go now, reports on it, and returns its exit status. */
  async drive(lane: Lane, start: () => Promise<Outcome>, { answer = true } = {}): Promise<number> {
    const { harness, options } = this.agent;
    await applyChoices(this.agent, lane);
    this.#stopped.signal.throwIfAborted();
    this.#lane = lane;
    this.#progress.follow(process.stdout.isTTY && process.stderr.isTTY ? lane.name : undefined);
    let heard = false;
    const unsubscribe = harness.subscribe(({ type }) => (heard ||= type === "run_end" || type === "run_suspend"));
    const outcome = await this.#settle(lane, await start()).finally(unsubscribe);
    this.#progress.endLine();
    if (options.json) {
      // An outcome that was stored earlier comes with no event.
      if (!heard) printOutcome(lane.name, outcome);
    } else if (outcome.text !== this.#progress.shown) {
      if (answer) printAnswer(outcome);
      else if (outcome.status === "completed") note(outcome.text);
    }
    return reportOutcome(await withUnsettled(harness.session, outcome), harness.session.id, options);
  }

  /** Answers requests for approval for as long as `--yes` or a user at a terminal can. */
  async #settle(lane: Lane, outcome: Outcome): Promise<Outcome> {
    const { harness, options } = this.agent;
    for (;;) {
      const [call, ...others] = outcome.pending ?? [];
      const covered = options.yes ? outcome.pending?.find((it) => needsOnlyConsent(harness, it)) : undefined;
      const approved = covered ? true : call && (await this.#ask(call));
      if (this.#stoppedBy === "abort" && outcome.status === "suspended")
        return (await lane.abort()) ?? this.#ended(lane, outcome);
      if (!call || approved === undefined) {
        for (const other of others) await this.#show(other);
        return outcome;
      }
      outcome = await (approved ? lane.approve((covered ?? call).callId) : lane.deny(call.callId));
    }
  }

  async #ended(lane: Lane, last: Outcome): Promise<Outcome> {
    await lane.waitForIdle();
    return (await this.agent.harness.session.getOutcome(last.runId, lane.name)) ?? last;
  }

  async #show(call: PendingCall): Promise<void> {
    process.stderr.write(`${await preview(this.agent, call)}\n`);
  }

  /** Undefined if there is nobody to ask, or they leave without an answer. */
  async #ask(call: PendingCall): Promise<boolean | undefined> {
    await this.#show(call);
    const choice = await askOnTerminal("Allow it?", ["yes", "no", "later"], this.#stopped.signal);
    return choice === "yes" || choice === "no" ? choice === "yes" : undefined;
  }

  #stop(how: "abort" | "close"): void {
    // Leaving at once is as safe as a crash.
    if (this.#stoppedBy) process.exit(how === "abort" ? EXIT.aborted : EXIT.suspended);
    this.#stoppedBy = how;
    this.#stopped.abort();
    this.#progress.endLine();
    if (how === "close") note(STOPPING, "dim");
    // Whatever goes wrong here also reaches the operation that is being driven.
    (how === "abort" ? this.#lane?.abort() : this.agent.harness.close())?.catch(() => {});
  }
}
