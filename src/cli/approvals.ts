import { openLanes } from "../agent/standing.js";
import type { CallInfo } from "../core/session/records.js";
import type { Lanes } from "./agent.js";
import { describeCall } from "./describe.js";
import { UsageError } from "./errors.js";
import type { Options } from "./options.js";

/** The call that is meant when a command names none. */
export function onlyCall(calls: readonly CallInfo[], state: string): CallInfo {
  const [call, other] = calls;
  if (!call) throw new Error(`No call of this session is ${state}.`);
  if (!other) return call;
  const choices = calls.map((choice) => `${choice.callId} (${describeCall(choice, 60)})`);
  throw new UsageError(`Several calls are ${state}. Name one of: ${choices.join(", ")}.`);
}

/** The call that is named, or else the only one that waits, and its lane. */
export async function findCall(all: Lanes, options: Options, named: string | undefined) {
  const lanes = await openLanes(all, options.lane);
  const waiting = lanes.flatMap(({ lane, suspension }) =>
    (suspension?.pending ?? []).map((call) => ({ lane, ...call })),
  );
  const callId = named ?? onlyCall(waiting, "waiting for approval").callId;
  // A call that is not listed may have been answered just before a crash, and the lane knows.
  return { callId, lane: (waiting.find((call) => call.callId === callId) ?? lanes[0])?.lane ?? all.harness };
}
