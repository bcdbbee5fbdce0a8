import type { AgentHarness } from "../core/harness.js";
import type { Lane } from "../core/lane/lane.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import type { OperationStatus } from "../core/state/status.js";
import type { Request } from "./request.js";

/** Gives a function for `catch` that handles only a lane's refusals with these codes. */
export function onRefusal<T>(codes: AgentHarnessError["code"][], handle: () => T) {
  return (error: unknown): T => {
    if (error instanceof AgentHarnessError && codes.includes(error.code)) return handle();
    throw error;
  };
}

/** The open operation of a lane that may not exist yet. */
export function operationOf(session: Session, lane: string): Promise<OperationStatus | undefined> {
  return session.status(lane).then(
    (status) => status.operation,
    onRefusal(["lane_not_found"], () => undefined),
  );
}

/** A lane, which starts an empty conversation if it is new. */
export async function laneOf(harness: AgentHarness, name: string): Promise<Lane> {
  return harness.lanes().includes(name) ? harness.lane(name) : harness.createLane(name);
}

/** Goes on with the lane's open operation, if it still has one. */
export function carryOn(lane: Lane, options?: Parameters<Lane["resume"]>[0]): Promise<Outcome | undefined> {
  return lane.resume(options).catch(onRefusal(["lane_idle"], () => undefined));
}

/**
 * Makes the call that a request stands for. Each is safe to repeat. But for a prompt, the caller has seen to it that
 * the run which the request names is the lane's current one. `busy` is whether the lane has one.
 */
export async function deliver(lane: Lane, request: Request, busy: boolean): Promise<Outcome | undefined> {
  switch (request.kind) {
    case "prompt":
      return lane.prompt(request.messages, { ...request.options, runId: request.runId });
    case "abort":
      return lane.abort();
    case "resume":
      return carryOn(lane, { budget: request.budget });
    case "answer": {
      const answered = request.approved ? lane.approve(request.callId) : lane.deny(request.callId, request.reason);
      // The worker that stored the answer may have died later in the run.
      return answered.catch(onRefusal(["approval_not_pending"], () => carryOn(lane)));
    }
    case "steer":
    case "followUp": {
      // Its sender has gone, so input that misses its run is kept for the next. An id may have been used for either.
      const { kind, messages, id } = request;
      const [first, second] = busy ? ([kind, "nextRun"] as const) : (["nextRun", kind] as const);
      await lane[first](messages, { id }).catch(
        onRefusal(["lane_idle", "id_conflict"], () => lane[second](messages, { id })),
      );
      return undefined;
    }
  }
}
