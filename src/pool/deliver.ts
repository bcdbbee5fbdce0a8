import { recordGivenAnswer } from "../core/lane/answer.js";
import { type Lane, slotOf, startRun } from "../core/lane/lane.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import type { Control, Request, Start } from "./request.js";

/** Gives a function for `catch` that handles only a lane's refusals with these codes. */
export function onRefusal<T>(codes: AgentHarnessError["code"][], handle: () => T) {
  return (error: unknown): T => {
    if (error instanceof AgentHarnessError && codes.includes(error.code)) return handle();
    throw error;
  };
}

/** Whether a refusal means only that this worker lacks something, which another may have. */
export function isSomethingMissing(error: unknown): boolean {
  const codes = ["tool_missing", "model_missing", "requirement_missing", "dependency_missing"];
  return error instanceof AgentHarnessError && codes.includes(error.code);
}

/** Whether a request sets an operation going. The others only store something, after which the lane may be due. */
export function moves({ kind, runId }: Request): boolean {
  return runId !== undefined && kind !== "answer";
}

/** Whether a request ends a wait, and so must be stored before any lane looks at a deadline. */
export function endsWait({ kind }: Request): boolean {
  return kind === "answer" || kind === "signal";
}

/** Whether a request lets the application's tools, hooks or model run. Without a request, the lane is resumed. */
export function needsAgent(request: Request<Start | Control> | undefined): boolean {
  if (request?.kind === "answer") return request.approved;
  return !request || (request.runId !== undefined && request.kind !== "abort");
}

/** Goes on with the lane's open operation, if it still has one. */
export function resumeIfOpen(lane: Lane, options?: Parameters<Lane["resume"]>[0]): Promise<Outcome | undefined> {
  return lane.resume(options).catch(onRefusal(["lane_idle"], () => undefined));
}

/**
 * Makes the call that a request stands for. Each is safe to repeat. The caller has seen to it that the run which a
 * control names is the lane's current one. `busy` is whether the lane has one.
 */
export async function deliver(lane: Lane, request: Request<Start | Control>, busy: boolean) {
  switch (request.kind) {
    case "prompt":
      return startRun(slotOf(lane), request.messages, { ...request.options, runId: request.runId }, true);
    case "compact":
      return lane.compact({ runId: request.runId, instructions: request.instructions });
    case "navigate": {
      const { targetId, runId, summarize, instructions } = request;
      return lane.navigateTree(targetId, { runId, summarize, instructions });
    }
    case "abort":
      return lane.abort({ runId: request.runId });
    case "resume":
      return resumeIfOpen(lane, { budget: request.budget });
    case "answer": {
      const { callId, approved, reason, args, by, sentAt } = request;
      const slot = slotOf(lane);
      const acceptedAt = sentAt ?? slot.shared.options.now();
      // A worker that died may have stored the answer already.
      await recordGivenAnswer(slot, callId, { approved, reason, args, by, acceptedAt }).catch(
        onRefusal(["approval_not_pending"], () => {}),
      );
      return undefined;
    }
    case "signal": {
      const { name, value, id, callId, by, sentAt: acceptedAt } = request;
      return void (await lane.signal(name, value, { id, callId, by, acceptedAt }));
    }
    case "settle":
      return void (await lane.settle(request.callId, request.answer, { by: request.by, step: request.step }));
    case "steer":
    case "followUp": {
      // Its sender has gone, so input that misses its run is kept for the next.
      const { kind, messages, id, context } = request;
      const [first, second] = busy ? ([kind, "nextRun"] as const) : (["nextRun", kind] as const);
      // A worker that died may have queued it in the other way.
      const other = onRefusal(["lane_idle", "id_conflict"], () => lane[second](messages, { id, context }));
      return void (await lane[first](messages, { id, context }).catch(other));
    }
  }
}
