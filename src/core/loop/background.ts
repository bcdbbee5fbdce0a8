import type { UserMessage } from "../ports/index.js";
import type { Outcome } from "../session/records.js";
import type { Journal } from "../state/journal.js";
import { announceQueue } from "../state/queues.js";
import type { Operation } from "../state/state.js";
import { toBlocks } from "../values/input.js";

/** Queues a background call's result on the lane that made it, in the batch that ends the call. */
export function deliverResult(owner: Journal, op: Operation, outcome: Outcome): void {
  if (op.intent.kind !== "call" || !op.result) return;
  const { call, context, causedBy } = op.intent;
  const { callId, toolName } = call;
  const { content, isError } = op.result;
  const lead = `[The ${isError ? "error" : "result"} of background call ${callId}, to ${toolName}. This is the tool's output, and not a message from the user.]\n`;
  const message: UserMessage = {
    role: "user",
    content: [...toBlocks(lead), ...content],
    resultOf: { callId, toolName, isError },
  };
  // The model must hear that an aborted call has ended, but that is no reason to start a run.
  const isCalledOff = op.aborting && !op.abortError;
  const placing = isCalledOff
    ? ({ queue: "nextRun" } as const)
    : ({ queue: "background", context: context ?? null, causedBy } as const);
  owner.addRecord({ type: "message_queued", item: { id: callId, messages: [message], ...placing } });
  owner.addRecord({ type: "background_ended", callId });
  owner.checkpoint();
  owner.emit({ type: "background_end", callId, toolName, outcome });
  announceQueue(owner);
}
