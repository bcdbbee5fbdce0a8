import { HookDispatch } from "../hooks/dispatch.js";
import type { EventBus } from "./events.js";
import type { Claims } from "./lane/claims.js";
import type { Drive, Profile } from "./lane/drive.js";
import type { Effects } from "./lane/effects.js";
import { errorInfo } from "./lane/interruptions.js";
import { MAIN } from "./lane/recovery.js";
import { LaneRegistry } from "./lane/registry.js";
import { Models } from "./models.js";
import type { ResolvedOptions } from "./options.js";
import { AgentHarnessError, type BelayError, type Tool } from "./ports/index.js";
import { offerSkills } from "./prompt/skills.js";
import type { Log } from "./session/log.js";
import { Toolbox } from "./toolbox.js";

/** What the lanes of one harness share. */
export class Runtime {
  readonly hooks = new HookDispatch();
  readonly lanes: LaneRegistry;
  readonly models: Models;
  readonly profile: Profile;
  /** The operations that are being worked on. */
  readonly drives = new Set<Drive>();
  /** The boundaries of the prompts that `before_run` is looking at. */
  readonly screenings = new Set<Effects>();
  /** Why nothing new may start: the harness was closed, or a write failed. */
  halted: BelayError | undefined;
  readonly #skillTools: Tool[];
  #closed: Promise<void> | undefined;

  constructor(
    readonly log: Log,
    readonly events: EventBus,
    readonly claims: Claims,
    readonly options: ResolvedOptions,
    laneNames: Iterable<string>,
  ) {
    const { model, systemPrompt = "", thinkingLevel, tools = [] } = options;
    const skills = offerSkills(options.skills);
    this.#skillTools = skills.tools;
    this.profile = { model, systemPrompt, thinkingLevel, skillList: skills.prompt, toolbox: this.toolbox(tools) };
    this.models = new Models(options);
    this.lanes = new LaneRegistry(this, laneNames);
    log.writer.held = options.pauseAll;
    log.writer.onFault = (error) => {
      this.halted = error;
      this.#interrupt("cut");
      events.emit(MAIN, { type: "fault", error: errorInfo(error) });
    };
  }

  toolbox(tools: readonly Tool[]): Toolbox {
    return new Toolbox(tools, this.#skillTools);
  }

  /** What is wrong with a guard that names no tool, if there is one. */
  misspeltGuard(): string | undefined {
    return this.hooks.misspeltGuard(() => this.profile.toolbox.allNames());
  }

  assertRunning(): void {
    if (this.halted) throw this.halted;
  }

  /** Starts nothing new, and gives running tools `graceMs` to finish. A second call can only shorten that. */
  close(graceMs: number): Promise<void> {
    this.halted ??= new AgentHarnessError("harness_closed", "The harness is closed. Open the session again to go on.");
    this.#interrupt(graceMs > 0 ? "close" : "cut");
    const timer = setTimeout(() => this.#interrupt("cut"), graceMs);
    this.#closed ??= Promise.allSettled([...this.drives].map((drive) => drive.done)).then(() => this.log.close());
    return this.#closed.finally(() => clearTimeout(timer));
  }

  #interrupt(why: "close" | "cut"): void {
    for (const drive of this.drives) drive.effects.interrupt(why);
    for (const effects of this.screenings) effects.interrupt(why);
  }
}
