import { withBareHarness } from "../agent.js";
import { describeCall } from "../describe.js";
import { UsageError } from "../errors.js";
import type { Options } from "../options.js";
import { note } from "../terminal.js";

interface SettleOptions extends Options {
  done?: boolean;
  notRun?: boolean;
  result?: string;
}

/** `belay settle`. It stores the answer, and starts nothing. */
export default function settle(options: SettleOptions, callId?: string): Promise<void> {
  const { done, notRun, result, by } = options;
  if (!done && !notRun) throw new UsageError("Say what you found: --done if the call took effect, or else --not-run.");
  return withBareHarness(options, async ({ harness }) => {
    const calls = await harness.session.uncertainCalls();
    if (callId === undefined && calls.length > 1) {
      const choices = calls.map((call) => `${call.callId} (${describeCall(call, 60)})`);
      throw new UsageError(`Several calls are uncertain. Name one of: ${choices.join(", ")}.`);
    }
    const call = calls.find((candidate) => candidate.callId === (callId ?? candidate.callId));
    if (!call) throw new Error(`Session ${harness.session.id} has no uncertain call${callId ? ` ${callId}` : ""}.`);
    await harness.lane(call.lane).settle(call.callId, done ? { status: "done", result } : { status: "not_run" }, { by });
    note(`Settled as ${done ? "done" : "not run"}: ${describeCall(call)}`);
  });
}
