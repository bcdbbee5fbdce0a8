import { findCall } from "../approvals.js";
import type { Options } from "../options.js";
import { Runner } from "../runner.js";

/** `belay approve`. */
export default function approve(options: Options, named?: string): Promise<number> {
  return Runner.open(options, false, async (runner) => {
    const { lane, callId } = await findCall(runner.agent, options, named);
    return runner.drive(lane, () => lane.approve(callId, { args: options.args, by: options.by }));
  });
}
