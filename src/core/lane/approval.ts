import type { Outcome } from "../session/records.js";
import type { LaneController } from "./controller.js";
import { childLane } from "./delegation.js";

interface Answer {
  callId: string;
  approved: boolean;
  reason?: string;
}

/** Stores the answer to a request for approval, made on this lane or by a subagent below it, and goes on. */
export async function answerCall(
  lane: LaneController,
  callId: string,
  approved: boolean,
  reason?: string,
): Promise<Outcome> {
  const root = await lane.root();
  // Checked first, so that a call that is refused leaves no answer behind.
  const runId = await root.admit(async (journal) => {
    const op = journal.state.operation;
    if (op) await root.assertResumable(journal, op);
    return op?.runId;
  });
  if (!(await storeAnswer(root, root, { callId, approved, reason }))) {
    throw lane.refusal("approval_not_pending", `has no call ${JSON.stringify(callId)} that waits for an answer.`);
  }
  // Not waited for, so that the answer and the end of the suspension share a batch.
  root.runtime.log.writer.commit(true).catch(() => {});
  return root.resume({}, runId);
}

/** Whether the call now has this answer. Giving the same one again is harmless, so a caller that crashed can repeat itself. */
async function storeAnswer(root: LaneController, lane: LaneController, answer: Answer): Promise<boolean> {
  const found = await lane.admit((journal) => {
    const op = journal.state.operation;
    const calls = op && !op.aborting ? op.calls : [];
    const approval = calls.find(({ callId }) => callId === answer.callId)?.approval;
    if (!approval) return calls.flatMap(({ callId }) => lane.runtime.lanes.find(childLane(lane.name, callId)) ?? []);
    if (!approval.answer) journal.record({ type: "approval_answered", ...answer });
    root.live?.answered.add(answer.callId);
    return approval.answer?.approved === answer.approved;
  });
  if (typeof found === "boolean") return found;
  for (const child of found) if (await storeAnswer(root, child, answer)) return true;
  return false;
}
