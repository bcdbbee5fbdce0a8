import { needsOnlyConsent } from "../../agent/guards.js";
import type { Lane } from "../../core/lane/lane.js";
import type { Outcome } from "../../core/session/records.js";
import type { CommandAgent } from "../agent.js";
import { explain } from "../errors.js";
import { preview } from "../preview.js";
import { warningsOf } from "../report.js";
import { note, oneLine } from "../terminal.js";
import { waitOf } from "../waits.js";
import type { Controls, Screen } from "./screen.js";
import type { SlashCommand } from "./slash-commands.js";
import type { View } from "./view.js";

export const isYes = (text: string) => /^y(es)?$/i.test(text);
export const isNo = (text: string) => /^no?$/i.test(text);

/** Turns what a user types into calls on a lane. */
export class Chat implements Controls {
  #working: Promise<void> | undefined;
  #answer: ((text: string | undefined) => void) | undefined;

  constructor(
    private readonly parts: { agent: CommandAgent; lane: Lane; screen: Screen; view: View },
    private readonly commands: ReadonlyMap<string, SlashCommand>,
    readonly quit: () => void,
  ) {}

  submit(text: string): void {
    if (text) this.#take(text).catch((error) => this.#complain(error));
  }

  interrupt(key: "escape" | "ctrl-c"): void {
    if (this.#answer) this.#answer(undefined);
    else if (this.#working) this.parts.lane.abort().catch(() => {});
    else if (key === "ctrl-c") this.quit();
    else this.operate(() => this.parts.lane.abort());
  }

  /** Runs an operation to its end, with its questions, while the user goes on typing. */
  operate(start: () => ReturnType<SlashCommand["run"]>): void {
    const { screen, view } = this.parts;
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

  async #take(text: string): Promise<void> {
    const { lane, screen, view } = this.parts;
    const [, name = "", rest = ""] = /^(\/[^\s/]+)(?:\s+(.*))?$/s.exec(text) ?? [];
    const command = this.commands.get(name);
    if (name && !command) throw new Error(`There is no command ${name}. /help lists them.`);
    if (command && !command.operates) {
      await command.run(rest);
      return view.refresh();
    }
    if (command && this.#working) throw new Error(`${name} must wait until this run ends. Esc aborts it.`);
    if (command) return this.operate(() => command.run(rest));
    if (this.#answer) return this.#answer(text);
    if (!this.#working) return this.operate(() => lane.prompt(text).catch((error) => this.#handBack(text, error)));
    try {
      await lane.steer(text);
      screen.update({ activity: `Queued: ${oneLine(text, 60)}` });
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

  async #settle(first: Outcome | undefined): Promise<void> {
    const { agent, lane, screen } = this.parts;
    let outcome = first;
    for (let call = outcome?.pending?.[0]; call; call = outcome?.pending?.[0]) {
      const covered = agent.options.yes && needsOnlyConsent(agent.harness, call);
      if (!covered) screen.say(await preview(agent, call));
      const answer = covered ? "yes" : await this.ask("Allow it? y, n, or say what to do instead. Esc aborts.");
      if (answer === undefined) outcome = await lane.abort();
      else if (isYes(answer)) outcome = await lane.approve(call.callId);
      else outcome = await lane.deny(call.callId, isNo(answer) ? undefined : answer);
    }
    screen.endStream();
    if (!outcome) return;
    for (const warning of warningsOf(outcome, (id, verdict) => `/settle ${id} ${verdict}`)) note(warning, "yellow");
    if (outcome.error) note(explain(outcome.error), "red");
    if (outcome.status === "aborted") note("Aborted.", "yellow");
    if (outcome.status === "declined") note("A hook declined it.", "yellow");
    const wait = waitOf(outcome);
    if (wait) note(`The run waits ${wait.what}. /resume goes on, and Esc aborts.`, "yellow");
  }

  #complain(error: unknown): void {
    if ((error as { code?: string }).code !== "harness_closed") note(explain(error), "red");
  }
}
