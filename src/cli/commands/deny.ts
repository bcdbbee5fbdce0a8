import { withBareHarness } from "../agent.js";
import { findCall } from "../approvals.js";
import type { Options } from "../options.js";
import { resumeAfterAnswer } from "./resume.js";

/** `belay deny`. Storing the refusal needs no key, tool or directory. */
export default async function deny(options: Options & { session: string }, named?: string) {
  const name = await withBareHarness(options, async (lanes) => {
    const { lane, callId } = await findCall(lanes, options, named);
    await lane.deny(callId, options.reason, { by: options.by });
    return lane.name;
  });
  return resumeAfterAnswer(options, name);
}
