import type { Drive } from "./drive.js";
import { Suspended } from "./interruptions.js";
import { ToolCall } from "./tool-call.js";

/**
 * Answers the open calls of the last reply. They are cleared to start one by one, in order, and then run side by
 * side, except that a sequential call runs alone. Each result is stored as soon as it is known.
 */
export async function runToolBatch(drive: Drive): Promise<void> {
  const running: Promise<void>[] = [];
  const stops: unknown[] = [];
  try {
    for (const open of [...drive.op.calls]) {
      const call = new ToolCall(drive, open);
      if (call.sequential && running.length > 0) await Promise.all(running.splice(0));
      if (stops.length > 0) break;
      if (await call.clear()) running.push(call.run().catch((stop) => void stops.push(stop)));
      if (call.sequential) await Promise.all(running.splice(0));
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
