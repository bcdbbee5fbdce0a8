import type { CallInfo, Lane, Outcome } from "../entry/index.js";
import { describeCall } from "./describe.js";
import { UsageError } from "./errors.js";
import type { Options } from "./options.js";
import { Runner } from "./runner.js";

/** The call that is meant when a command names none. */
export function onlyCall(calls: readonly CallInfo[], state: string): CallInfo {
  const [call, other] = calls;
  if (!call) throw new Error(`No call of this session is ${state}.`);
  if (!other) return call;
  const choices = calls.map((choice) => `${choice.callId} (${describeCall(choice, 60)})`);
  throw new UsageError(`Several calls are ${state}. Name one of: ${choices.join(", ")}.`);
}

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
    const id = callId ?? onlyCall(waiting, "waiting for approval").callId;
    // A call that is not listed may have been answered just before a crash, and the lane knows.
    const lane = waiting.find((call) => call.callId === id)?.lane ?? lanes[0] ?? harness;
    return runner.drive(lane, () => answer(lane, id));
  });
}
