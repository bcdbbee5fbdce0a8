import { Suspended } from "../../effects/interruptions.js";
import { executeCall } from "./execute.js";
import { prepareCall } from "./prepare.js";
import type { ToolScope } from "./scope.js";

/**
 * Answers the open calls of the last reply. They are checked one by one, in order, and then run side by side, except
 * that a sequential call runs alone. Each result is stored as soon as it is known.
 */
export async function runToolBatch(scope: ToolScope): Promise<void> {
  const running: Promise<void>[] = [];
  const stops: unknown[] = [];
  try {
    for (const call of [...scope.journal.op.calls]) {
      const ready = scope.profile.toolbox.get(call.toolName);
      const isSequential = (ready?.tool.executionMode ?? scope.options.toolExecution) === "sequential";
      if (isSequential && running.length > 0) await Promise.all(running.splice(0));
      if (stops.length > 0) break;
      const prepared = await prepareCall(scope, call, ready);
      if (prepared) running.push(executeCall(scope, prepared).catch((stop) => void stops.push(stop)));
      if (isSequential) await Promise.all(running.splice(0));
    }
  } catch (stop) {
    stops.push(stop);
  }
  await Promise.all(running);

  if (stops.length === 0) return;
  const suspensions = stops.map((stop) => {
    if (stop instanceof Suspended) return stop.suspension;
    throw stop;
  });
  const pending = suspensions.flatMap((suspension) => suspension.pending ?? []);
  throw pending.length > 0 ? new Suspended({ reason: "approval", pending }) : stops[0];
}
