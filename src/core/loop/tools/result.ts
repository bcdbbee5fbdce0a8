import type { ContentBlock } from "../../ports/index.js";
import type { Settlement } from "../../session/facts.js";
import { CallHistory } from "../../state/call-history.js";
import type { OpenCall } from "../../state/state.js";
import { startedCall, storedArguments } from "../../state/status.js";
import { type Answer, errorAnswer, toBlocks } from "../../values/input.js";
import { endChild } from "./delegate.js";
import type { ToolScope } from "./scope.js";
import { closeWait, waitOf } from "./waits.js";

/**
 * Stores a call's result, and marks the call as uncertain if it is. `history` is that of a call with steps that did
 * not succeed. Such a call is uncertain if a step is, and otherwise its repeat may go on from where it got to.
 */
export function storeResult(scope: ToolScope, call: OpenCall, answer: Answer, history?: CallHistory): void {
  const { journal, claims } = scope;
  const steps = history?.uncertainSteps() ?? [];
  const started = startedCall(call);
  const uncertain = started !== undefined && (answer.uncertain || steps.length > 0);
  const kept = started && { ...started, lane: journal.lane };
  if (kept && uncertain) {
    claims.markUncertain({ ...kept, steps: steps.length > 0 ? steps : undefined });
    journal.record({ type: "tool_uncertain", call: { callId: call.callId, toolName: call.toolName, args: kept.args } });
  } else if (history && call.started) {
    const { replay, onceKey } = call.started;
    if (!history.hasEffect) history.clear();
    // A safe tool may have had effects outside its steps, so its repeat needs the same idempotency key.
    if (kept && (history.hasEffect || replay === "safe"))
      claims.markUncertain({ ...kept, settled: { status: "not_run" } });
    else {
      claims.forget(call.callId);
      if (onceKey !== undefined) claims.free(call.toolName, onceKey);
    }
  }
  claims.markEnded(call.callId);
  closeWait(scope, call);
  journal.addResult(call, { ...answer, content: [...editNote(call), ...answer.content], uncertain });
}

/** Tells the model that the call that ran is not the one that it asked for. */
function editNote(call: OpenCall): ContentBlock[] {
  if (!call.approval?.isEdited || !call.approval.answer?.approved) return [];
  return toBlocks(`The approver changed the arguments to ${JSON.stringify(storedArguments(call).args)}. The result:\n`);
}

/** Answers a call that will get no answer from its tool. If it had started, nobody knows what it did. */
export async function storeInterrupted(scope: ToolScope, call: OpenCall): Promise<void> {
  // A subagent's effects are its own calls, which are marked one by one.
  const delegated = await endChild(scope, call);
  const { replay = "never", readOnly, idempotencyKey = call.callId } = call.started ?? {};
  const history = replay === "never" ? undefined : await CallHistory.load(scope.journal.log, idempotencyKey);
  if (!history || readOnly || (history.isEmpty && replay !== "steps")) {
    const answer = interrupted(call, delegated, scope.claims.get(call.callId)?.settled);
    // A read, or a call that had a subagent, is not uncertain, and must not keep its `once` key for ever.
    return storeResult(scope, call, answer, delegated || readOnly ? history : undefined);
  }
  const isKnown = history.uncertainSteps().length === 0 && (replay === "steps" || waitOf(scope, call));
  const known = errorAnswer(
    `This call was interrupted.${history.hasEffect ? " A repeat would go on from where it stopped." : ""}`,
  );
  storeResult(scope, call, isKnown ? known : interrupted(call, false, undefined), history);
}

function interrupted({ started }: OpenCall, delegated: boolean, settled: Settlement | undefined): Answer {
  if (!started) return errorAnswer("Not run: the run was aborted.");
  if (delegated || started.readOnly) return errorAnswer("This call was interrupted.");
  if (settled?.content) return { content: settled.content };
  if (settled) return errorAnswer("This call was interrupted, and had no effect.");
  const text = "This call was interrupted and may have taken effect. Check what happened, and do not simply repeat it.";
  return { ...errorAnswer(text), uncertain: true };
}
