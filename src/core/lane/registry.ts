import { AgentHarnessError } from "../ports/index.js";
import type { Runtime } from "../runtime.js";
import { Context } from "../session/context.js";
import { LaneController } from "./controller.js";
import type { LaneDesk } from "./desk.js";
import { Journal } from "./journal.js";
import { idleAt } from "./state.js";

/** Lanes that are not at work stay in memory up to about this many tokens, each counting for a few thousand at least. */
const RESTING_TOKENS = 2_000_000;
const LANE_TOKENS = 4000;

/** Knows every lane by name, and keeps in memory only those in recent use. */
export class LaneRegistry {
  readonly #lanes: Map<string, LaneController | undefined>;
  /** With the tokens that each was counted as, oldest first. */
  readonly #resting = new Map<LaneDesk, number>();
  #restingTokens = 0;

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

  /** Notes that a lane is loaded and may have nothing to do. Those that have rested longest are unloaded. */
  rest(lane: LaneDesk): void {
    this.#forget(lane);
    const tokens = LANE_TOKENS + lane.loadedTokens;
    this.#restingTokens += tokens;
    for (const oldest of this.#resting.keys()) {
      if (this.#restingTokens <= RESTING_TOKENS) break;
      this.#forget(oldest);
      oldest.unloadIfResting();
    }
    this.#resting.set(lane, tokens);
  }

  #forget(lane: LaneDesk): void {
    this.#restingTokens -= this.#resting.get(lane) ?? 0;
    this.#resting.delete(lane);
  }
}
