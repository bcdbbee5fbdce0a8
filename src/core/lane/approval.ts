import { AgentHarnessError } from "../ports/index.js";
import type { Outcome } from "../session/records.js";
import type { LaneController } from "./controller.js";
import { childLane } from "./delegation.js";
import { errorInfo } from "./interruptions.js";
import { approvalOf, outcomeOf, pendingCall } from "./status.js";

interface Answer {
  /** As `pending` lists it, which names one request. */
  callId: string;
  approved: boolean;
  reason?: string;
}

/** Stores the answer to a request for approval, made on this lane or by a subagent below it, and goes on. */
export async function answerCall(lane: LaneController, answer: Answer): Promise<Outcome> {
  const root = await lane.root();
  // Checked first, so that an approval that is refused leaves no answer behind. A denial needs nothing.
  const op = await root.admit(async (journal) => {
    const { operation } = journal.state;
    if (operation && answer.approved) await root.assertResumable(journal, operation);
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
  const stored = root.runtime.log.writer.commit(true);
  stored.catch(() => {});
  return root.resume({}, op.runId).catch(async (refusal) => {
    if (answer.approved || !(refusal instanceof AgentHarnessError) || root.runtime.halted) throw refusal;
    await stored;
    return outcomeOf(op, "suspended", { error: errorInfo(refusal) });
  });
}

/** Whether the request now has this answer. Giving the same one again is harmless, so a caller can repeat itself. */
async function storeAnswer(root: LaneController, lane: LaneController, answer: Answer): Promise<boolean> {
  const found = await lane.admit((journal) => {
    const op = journal.state.operation;
    const calls = op && !op.aborting ? op.calls : [];
    const call = calls.find((open) => approvalOf(open) && pendingCall(open).callId === answer.callId);
    if (!call?.approval)
      return calls.flatMap(({ callId }) => lane.runtime.lanes.find(childLane(lane.name, callId)) ?? []);
    if (!call.approval.answer) {
      journal.record({ type: "approval_answered", ...answer, callId: call.callId });
      journal.checkpoint();
      if (root.live) root.live.hasNewAnswer = true;
    }
    return call.approval.answer?.approved === answer.approved;
  });
  if (typeof found === "boolean") return found;
  for (const child of found) if (await storeAnswer(root, child, answer)) return true;
  return false;
}
