import type { JsonObject, Recovery } from "../../ports/index.js";
import type { OpenCall } from "../../state/state.js";
import { canonical } from "../../values/json.js";

/** All that decides whether a tool call may start. */
export interface CallFacts extends Pick<OpenCall, "approval" | "started"> {
  /** The arguments that the tool would get now. */
  args: JsonObject;
  /** Whether today's tool says that another start is harmless. */
  isReplaySafe: boolean;
  /** How often one call may start. */
  maxStarts: number;
  /** Whether its `once` key has a stored success. */
  hasSucceeded: boolean;
  /** Whether another call, which is still open, owns its `once` key. */
  isInProgress?: boolean;
  /** The id of the earlier start, of this call or another, that this one would repeat. */
  earlierCallId?: string;
  /** What became of that start, as a person or the tool's `recover` says. Absent until it has been looked up. */
  earlierStatus?: Recovery["status"];
  /** Whether the tool or a hook wants approval. Absent until it has been looked up. */
  needsApproval?: boolean;
}

/** What to do with a tool call. */
export type Decision =
  /** Write the intent and run the tool. */
  | { type: "start" }
  /** Answer with the result of the earlier call, which succeeded. */
  | { type: "reuse" }
  /** Answer that another call is doing the same. */
  | { type: "in_progress" }
  /** Answer that it was cut off. It does not start again. */
  | { type: "interrupted" }
  /** Store a request for approval, and wait. */
  | { type: "ask"; repeats?: string; argsChanged?: true }
  /** Look up one more fact, and decide again. These run the application's code, so they are asked for only if needed. */
  | { type: "look_up"; fact: "earlierStatus" | "needsApproval" };

/**
 * The one place where "at most once" is decided, for a call and for a step. The caller has dealt with a request for approval that
 * is unanswered or denied, so an `approval` here was granted.
 */
export function decide(facts: CallFacts): Decision {
  const { approval, started, earlierCallId, earlierStatus } = facts;
  if (facts.hasSucceeded) return { type: "reuse" };
  if (facts.isInProgress) return { type: "in_progress" };

  const hasStartsLeft = (started?.count ?? 0) < facts.maxStarts;
  const isReplay = started !== undefined && started.replay !== "never" && facts.isReplaySafe && hasStartsLeft;
  const isRepeat = earlierCallId !== undefined && !isReplay;
  if (isRepeat && !earlierStatus) return { type: "look_up", fact: "earlierStatus" };
  if (isRepeat && earlierStatus === "done") return { type: "reuse" };

  const repeats = isRepeat && earlierStatus === "unknown" ? earlierCallId : undefined;
  if (started && (repeats || !hasStartsLeft)) return { type: "interrupted" };
  // An approval that was given before the earlier call became uncertain does not cover its repeat.
  if (repeats && approval?.repeats !== repeats) return { type: "ask", repeats };
  if (approval && canonical((approval.answer?.edited ?? approval).args) !== canonical(facts.args))
    return { type: "ask", repeats, argsChanged: true };
  if (approval || started) return { type: "start" };

  if (facts.needsApproval === undefined) return { type: "look_up", fact: "needsApproval" };
  return { type: facts.needsApproval ? "ask" : "start" };
}
