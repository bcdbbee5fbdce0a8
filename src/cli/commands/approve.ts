import { withBareHarness } from "../agent.js";
import { findCall } from "../approvals.js";
import type { Options } from "../options.js";
import { isForPool } from "../pool-client.js";
import { Runner } from "../runner.js";
import { leaveToPool } from "./submit.js";

/** `belay approve`. */
export default function approve(options: Options, named?: string): Promise<number> {
  return Runner.open(options, false, async (runner) => {
    const { lane, callId } = await findCall(runner.agent, options, named);
    return runner.drive(lane, () => lane.approve(callId, { args: options.args, by: options.by }));
  }).catch(async (error) => {
    if (!(await isForPool(error, options))) throw error;
    const { lane, callId } = await withBareHarness(options, (lanes) => findCall(lanes, options, named));
    return leaveToPool({ ...options, lane: lane.name, approve: callId });
  });
}
