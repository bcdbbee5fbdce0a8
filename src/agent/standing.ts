import { setTimeout as sleep } from "node:timers/promises";
import type { Lane } from "../core/lane/lane.js";
import type { Suspension } from "../core/session/records.js";
import type { Session } from "../core/session.js";
import { mergeSuspensions } from "../core/state/wait.js";
import type { Agent } from "./agent.js";
import { questionOf } from "./ask-user.js";

/** How often a deferred reply is asked for. */
export const DEFERRED_POLL_MS = 30_000;
/** A wake time is on the wall clock, which can be set, and goes on while the machine sleeps. */
const LONGEST_SLEEP_MS = 60_000;

/** Resolves at a time, or once the signal fires. */
export async function sleepUntil(time: number, signal: AbortSignal): Promise<void> {
  while (Date.now() < time && !signal.aborted) {
    await sleep(Math.min(time - Date.now(), LONGEST_SLEEP_MS), undefined, { signal }).catch(() => {});
  }
}

/** What is left to do on a lane, with its background calls. */
export interface Standing {
  suspension?: Suspension;
  /** The first question for the user. */
  question?: { callId: string; text: string };
  /** Whether the lane is free, and the model has yet to hear of a background call's result. */
  hasResult: boolean;
  isOpen: boolean;
}

export async function standingOf(session: Session, lane: string): Promise<Standing> {
  const { operation, background = [], queue } = await session.status(lane);
  const others = await Promise.all(background.map((call) => session.status(call.lane)));
  const open = [operation, ...others.map((status) => status.operation)].filter((one) => one !== undefined);
  const suspensions = open.flatMap(({ reason, ...rest }) => (reason ? { reason, ...rest } : []));
  const suspension = suspensions.length > 0 ? mergeSuspensions(suspensions) : undefined;
  const [question] = (suspension?.waiting ?? []).flatMap((call) => {
    const text = questionOf(call);
    return text === undefined ? [] : { callId: call.callId, text };
  });
  const hasResult = !operation && queue.some((item) => item.queue === "background");
  return { suspension, question, hasResult, isOpen: hasResult || open.length > 0 };
}

/** The named lane if it has anything left to do, or else all such lanes. A background call goes on with its owner. */
export async function openLanes(
  { harness, suspended }: Pick<Agent, "harness" | "suspended">,
  named: string | undefined,
) {
  const names = new Set([named ?? "main"]);
  for (const { name } of named ? [] : suspended)
    names.add((await harness.session.status(name)).operation?.ownerLane ?? name);
  const lanes: (Standing & { lane: Lane })[] = [];
  for (const name of names) lanes.push({ lane: harness.lane(name), ...(await standingOf(harness.session, name)) });
  return lanes.filter(({ isOpen }) => isOpen);
}
