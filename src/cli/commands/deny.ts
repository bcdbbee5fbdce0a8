import { answerCall } from "../approvals.js";
import type { Options } from "../options.js";

/** `belay deny`. */
export default function deny(options: Options & { reason?: string }, callId?: string): Promise<number> {
  return answerCall(options, callId, (lane, id) => lane.deny(id, options.reason));
}
