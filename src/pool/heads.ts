import type { Message } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { MAIN } from "../core/state/checkpoint.js";
import type { LaneStatus } from "../core/state/status.js";

/** Where a lane stands, with the text so far of the reply in flight. The log holds all else that a snapshot needs. */
export interface LaneHead extends LaneStatus {
  streaming: string;
}

/** A lane at one moment. */
export interface LaneView extends LaneHead {
  /** `running` includes a run that a worker has yet to take over. */
  status: "idle" | "running" | "aborting" | "suspended";
  /** What the model would see. */
  messages: Message[];
}

/** A session at one moment, as plain JSON: `main`, its other lanes, and the subagents and background calls that are at work. */
export interface SessionSnapshot {
  sessionId: string;
  lanes: LaneView[];
}

/** The heads of a session that does not exist. */
export const NO_HEADS: readonly LaneHead[] = [{ lane: MAIN, leafId: null, queue: [], streaming: "" }];

/** The heads as they are stored. */
export async function readHeads(session: Session): Promise<LaneHead[]> {
  const [names, open] = await Promise.all([session.lanes(), session.lanes({ open: true })]);
  const [all, working] = [new Set(names), new Set(open)];
  const shown = names.filter((name) => working.has(name) || topLaneOf(name, all) === name);
  return inOrder(await Promise.all(shown.map(async (name) => ({ ...(await session.status(name)), streaming: "" }))));
}

/** The stored heads, brought up to date with those in memory. */
export function mergeHeads(stored: readonly LaneHead[], live: readonly LaneHead[]): LaneHead[] {
  const byName = new Map([...stored, ...live].map((head) => [head.lane, head]));
  return inOrder([...byName.values()].filter(({ lane, operation }) => operation || topLaneOf(lane, byName) === lane));
}

export function activityOf({ operation }: LaneHead): LaneView["status"] {
  if (!operation) return "idle";
  if (operation.aborting) return "aborting";
  return operation.reason ? "suspended" : "running";
}

/** A lane with its messages. Without a session it has none. */
export async function viewOf(head: LaneHead, session: Session | undefined): Promise<LaneView> {
  const { messages = [] } = (await session?.buildContext(head.leafId)) ?? {};
  // A call that is still open has a stand-in for its result, which is not news to report.
  const open = new Set(head.operation?.calls.map(({ callId }) => callId));
  const isNews = (message: Message) => message.role !== "toolResult" || !open.has(message.callId);
  return { ...head, status: activityOf(head), messages: messages.filter(isNews) };
}

/** The lane of a subagent or a background call is named after its parent's and the id of a call, which is long and all letters and digits. */
export function topLaneOf(name: string, lanes: { has(name: string): boolean }): string {
  const parent = /^(.*)\/[a-z\d]{18,}$/s.exec(name)?.[1];
  return parent !== undefined && lanes.has(parent) ? topLaneOf(parent, lanes) : name;
}

function inOrder(heads: LaneHead[]): LaneHead[] {
  const rank = ({ lane }: LaneHead) => (lane === MAIN ? "" : lane);
  return heads.sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
}
