import { goOn, type Verdict } from "../../agent/allowances.js";
import { ASK_USER } from "../../agent/ask-user.js";
import { sleepUntil, standingOf } from "../../agent/standing.js";
import type { Lane } from "../../core/lane/lane.js";
import { textOf } from "../../core/ports/index.js";
import type { Outcome, PendingCall, Suspension } from "../../core/session/records.js";
import type { CommandAgent } from "../agent.js";
import { explain } from "../errors.js";
import { preview } from "../preview.js";
import { warningsOf } from "../report.js";
import { note } from "../terminal.js";
import { describeWait } from "../waits.js";
import { drawMarkdown } from "./markdown.js";
import type { Controls, Screen } from "./screen.js";
import type { SlashCommand } from "./slash-commands.js";
import type { View } from "./view.js";

export const isYes = (text: string) => /^y(es)?$/i.test(text);
export const isNo = (text: string) => /^no?$/i.test(text);

/** Turns what a user types into calls on a lane. */
export class Chat implements Controls {
  #working: Promise<void> | undefined;
  #answer: ((text: string | undefined) => void) | undefined;
  /** Ends the wait for a wake time. */
  #sleep = new AbortController();
  #isClosed = false;
  #wokeAt: number | undefined;

  constructor(
    private readonly parts: { agent: CommandAgent; lane: Lane; screen: Screen; view: View },
    private readonly commands: ReadonlyMap<string, SlashCommand>,
    readonly quit: () => void,
  ) {}

  submit(text: string, isAnswer: boolean): void {
    if (!text) return;
    if (isAnswer && this.#answer && !text.startsWith("/")) return void this.#answer(text);
    this.parts.screen.input.remember(text);
    this.#take(text, isAnswer).catch((error) => this.#complain(error));
  }

  /** Starts nothing more. */
  close(): void {
    this.#isClosed = true;
    this.#sleep.abort();
  }

  interrupt(key: "escape" | "ctrl-c"): void {
    if (this.#answer) this.#answer(undefined);
    else if (this.#working) this.parts.lane.abort().catch(() => {});
    else if (key === "ctrl-c") this.quit();
    else this.operate(() => this.parts.lane.abort());
  }

  /** Runs an operation to its end, with its questions, while the user goes on typing. */
  operate(start: () => ReturnType<SlashCommand["run"]>): void {
    if (this.#isClosed) return;
    const { screen, view } = this.parts;
    this.#sleep.abort();
    this.#sleep = new AbortController();
    screen.update({ activity: "Working…" });
    this.#working = (async () => this.#settle((await start()) ?? undefined))()
      .catch((error) => this.#complain(error))
      .finally(() => {
        this.#working = undefined;
        screen.update({ activity: "" });
        view.refresh().catch(() => {});
      });
  }

  /** Takes the next line as an answer. Undefined if the user presses Esc. */
  async ask(question: string): Promise<string | undefined> {
    this.parts.screen.update({ question, activity: "" });
    const answer = await new Promise<string | undefined>((resolve) => (this.#answer = resolve));
    this.#answer = undefined;
    this.parts.screen.update({ question: "" });
    return answer;
  }

  async #take(text: string, isAnswer = false): Promise<void> {
    const { lane, view } = this.parts;
    const [, name = "", rest = ""] = /^(\/[^\s/]+)(?:\s+(.*))?$/s.exec(text) ?? [];
    const command = this.commands.get(name);
    if (name && !command) throw new Error(`There is no command ${name}. /help lists them.`);
    if (command && !command.operates) {
      await command.run(rest);
      return view.refresh();
    }
    if (command && this.#working) throw new Error(`${name} must wait until this run ends. Esc aborts it.`);
    if (command) return this.operate(() => command.run(rest));
    if (isAnswer && this.#answer) return this.#answer(text);
    if (!this.#working) return this.operate(() => lane.prompt(text).catch((error) => this.#handBack(text, error)));
    try {
      await view.steer(text);
    } catch {
      // The run ended first, so this starts the next.
      await this.#working;
      await this.#take(text);
    }
  }

  /** A prompt that was refused returns to the input. */
  #handBack(text: string, error: unknown): never {
    this.parts.screen.type(text);
    throw error;
  }

  /** Reports an outcome, and goes on for as long as there is a result to tell the model or a question to ask. */
  async #settle(first: Outcome | undefined): Promise<void> {
    const { agent, lane, screen } = this.parts;
    for (let outcome = first; !this.#isClosed; ) {
      screen.endStream();
      if (outcome) this.#report(outcome);
      const standing = await standingOf(agent.harness.session, lane.name);
      const { suspension, question, hasResult } = standing;
      if (hasResult || suspension?.pending)
        outcome = (await goOn(agent, lane, standing, this.#askApproval)) ?? (await lane.abort());
      else if (question) outcome = await this.#askQuestion(question);
      else return this.#wait(suspension);
    }
  }

  /** Undefined if the user presses Esc. */
  readonly #askApproval = async (call: PendingCall, mayAllowAlways: boolean): Promise<Verdict | undefined> => {
    const { agent, screen } = this.parts;
    const always = mayAllowAlways ? `a (always for this ${call.toolName === "bash" ? "command" : "tool"}), ` : "";
    screen.say(await preview(agent, call));
    const answer = await this.ask(`Allow it? y, n, ${always}or say what to do. Esc aborts.`);
    if (answer === undefined) return undefined;
    if (!/^a(lways)?$/i.test(answer)) return isYes(answer) ? "yes" : isNo(answer) ? "no" : { reason: answer };
    if (mayAllowAlways) return "always";
    note("This request needs an answer of its own.", "yellow");
    return this.#askApproval(call, false);
  };

  async #askQuestion({ callId, text }: { callId: string; text: string }): Promise<Outcome | undefined> {
    const { lane, screen } = this.parts;
    screen.say(drawMarkdown(text));
    const answer = await this.ask("Type your answer. Esc aborts.");
    if (answer === undefined) return lane.abort();
    await lane.signal(ASK_USER, answer, { callId }).catch((error) => this.#handBack(answer, error));
    return lane.resume();
  }

  #report({ unconsumed = [], ...outcome }: Outcome): void {
    const unread = unconsumed.flatMap(({ messages }) => messages.map(({ content }) => textOf(content)));
    if (unread.length > 0) this.parts.screen.type(unread.join("\n"));
    for (const warning of warningsOf(outcome, (id, verdict) => `/settle ${id} ${verdict}`)) note(warning, "yellow");
    if (outcome.error) note(explain(outcome.error), "red");
    if (outcome.status === "aborted") note("Aborted.", "yellow");
    if (outcome.status === "declined") note("A hook declined it.", "yellow");
  }

  /** Says what is waited for, and goes on at its time. */
  #wait(suspension: Suspension | undefined): void {
    if (!suspension) return;
    for (const line of describeWait(suspension).lines) note(`It ${line}. /resume goes on, and Esc aborts.`, "yellow");
    const { wakeAt } = suspension;
    // A time at which resuming got nowhere is not tried again.
    if (wakeAt === undefined || wakeAt === this.#wokeAt) return;
    const { signal } = this.#sleep;
    sleepUntil(wakeAt, signal).then(() => {
      if (signal.aborted) return;
      this.#wokeAt = wakeAt;
      this.operate(() => this.parts.lane.resume());
    });
  }

  /** Takes up what a background call has come to, once nothing else is under way. */
  async catchUp(): Promise<void> {
    while (this.#working) await this.#working;
    this.operate(() => {});
  }

  #complain(error: unknown): void {
    if (!["harness_closed", "session_closed"].includes((error as { code: string }).code)) note(explain(error), "red");
  }
}
