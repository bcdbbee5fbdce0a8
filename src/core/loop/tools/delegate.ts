import { Suspended } from "../../effects/interruptions.js";
import type { Task } from "../../effects/task.js";
import { check } from "../../ports/check.js";
import type { Delegation } from "../../ports/index.js";
import type { Outcome } from "../../session/records.js";
import type { OpenCall } from "../../state/state.js";
import { mergeSuspensions } from "../../state/wait.js";
import type { ToolScope } from "./scope.js";

/** Runs a call's subagent to its answer. If the subagent must wait, so must its parent. */
export async function delegate(scope: ToolScope, { callId, started }: OpenCall, task: Task, child: Delegation) {
  check(
    started && started.replay !== "never" && !started.readOnly,
    'A tool that delegates must be replay: "safe" or "steps", and not readOnly.',
  );
  check(!task.over && !task.signal.aborted, "The call is over, so it cannot delegate.");
  const outcome = await scope.children.run(callId, child, task.signal);
  if (outcome.status === "completed") return { text: outcome.text, usage: outcome.usage };
  if (outcome.reason) {
    reportUncertain(scope, outcome);
    throw new Suspended(mergeSuspensions([{ ...outcome, reason: outcome.reason }]));
  }
  throw new Error(outcome.error ? `The subagent failed. ${outcome.error.message}` : "The subagent was aborted.");
}

/** Ends a call's subagent, so that none outlives its call. Returns whether it had one. */
export async function endChild(scope: ToolScope, { callId }: OpenCall): Promise<boolean> {
  const outcome = await scope.children.end(callId);
  if (outcome) reportUncertain(scope, outcome);
  return outcome !== undefined;
}

/** The host hears only of the parent's outcome, so that must list the subagent's uncertain calls. */
export function reportUncertain({ journal, claims }: ToolScope, { uncertain = [] }: Pick<Outcome, "uncertain">): void {
  for (const call of uncertain) {
    const isKnown =
      claims.get(call.callId)?.settled || journal.op.uncertain.some(({ callId }) => callId === call.callId);
    if (!isKnown) journal.record({ type: "tool_uncertain", call });
  }
}
