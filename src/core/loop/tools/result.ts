import type { Settlement } from "../../session/facts.js";
import type { OpenCall } from "../../state/state.js";
import { startedCall } from "../../state/status.js";
import { type Answer, errorAnswer } from "../../values/input.js";
import { endChild } from "./delegate.js";
import type { ToolScope } from "./scope.js";

/** Stores a call's result, and marks the call as uncertain if it is. */
export function storeResult({ journal, claims }: ToolScope, call: OpenCall, answer: Answer): void {
  const started = answer.uncertain ? startedCall(call) : undefined;
  if (started) {
    const { callId, toolName, args } = started;
    claims.markUncertain({ ...started, lane: journal.lane });
    journal.record({ type: "tool_uncertain", call: { callId, toolName, args } });
  }
  journal.addResult(call, { ...answer, uncertain: started !== undefined });
}

/** Answers a call that will get no answer from its tool. If it had started, nobody knows what it did. */
export async function storeInterrupted(scope: ToolScope, call: OpenCall): Promise<void> {
  // A subagent's effects are its own calls, which are marked one by one.
  const delegated = await endChild(scope, call);
  storeResult(scope, call, interrupted(call, delegated, scope.claims.get(call.callId)?.settled));
}

function interrupted({ started }: OpenCall, delegated: boolean, settled: Settlement | undefined): Answer {
  if (!started) return errorAnswer("Not run: the run was aborted.");
  if (delegated || started.readOnly) return errorAnswer("This call was interrupted.");
  if (settled?.content) return { content: settled.content };
  if (settled) return errorAnswer("This call was interrupted, and had no effect.");
  const text = "This call was interrupted and may have taken effect. Check what happened, and do not simply repeat it.";
  return { ...errorAnswer(text), uncertain: true };
}
