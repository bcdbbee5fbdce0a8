import { goOn } from "../agent/allowances.js";
import { ASK_USER } from "../agent/ask-user.js";
import { DEFERRED_POLL_MS, type Standing, sleepUntil, standingOf } from "../agent/standing.js";
import type { Lane } from "../core/lane/lane.js";
import type { Outcome, PendingCall } from "../core/session/records.js";
import { waitsForCaller } from "../core/state/wait.js";
import { applyChoices, type CommandAgent, withAgent } from "./agent.js";
import { commandLine } from "./command-line.js";
import { EXIT, explain, reportError } from "./errors.js";
import type { Options } from "./options.js";
import { preview } from "./preview.js";
import { Progress } from "./progress.js";
import { askOnTerminal, readOnTerminal } from "./question.js";
import { printAnswer, printEvent, printOutcome, reportOutcome, STOPPING, withUnsettled, worstOf } from "./report.js";
import { note, safe } from "./terminal.js";
import { describeWait } from "./waits.js";

/** Runs a command's operations in the foreground: shows them, asks their questions, and answers to signals. */
export class Runner {
  readonly #progress = new Progress();
  readonly #stopped = new AbortController();
  #stoppedBy: "abort" | "close" | undefined;
  #lane: Lane | undefined;
  #aborting: Promise<Outcome | undefined> | undefined;
  /** The runs whose outcome has been among the events. */
  readonly #announced = new Set<string | undefined>();

  private constructor(readonly agent: CommandAgent) {
    agent.harness.subscribe(agent.options.json ? printEvent : this.#progress.listener);
    agent.harness.subscribe(
      ({ type, runId }) => (type === "run_end" || type === "run_suspend") && this.#announced.add(runId),
    );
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

  /** Takes a lane as far as it can go now, with its background calls. Reports on it, and returns its exit status. */
  async drive(lane: Lane, start: () => Promise<Outcome>, { answer = true } = {}): Promise<number> {
    const { harness } = this.agent;
    await applyChoices(this.agent, lane);
    this.#stopped.signal.throwIfAborted();
    this.#lane = lane;
    this.#progress.follow(process.stdout.isTTY && process.stderr.isTTY ? lane.name : undefined);
    const statuses: number[] = [];
    for (let outcome = await start(); ; ) {
      const isBackground = harness.lanes().includes(`${lane.name}/${outcome.runId}`);
      const hasEnded = outcome.status !== "suspended" && !isBackground;
      if (hasEnded) statuses.push(await this.#report(lane, outcome, answer));
      // Closing would cut off a background call that is still at work.
      if (!this.#stoppedBy) await lane.waitForIdle();
      const standing = this.#stoppedBy ? undefined : await standingOf(harness.session, lane.name);
      const next = standing && (await this.#goOn(lane, standing));
      if (next) {
        outcome = next;
        continue;
      }
      const isOver = hasEnded && !(standing ? standing.isOpen : outcome.background);
      if (isOver) return worstOf(statuses);
      if (this.#stoppedBy === "abort") {
        const aborted = await this.#aborting;
        await lane.abort();
        return aborted && !hasEnded ? this.#report(lane, aborted, answer) : EXIT.aborted;
      }
      this.#stopped.signal.throwIfAborted();
      const { runId, text, usage, uncertain } = outcome;
      const left = { status: "suspended", runId, text, usage, ...standing?.suspension } as const;
      if (standing?.isOpen) statuses.push(await this.#report(lane, hasEnded ? left : { ...left, uncertain }, answer));
      return worstOf(statuses);
    }
  }

  async #report(lane: Lane, outcome: Outcome, isAnswer: boolean): Promise<number> {
    const { harness, options } = this.agent;
    this.#progress.endLine();
    if (options.json) {
      // An outcome that was stored earlier comes with no event.
      if (!this.#announced.has(outcome.runId)) printOutcome(lane.name, outcome);
    } else if (outcome.text !== this.#progress.shown) {
      if (isAnswer) printAnswer(outcome);
      else if (outcome.status === "completed") note(outcome.text);
    }
    const current = this.#stoppedBy === "close" ? outcome : await withUnsettled(harness.session, outcome);
    return reportOutcome(current, harness.session.id, options);
  }

  /** Does the next thing that `--yes`, `--wait` or a user at a terminal can. Undefined if there is none. */
  async #goOn(lane: Lane, standing: Standing): Promise<Outcome | undefined> {
    const { options } = this.agent;
    const { signal } = this.#stopped;
    const { suspension, question, hasResult } = standing;
    if (hasResult || suspension?.pending) {
      return goOn(this.agent, lane, standing, async (call, mayAllowAlways) => {
        await this.#show(call);
        const choices = mayAllowAlways
          ? (["yes", "no", "always", "later"] as const)
          : (["yes", "no", "later"] as const);
        const choice = await askOnTerminal("Allow it?", choices, signal);
        if (choice && choice !== "later") return choice;
        for (const other of suspension?.pending?.slice(1) ?? []) await this.#show(other);
        return undefined;
      });
    }
    if (question) {
      const text = await readOnTerminal(
        `${safe(question.text)}\nAnswer, or Ctrl-D for later: `,
        (it) => it || undefined,
        signal,
      );
      if (text) return lane.signal(ASK_USER, text, { callId: question.callId }).then(() => lane.resume());
    } else if (options.wait && suspension && !waitsForCaller(suspension)) {
      // Nobody else could answer meanwhile, since this process holds the session. So only time is waited for.
      const { wakeAt = Date.now() + DEFERRED_POLL_MS, error } = suspension;
      note(`It ${describeWait(suspension).lines[0]}${error ? `: ${explain(error)}` : ""}`, "dim");
      await sleepUntil(wakeAt, signal);
      if (!signal.aborted) return lane.resume();
    }
    return undefined;
  }

  async #show(call: PendingCall): Promise<void> {
    process.stderr.write(`${await preview(this.agent, call)}\n`);
  }

  #stop(how: "abort" | "close"): void {
    // Leaving at once is as safe as a crash.
    if (this.#stoppedBy) process.exit(how === "abort" ? EXIT.aborted : EXIT.suspended);
    this.#stoppedBy = how;
    this.#stopped.abort();
    this.#progress.endLine();
    if (how === "close") note(STOPPING, "dim");
    // Whatever goes wrong here also reaches the operation that is being driven.
    if (how === "abort") this.#aborting = this.#lane?.abort().catch(() => undefined);
    else this.agent.harness.close().catch(() => {});
  }
}
