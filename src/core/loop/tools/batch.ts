import { Suspended } from "../../effects/interruptions.js";
import type { Suspension } from "../../session/records.js";
import type { OpenCall } from "../../state/state.js";
import { isAnyWaitOver, mergeSuspensions } from "../../state/wait.js";
import { executeCall } from "./execute.js";
import { prepareCall } from "./prepare.js";
import type { ToolScope } from "./scope.js";
import { recordPassedWait } from "./waits.js";

/** How often a call that waits is looked at while others are at work. */
const WAKE_CHECK_MS = 250;

const isSequential = ({ profile, options }: ToolScope, { toolName }: OpenCall) =>
  (profile.toolbox.get(toolName)?.tool.executionMode ?? options.toolExecution) === "sequential";

/**
 * Answers the open calls of the last reply. They are checked one by one, in order, and then run side by side, except
 * that a sequential call runs alone. Each result is stored as soon as it is known.
 */
export async function runToolBatch(scope: ToolScope): Promise<void> {
  const calls = [...scope.journal.op.calls];
  const running: Promise<void>[] = [];
  const suspended = new Map<OpenCall, Suspension>();
  const failures: unknown[] = [];
  let timer: ReturnType<typeof setInterval> | undefined;

  function note(call: OpenCall, stop: unknown): void {
    if (!(stop instanceof Suspended)) return void failures.push(stop);
    suspended.set(call, stop.suspension);
    if (!stop.suspension.waiting || calls.some((other) => isSequential(scope, other))) return;
    timer ??= setInterval(wake, WAKE_CHECK_MS);
    timer.unref?.();
  }

  /** A call whose wait is over goes on beside those that are still at work. */
  function wake(): void {
    for (const [call, suspension] of suspended) {
      if (failures.length > 0 || !isAnyWaitOver(scope.root.state, suspension, scope.options.now())) continue;
      suspended.delete(call);
      running.push(startAgain(scope, call, suspension).catch((stop) => note(call, stop)));
    }
  }

  // No new call starts behind one that waits for approval, nor on the other side of a sequential one from a wait.
  let isHeldUp = false;
  for (const call of calls) {
    const isAlone = isSequential(scope, call);
    if (isAlone && running.length > 0) await Promise.all(running.splice(0));
    if (failures.length > 0) break;
    isHeldUp ||= isAlone && suspended.size > 0;
    if (isHeldUp && !call.started) continue;
    try {
      const prepared = await prepareCall(scope, call, scope.profile.toolbox.get(call.toolName));
      if (prepared) running.push(executeCall(scope, prepared).catch((stop) => note(call, stop)));
    } catch (stop) {
      note(call, stop);
      isHeldUp ||= !call.started;
    }
    if (isAlone) await Promise.all(running.splice(0));
    isHeldUp ||= isAlone && suspended.size > 0;
  }
  while (running.length > 0) await running.pop();
  clearInterval(timer);
  if (failures.length > 0) throw failures[0];
  if (suspended.size > 0) throw new Suspended(mergeSuspensions([...suspended.values()]));
}

async function startAgain(scope: ToolScope, call: OpenCall, suspension: Suspension): Promise<void> {
  scope.effects.assertActive();
  recordPassedWait(scope.journal, suspension);
  const prepared = await prepareCall(scope, call, scope.profile.toolbox.get(call.toolName));
  if (prepared) await executeCall(scope, prepared);
}
