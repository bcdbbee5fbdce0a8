import type { AgentHarness } from "../core/harness.js";
import type { Lane } from "../core/lane/lane.js";

/** A lane, which starts an empty conversation if it is new. */
export async function laneOf(harness: AgentHarness, name = "main"): Promise<Lane> {
  return harness.lanes().includes(name) ? harness.lane(name) : harness.createLane(name);
}
