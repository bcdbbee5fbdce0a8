import { Lifetime } from "./effects/lifetime.js";
import { acknowledge } from "./effects/sync.js";
import { HookDispatch, type Hooks } from "./hooks/dispatch.js";
import { childrenOf } from "./lane/children.js";
import { Lane } from "./lane/lane.js";
import { LaneRegistry } from "./lane/registry.js";
import type { Shared } from "./lane/slot.js";
import { check } from "./ports/check.js";
import type { Tool } from "./ports/index.js";
import { offerSkills } from "./prompt/skills.js";
import type { Listener } from "./session/events.js";
import { errorInfo } from "./session/records.js";
import { findEntry } from "./session/tree.js";
import { attach, internalsOf, type Session } from "./session.js";
import { Models } from "./setup/models.js";
import { checkLimits, type LaneOptions, MAX_DELAY_MS, resolveOptions } from "./setup/options.js";
import { type Profile, Toolbox } from "./setup/toolbox.js";
import { listLanes, MAIN } from "./state/checkpoint.js";
import { Claims } from "./state/claims.js";
import { Context } from "./state/context.js";
import { parentLaneOf } from "./state/status.js";
import { checkName, checkNoOptions } from "./values/input.js";

/** Adds hooks and tools to a harness. It is the default export of an extension's module. */
export type Extension = (harness: AgentHarness) => unknown;

/** What a harness is made of. */
export interface HarnessOptions extends LaneOptions {
  /** The harness becomes its one writer, and closes it. */
  session: Session;
  /** Applied in order, before anything runs. */
  extensions?: readonly Extension[];
}

const CLOSE_GRACE_MS = 10_000;

/** Runs agents on a session. It is also that session's `main` lane. */
export class AgentHarness extends Lane {
  readonly session: Session;
  readonly hooks: Hooks;
  readonly #shared: Shared;
  readonly #lanes: LaneRegistry;
  readonly #skillTools: Tool[];
  #closed: Promise<void> | undefined;

  private constructor(session: Session, lanes: LaneRegistry, skillTools: Tool[]) {
    super(lanes.get(MAIN));
    this.session = session;
    this.hooks = lanes.shared.hooks;
    this.#shared = lanes.shared;
    this.#lanes = lanes;
    this.#skillTools = skillTools;
  }

  /** Writes nothing and starts nothing. `suspended` holds the lanes that have an operation to resume or abort. */
  static async create(options: HarnessOptions): Promise<{ harness: AgentHarness; suspended: Lane[] }> {
    const { session, extensions = [], ...laneOptions } = options ?? {};
    const resolved = resolveOptions({ ...laneOptions, now: laneOptions.now ?? internalsOf(session).now });
    const attachment = attach(session);
    const { log, events, detach } = attachment;
    try {
      const lanes = await listLanes(log);
      const claims = await Claims.load(log, lanes);
      attachment.claims = claims;
      const { model, systemPrompt = "", thinkingLevel, tools = [] } = resolved;
      const skills = offerSkills(resolved.skills);
      const toolbox = new Toolbox(tools, skills.tools);
      const profile: Profile = { model, systemPrompt, thinkingLevel, skillList: skills.prompt, toolbox };
      const { writer } = log;
      const lifetime = new Lifetime();
      const hooks = new HookDispatch(() => [...new Set(profile.toolbox.withChildTools().map(({ name }) => name))]);
      const parts = { log, writer, events, claims, hooks, lifetime, profile, childrenOf };
      const registry = new LaneRegistry({ ...parts, options: resolved, models: new Models(resolved) }, lanes.keys());
      attachment.journals = () => registry.journals();
      writer.held = resolved.pauseAll;
      writer.onFault = (error) => {
        lifetime.fail(error);
        events.emit(MAIN, { type: "fault", error: errorInfo(error) });
      };

      const harness = new AgentHarness(session, registry, skills.tools);
      for (const extension of extensions) {
        check(typeof extension === "function", "An extension must be a function that takes the harness.");
        await extension(harness);
      }
      const open = [...lanes].filter(([, operation]) => operation && parentLaneOf(operation) === undefined);
      return { harness, suspended: open.map(([name]) => harness.lane(name)) };
    } catch (error) {
      detach();
      throw error;
    }
  }

  /** A lane that exists. Throws `lane_not_found`. */
  lane(name: string): Lane {
    return new Lane(this.#lanes.get(name));
  }

  /** Every lane's name. */
  lanes(): string[] {
    return this.#lanes.names();
  }

  /** Makes a lane that goes on from an entry or, without one, starts an empty conversation. */
  async createLane(name: string, parentEntryId: string | null = null, ...none: []): Promise<Lane> {
    checkNoOptions("createLane", none);
    const { log, lifetime } = this.#shared;
    checkName(name, "A lane's name");
    lifetime.assertRunning();
    if (parentEntryId !== null) await findEntry(log, parentEntryId);
    const { slot } = this.#lanes.create(
      name,
      parentEntryId,
      parentEntryId === null ? undefined : await Context.load(log, parentEntryId),
    );
    await acknowledge(log.writer);
    return new Lane(slot);
  }

  /** Sends every lane's events to a listener. Returns a function that stops them. */
  subscribe(listener: Listener): () => void {
    check(typeof listener === "function", "A listener must be a function.");
    return this.#shared.events.subscribe(listener);
  }

  /** The harness's tools, active or not. */
  getTools(): Tool[] {
    return [...this.#shared.profile.toolbox.tools];
  }

  /** Replaces the tools of every lane, from its next request on. Tools are code, so this is not stored. */
  setTools(tools: readonly Tool[]): void {
    this.#shared.profile.toolbox = new Toolbox(tools, this.#skillTools);
  }

  /** Adds one tool to the others. */
  addTool(tool: Tool): void {
    this.setTools([...this.getTools(), tool]);
  }

  /** Starts nothing new, gives running tools `graceMs` (10 seconds), and closes the session. Open runs stay resumable. */
  async close(options: { graceMs?: number } = {}): Promise<void> {
    const { lifetime, log, events } = this.#shared;
    const idle = lifetime.close(checkLimits("close", options, ["graceMs"], MAX_DELAY_MS).graceMs ?? CLOSE_GRACE_MS);
    this.#closed ??= idle.then(() => log.close()).finally(() => events.close(MAIN));
    await this.#closed;
  }
}
