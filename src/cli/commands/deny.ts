import type { ErrorInfo } from "../../core/session/records.js";
import { withBareHarness } from "../agent.js";
import { findCall } from "../approvals.js";
import type { Options } from "../options.js";
import { printOutcome, reportOutcome } from "../report.js";
import { Runner } from "../runner.js";

/** `belay deny`. The refusal is stored even if the agent cannot be made, and the run then waits for `resume`. */
export default async function deny(options: Options & { reason?: string }, named?: string): Promise<number> {
  let hasAgent = false;
  try {
    return await Runner.open(options, false, async (runner) => {
      hasAgent = true;
      const { lane, callId } = await findCall(runner.agent, options, named);
      return runner.drive(lane, () => lane.deny(callId, options.reason));
    });
  } catch (error) {
    if (hasAgent) throw error;
    const { name, code = "requirement_missing", message } = error as ErrorInfo;
    return withBareHarness(options, async (lanes) => {
      const { lane, callId } = await findCall(lanes, options, named);
      const outcome = { ...(await lane.deny(callId, options.reason)), error: { name, code, message } };
      if (options.json) printOutcome(lane.name, outcome);
      return reportOutcome(outcome, lanes.harness.session.id, options);
    });
  }
}
