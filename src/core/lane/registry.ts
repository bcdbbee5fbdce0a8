import { AgentHarnessError } from "../ports/index.js";
import type { Runtime } from "../runtime.js";
import { Context } from "../session/context.js";
import { LaneController } from "./controller.js";
import type { LaneDesk } from "./desk.js";
import { Journal } from "./journal.js";
import { idleAt } from "./state.js";

/** How many lanes that are not at work stay in memory. */
const RESTING_LANES = 128;

/** Knows every lane by name, and keeps in memory only those in recent use. */
export class LaneRegistry {
  readonly #lanes: Map<string, LaneController | undefined>;
  readonly #resting = new Set<LaneDesk>();

  constructor(
    private readonly runtime: Runtime,
    names: Iterable<string>,
  ) {
    this.#lanes = new Map(Array.from(names, (name) => [name, undefined]));
  }

  names(): string[] {
    return [...this.#lanes.keys()];
  }

  find(name: string): LaneController | undefined {
    if (!this.#lanes.has(name)) return undefined;
    const lane = this.#lanes.get(name) ?? new LaneController(this.runtime, name);
    this.#lanes.set(name, lane);
    return lane;
  }

  get(name: string): LaneController {
    const lane = this.find(name);
    if (lane) return lane;
    throw new AgentHarnessError("lane_not_found", `There is no lane ${JSON.stringify(name)}. createLane makes one.`);
  }

  create(name: string, leafId: string | null = null, context = new Context()): LaneController {
    const { log, events } = this.runtime;
    this.runtime.assertRunning();
    if (this.#lanes.has(name))
      throw new AgentHarnessError("lane_exists", `There is a lane ${JSON.stringify(name)} already.`);
    const journal = new Journal(log, events, name, idleAt(leafId), context);
    journal.checkpoint();
    journal.emit({ type: "lane_created", leafId });
    const lane = new LaneController(this.runtime, name, journal);
    this.#lanes.set(name, lane);
    this.rest(lane);
    return lane;
  }

  /** Notes that a lane is loaded and may have nothing to do. The one that has rested longest is unloaded. */
  rest(lane: LaneDesk): void {
    this.#resting.delete(lane);
    this.#resting.add(lane);
    if (this.#resting.size <= RESTING_LANES) return;
    const [oldest = lane] = this.#resting;
    this.#resting.delete(oldest);
    oldest.unloadIfResting();
  }
}
