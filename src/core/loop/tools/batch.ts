import { Suspended } from "../../effects/interruptions.js";
import type { Suspension } from "../../session/records.js";
import { mergeSuspensions } from "../../state/wait.js";
import { executeCall } from "./execute.js";
import { prepareCall } from "./prepare.js";
import type { ToolScope } from "./scope.js";

/**
 * Answers the open calls of the last reply. They are checked one by one, in order, and then run side by side, except
 * that a sequential call runs alone. Each result is stored as soon as it is known.
 */
export async function runToolBatch(scope: ToolScope): Promise<void> {
  const running: Promise<void>[] = [];
  const suspensions: Suspension[] = [];
  const failures: unknown[] = [];
  const note = (stop: unknown) =>
    void (stop instanceof Suspended ? suspensions.push(stop.suspension) : failures.push(stop));
  // No new call starts behind one that waits for approval, nor on the other side of a sequential one from a wait.
  let isHeldUp = false;
  for (const call of [...scope.journal.op.calls]) {
    const ready = scope.profile.toolbox.get(call.toolName);
    const isSequential = (ready?.tool.executionMode ?? scope.options.toolExecution) === "sequential";
    if (isSequential && running.length > 0) await Promise.all(running.splice(0));
    if (failures.length > 0) break;
    isHeldUp ||= isSequential && suspensions.length > 0;
    if (isHeldUp && !call.started) continue;
    try {
      const prepared = await prepareCall(scope, call, ready);
      if (prepared) running.push(executeCall(scope, prepared).catch(note));
    } catch (stop) {
      note(stop);
      isHeldUp ||= !call.started;
    }
    if (isSequential) await Promise.all(running.splice(0));
    isHeldUp ||= isSequential && suspensions.length > 0;
  }
  await Promise.all(running);
  if (failures.length > 0) throw failures[0];
  if (suspensions.length > 0) throw new Suspended(mergeSuspensions(suspensions));
}
