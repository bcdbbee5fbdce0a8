import type { LaneStatus, OperationStatus } from "../../core/state/status.js";
import { waitOf } from "../waits.js";
import { brief } from "./brief.js";
import type { Outlook } from "./report.js";

/** Says in words where a lane stands, and what resuming it would do. */
export function outlookOf({ operation, queue }: LaneStatus): Outlook {
  const queued = queue.length > 0 ? [`Queued input that waits for its turn: ${queue.length}.`] : [];
  if (!operation) return { state: "Idle", tone: "good", steps: ["There is nothing to resume.", ...queued] };
  const outlook = openOutlook(operation);
  if (operation.parentLane !== undefined) outlook.steps.push("This is a subagent: it goes on when its parent does.");
  return { ...outlook, steps: [...outlook.steps, ...queued] };
}

function openOutlook(operation: OperationStatus): Outlook {
  const { aborting, pending = [], calls, step, kind } = operation;
  if (aborting) {
    return { state: "Aborting", tone: "open", steps: ["Resuming completes the abort, and starts no tool."] };
  }
  const wait = waitOf(operation);
  if (wait) {
    const asked = pending.flatMap(({ callId, toolName, args, reason }) => [
      `Call ${callId}: ${toolName} ${brief(JSON.stringify(args))}`,
      ...(reason ? [reason] : []),
    ]);
    const said = [...wait.lines.map((line) => `It ${line}`), ...(operation.error ? [operation.error.message] : [])];
    return { state: `Waiting ${wait.what}`, tone: "warn", steps: [...asked, ...said, wait.resuming] };
  }
  // Only taking the writer's lock would tell these two apart.
  const state = "Running, or cut off";
  if (calls.length > 0) return { state, tone: "open", steps: calls.map(fateOf) };
  const next = step
    ? `Resuming asks the model again, as attempt ${step.attempt + 1}, if any attempts are left.`
    : `Resuming goes on with the ${kind}, and repeats nothing.`;
  return { state, tone: "open", steps: [next] };
}

function fateOf({ toolName, args, replay }: OperationStatus["calls"][number]): string {
  const call = `${toolName} ${brief(JSON.stringify(args))}`;
  if (replay === undefined) return `${call} has not started. Resuming runs it, if hooks and approvals allow.`;
  if (replay === "steps") return `${call} has started. Resuming goes on after its last step, and repeats none.`;
  if (replay === "safe") return `${call} has started, and is safe to repeat. Resuming runs it again.`;
  return `${call} has started, and may have taken effect. Resuming does not repeat it blindly: it asks the tool's recover, and without an answer marks the call uncertain.`;
}
