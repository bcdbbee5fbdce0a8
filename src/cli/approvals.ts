import type { Lane, Outcome } from "../entry/index.js";
import { describeCall } from "./describe.js";
import { UsageError } from "./errors.js";
import type { Options } from "./options.js";
import { Runner } from "./runner.js";

/** Finds the call that is named, or the only one that waits, answers it, and goes on with its run. */
export function answerCall(
  options: Options,
  callId: string | undefined,
  answer: (lane: Lane, callId: string) => Promise<Outcome>,
): Promise<number> {
  return Runner.open(options, false, async (runner) => {
    const { harness, suspended } = runner.agent;
    const lanes = options.lane ? [harness.lane(options.lane)] : suspended;
    const waiting = [];
    for (const lane of lanes) {
      const { operation } = await harness.session.status(lane.name);
      for (const call of operation?.pending ?? []) waiting.push({ lane, ...call });
    }
    if (callId === undefined && waiting.length > 1) {
      const choices = waiting.map((call) => `${call.callId} (${describeCall(call, 60)})`);
      throw new UsageError(`Several calls wait. Name one of: ${choices.join(", ")}.`);
    }
    const id = callId ?? waiting[0]?.callId;
    if (id === undefined) throw new Error(`No call waits for approval in session ${harness.session.id}.`);
    // A call that is not listed may have been answered just before a crash, and the lane knows.
    const lane = waiting.find((call) => call.callId === id)?.lane ?? lanes[0] ?? harness;
    return runner.drive(lane, () => answer(lane, id));
  });
}
