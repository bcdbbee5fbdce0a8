import { answerCall } from "../approvals.js";
import type { Options } from "../options.js";

/** `belay approve`. */
export default function approve(options: Options, callId?: string): Promise<number> {
  return answerCall(options, callId, (lane, id) => lane.approve(id));
}
