import { AgentHarnessError } from "../ports/index.js";
import { Context } from "../state/context.js";
import { Journal } from "../state/journal.js";
import { idleAt } from "../state/state.js";
import { LaneSlot, type Shared } from "./slot.js";

/** Lanes that are not at work stay in memory up to about this many tokens, each counting for a few thousand at least. */
const IDLE_TOKENS = 2_000_000;
const LANE_TOKENS = 4000;

/** Knows every lane by name, and keeps in memory only those in recent use. */
export class LaneRegistry {
  readonly shared: Shared;
  readonly #lanes: Map<string, LaneSlot | undefined>;
  /** With the tokens that each was counted as, oldest first. */
  readonly #idle = new Map<LaneSlot, number>();
  #idleTokens = 0;

  constructor(parts: Omit<Shared, "lanes">, names: Iterable<string>) {
    this.shared = { ...parts, lanes: this };
    this.#lanes = new Map(Array.from(names, (name) => [name, undefined]));
  }

  names(): string[] {
    return [...this.#lanes.keys()];
  }

  /** The lanes that are in memory. */
  journals(): Journal[] {
    return [...this.#lanes.values()].flatMap((slot) => slot?.loaded ?? []);
  }

  find(name: string): LaneSlot | undefined {
    if (!this.#lanes.has(name)) return undefined;
    const lane = this.#lanes.get(name) ?? new LaneSlot(this.shared, name);
    this.#lanes.set(name, lane);
    return lane;
  }

  get(name: string): LaneSlot {
    const lane = this.find(name);
    if (lane) return lane;
    throw new AgentHarnessError("lane_not_found", `There is no lane ${JSON.stringify(name)}. createLane makes one.`);
  }

  create(name: string, leafId: string | null = null, context = new Context()) {
    const { log, events } = this.shared;
    this.shared.lifetime.assertRunning();
    if (this.#lanes.has(name))
      throw new AgentHarnessError("lane_exists", `There is a lane ${JSON.stringify(name)} already.`);
    const journal = new Journal(log, events, name, idleAt(leafId), context);
    journal.checkpoint();
    journal.emit({ type: "lane_created", leafId });
    const lane = new LaneSlot(this.shared, name, journal);
    this.#lanes.set(name, lane);
    this.markIdle(lane);
    return { slot: lane, journal };
  }

  /** Notes that a lane is loaded and may have nothing to do. Those that have been idle longest are unloaded. */
  markIdle(lane: LaneSlot): void {
    this.#forget(lane);
    const tokens = LANE_TOKENS + (lane.loaded?.context.estimate ?? 0);
    this.#idleTokens += tokens;
    for (const oldest of this.#idle.keys()) {
      if (this.#idleTokens <= IDLE_TOKENS) break;
      this.#forget(oldest);
      oldest.unloadIfIdle();
    }
    this.#idle.set(lane, tokens);
  }

  #forget(lane: LaneSlot): void {
    this.#idleTokens -= this.#idle.get(lane) ?? 0;
    this.#idle.delete(lane);
  }
}
