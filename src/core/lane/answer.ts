import { acknowledge } from "../effects/sync.js";
import { AgentHarnessError } from "../ports/index.js";
import { childLane } from "../session/keys.js";
import { errorInfo, type Outcome } from "../session/records.js";
import { approvalOf, outcomeOf, pendingCall } from "../state/status.js";
import { assertResumable } from "./ready.js";
import { resume } from "./resume.js";
import type { LaneSlot } from "./slot.js";

interface Answer {
  /** As `pending` lists it, which names one request. */
  callId: string;
  approved: boolean;
  reason?: string;
}

/** Stores the answer to a request for approval, made on this lane or by a subagent below it, and goes on. */
export async function answerCall(lane: LaneSlot, answer: Answer): Promise<Outcome> {
  const root = await lane.root();
  // Checked first, so that an approval that is refused leaves no answer behind. A denial needs nothing.
  const op = await root.inTurn(async (journal) => {
    const { operation } = journal.state;
    if (operation && answer.approved) await assertResumable(root, journal);
    return operation;
  });
  if (!op || !(await storeAnswer(root, root, answer))) {
    const problem = `has no call ${JSON.stringify(answer.callId)} that waits for an answer.`;
    throw lane.refusal(
      "approval_not_pending",
      `${problem} One that was asked about again has a new id in \`pending\`.`,
    );
  }
  // Not waited for, so that the answer and the end of the suspension share a batch.
  const stored = acknowledge(root.shared.writer);
  stored.catch(() => {});
  return resume(root, {}, op.runId).catch(async (refusal) => {
    if (answer.approved || !(refusal instanceof AgentHarnessError) || root.shared.lifetime.ended) throw refusal;
    await stored;
    return outcomeOf(op, "suspended", { error: errorInfo(refusal) });
  });
}

/** Whether the request now has this answer. Giving the same one again is harmless, so a caller can repeat itself. */
async function storeAnswer(root: LaneSlot, lane: LaneSlot, answer: Answer): Promise<boolean> {
  const found = await lane.inTurn((journal) => {
    const op = journal.state.operation;
    const calls = op && !op.aborting ? op.calls : [];
    const call = calls.find((open) => approvalOf(open) && pendingCall(open).callId === answer.callId);
    if (!call?.approval)
      return calls.flatMap(({ callId }) => lane.shared.lanes.find(childLane(lane.name, callId)) ?? []);
    if (!call.approval.answer) {
      journal.record({ type: "approval_answered", ...answer, callId: call.callId });
      journal.checkpoint();
      if (root.live) root.live.scope.hasNewAnswer = true;
    }
    return call.approval.answer?.approved === answer.approved;
  });
  if (typeof found === "boolean") return found;
  for (const child of found) if (await storeAnswer(root, child, answer)) return true;
  return false;
}
