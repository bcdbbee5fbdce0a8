import type { Hooks } from "../hooks/dispatch.js";
import type { Listener } from "./events.js";
import { check, checkName, checkNoOptions } from "./input.js";
import { Claims } from "./lane/claims.js";
import { Lane } from "./lane/lane.js";
import { listLanes, MAIN } from "./lane/recovery.js";
import { parentLaneOf } from "./lane/status.js";
import { checkLimits, type LaneOptions, MAX_DELAY_MS, resolveOptions } from "./options.js";
import type { Tool } from "./ports/index.js";
import { Runtime } from "./runtime.js";
import { Context } from "./session/context.js";
import { attach, type Session } from "./session/session.js";
import { findEntry } from "./session/tree.js";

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
  readonly #runtime: Runtime;

  private constructor(session: Session, runtime: Runtime) {
    super(runtime.lanes.get(MAIN));
    this.session = session;
    this.hooks = runtime.hooks;
    this.#runtime = runtime;
  }

  /** Writes nothing and starts nothing. `suspended` holds the lanes that have an operation to resume or abort. */
  static async create(options: HarnessOptions): Promise<{ harness: AgentHarness; suspended: Lane[] }> {
    const { session, extensions = [], ...laneOptions } = options ?? {};
    const resolved = resolveOptions(laneOptions);
    const attachment = attach(session);
    const { log, events, detach } = attachment;
    try {
      const lanes = await listLanes(log);
      const claims = await Claims.load(log, lanes);
      attachment.claims = claims;
      const harness = new AgentHarness(session, new Runtime(log, events, claims, resolved, lanes.keys()));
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
    return new Lane(this.#runtime.lanes.get(name));
  }

  /** Every lane's name. */
  lanes(): string[] {
    return this.#runtime.lanes.names();
  }

  /** Makes a lane that goes on from an entry or, without one, starts an empty conversation. */
  async createLane(name: string, parentEntryId: string | null = null, ...none: []): Promise<Lane> {
    checkNoOptions("createLane", none);
    const { log, lanes } = this.#runtime;
    checkName(name, "A lane's name");
    this.#runtime.assertRunning();
    if (parentEntryId !== null) await findEntry(log, parentEntryId);
    const lane = lanes.create(
      name,
      parentEntryId,
      parentEntryId === null ? undefined : await Context.load(log, parentEntryId),
    );
    await log.writer.commit(true);
    return new Lane(lane);
  }

  /** Sends every lane's events to a listener. Returns a function that stops them. */
  subscribe(listener: Listener): () => void {
    check(typeof listener === "function", "A listener must be a function.");
    return this.#runtime.events.subscribe(listener);
  }

  /** The harness's tools, active or not. */
  getTools(): Tool[] {
    return [...this.#runtime.profile.toolbox.tools];
  }

  /** Replaces the tools of every lane, from its next request on. Tools are code, so this is not stored. */
  setTools(tools: readonly Tool[]): void {
    this.#runtime.profile.toolbox = this.#runtime.toolbox(tools);
  }

  /** Adds one tool to the others. */
  addTool(tool: Tool): void {
    this.setTools([...this.getTools(), tool]);
  }

  /** Starts nothing new, gives running tools `graceMs` (10 seconds), and closes the session. Open runs stay resumable. */
  async close(options: { graceMs?: number } = {}): Promise<void> {
    await this.#runtime.close(checkLimits("close", options, ["graceMs"], MAX_DELAY_MS).graceMs ?? CLOSE_GRACE_MS);
  }
}
