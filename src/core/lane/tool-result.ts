import { type Answer, errorAnswer } from "../input.js";
import type { StartedCall } from "../session/facts.js";
import { closeChild } from "./delegation.js";
import type { Drive } from "./drive.js";
import type { OpenCall } from "./state.js";
import { startedCall } from "./status.js";

/** Stores a call's result under its id. */
export function storeResult(drive: Drive, call: OpenCall, answer: Answer): void {
  const { journal, op } = drive;
  const { callId, toolName } = call;
  const { content, isError = false } = answer;
  const doubt: StartedCall | undefined = answer.uncertain ? startedCall(call) : undefined;
  if (doubt) {
    drive.runtime.claims.markUncertain({ ...doubt, lane: journal.lane });
    journal.record({ type: "tool_uncertain", call: { callId, toolName, args: doubt.args } });
  }
  journal.addEntry({ type: "message", message: { role: "toolResult", callId, toolName, content, isError } }, callId);
  if (answer.terminate) journal.record({ type: "stop_requested" });
  journal.emit({ type: "tool_end", callId, toolName, content, isError, uncertain: doubt !== undefined });
  if (op.calls.length === 0) journal.emit({ type: "turn_end", turn: drive.announcedTurn || op.turns });
}

/** Answers a call that will get no answer from its tool. If it had started, nobody knows what it did. */
export async function storeInterrupted(drive: Drive, call: OpenCall): Promise<void> {
  // A subagent's effects are its own calls, which answer for themselves.
  const delegated = await closeChild(drive, call);
  if (!call.started) return storeResult(drive, call, errorAnswer("Not run: the run was aborted."));
  if (delegated || call.started.readOnly) return storeResult(drive, call, errorAnswer("This call was interrupted."));
  const { settled } = drive.runtime.claims.get(call.callId) ?? {};
  if (settled?.content) return storeResult(drive, call, { content: settled.content });
  if (settled) return storeResult(drive, call, errorAnswer("This call was interrupted, and had no effect."));
  const text = "This call was interrupted and may have taken effect. Check what happened, and do not simply repeat it.";
  storeResult(drive, call, { ...errorAnswer(text), uncertain: true });
}
