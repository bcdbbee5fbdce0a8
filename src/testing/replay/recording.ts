import {
  type AssistantMessage,
  type ContentBlock,
  type JsonObject,
  type ToolResultMessage,
  textOf,
} from "../../core/ports/index.js";
import type { Entry } from "../../core/session/entries.js";
import type { ApprovalAnswer, LaneRecord } from "../../core/session/records.js";
import type { Session } from "../../core/session.js";

/** A call, and all that was stored about it. */
export interface RecordedCall {
  callId: string;
  name: string;
  asked?: boolean;
  answer?: ApprovalAnswer;
  /** It slept or waited, or went to the background, so it cannot be run again. */
  waited?: boolean;
  inBackground?: boolean;
  /** The arguments with which it started. */
  args?: JsonObject;
  result?: ToolResultMessage;
  uncertain?: boolean;
  terminate?: boolean;
}

/** What happened in a run, in order. Only what was `queued` came from the host. */
export type Happening =
  | { type: "input"; content: ContentBlock[]; queued: boolean }
  | { type: "tools"; names: string[] | null }
  | { type: "reply"; message: AssistantMessage; calls: RecordedCall[] }
  | { type: "end" | "failure"; text: string };

/** One run, as far as its end, or its first failure or abort: what follows those is not the agent's doing. */
export interface Recording {
  start: LaneRecord & { type: "operation_started" };
  happenings: Happening[];
}

/** The runs that a lane's host started, after a `seq`. */
export async function recordingsOf(session: Session, lane: string, after = 0): Promise<Recording[]> {
  const log = [...(await session.records({ lane, after })), ...(await session.entries({ lane, after }))];
  const recordings: Recording[] = [];
  let read: ((item: Entry | LaneRecord) => boolean) | undefined;
  for (const item of log.sort((a, b) => a.seq - b.seq)) {
    if (item.type === "operation_started" && item.intent.kind === "run" && !item.intent.parentLane) {
      const happenings: Happening[] = [];
      recordings.push({ start: item, happenings });
      read = readerInto(happenings);
    } else if (read && !read(item)) {
      read = undefined;
    }
  }
  return recordings;
}

/** Takes a run's items one by one, and says whether it wants more. */
function readerInto(happenings: Happening[]) {
  const calls = new Map<string, RecordedCall>();
  const note = (callId: string, facts: Partial<RecordedCall>) => Object.assign(calls.get(callId) ?? {}, facts);
  const sizes = new Map<string, number>();
  let queued = 0;
  let previous: Entry | LaneRecord | undefined;

  return (item: Entry | LaneRecord): boolean => {
    if (item.type === "message") {
      const { message } = item;
      if (message.role === "user") {
        happenings.push({ type: "input", content: message.content, queued: queued > 0 });
        queued = Math.max(0, queued - 1);
      } else if (message.role === "toolResult") {
        note(message.callId, { result: message });
      } else {
        const asked = message.content.flatMap((block) =>
          block.type === "toolCall" ? { callId: block.callId, name: block.name } : [],
        );
        for (const call of asked) calls.set(call.callId, call);
        happenings.push({ type: "reply", message, calls: asked });
      }
    }
    if (item.type === "message_queued") sizes.set(item.item.id, item.item.messages.length);
    if (item.type === "message_dequeued" && item.consumed) queued = sizes.get(item.itemId) ?? 0;
    if (item.type === "active_tools_change") happenings.push({ type: "tools", names: item.activeTools });
    if (item.type === "approval_requested") note(item.callId, { asked: true });
    if (item.type === "approval_answered") note(item.callId, { answer: item });
    if (item.type === "tool_started") note(item.callId, { args: item.effectiveArgs });
    if (item.type === "wait_opened") note(item.wait.callId, { waited: true });
    if (item.type === "background_started") note(item.call.callId, { waited: true, inBackground: true });
    if (item.type === "tool_uncertain") note(item.call.callId, { uncertain: true });
    if (item.type === "stop_requested" && previous?.type === "message") note(previous.id, { terminate: true });
    previous = item;

    if (item.type === "operation_finished") happenings.push({ type: "end", text: "the run completes" });
    else if (item.type === "step_failed" && item.remedy === "give_up")
      happenings.push({ type: "failure", text: `the run fails. ${item.error.message}` });
    else return item.type !== "abort_requested";
    return false;
  };
}

/** One thing that can differ. Without a `value`, it did not happen. */
export interface Point {
  where: string;
  value: string | undefined;
}

/** A run's points, in an order that depends on neither ids nor timing. */
export function pointsOf({ happenings }: Recording): Point[] {
  const points: Point[] = [];
  let replies = 0;
  for (const happening of happenings) {
    const where = replies === 0 ? "before the first reply" : `after reply ${replies}`;
    if (happening.type === "input") points.push({ where, value: `the user says ${show(happening.content)}` });
    else if ("text" in happening) points.push({ where, value: happening.text });
    else if (happening.type === "reply") {
      points.push({ where, value: "the model is asked" });
      replies++;
      for (const [index, { name, asked, args, result, inBackground }] of happening.calls.entries()) {
        if (inBackground) continue;
        const call = `reply ${replies}, call ${index + 1} (${name})`;
        const outcome = result && `${result.isError ? "the error" : "the result"} ${show(result.content)}`;
        points.push(
          { where: call, value: asked ? "it waits for approval" : result && "it needs no approval" },
          {
            where: call,
            value: args ? `it starts with ${JSON.stringify(args)}` : outcome && `it gets ${outcome} without starting`,
          },
          { where: call, value: outcome && `it gets ${outcome}` },
        );
      }
    }
  }
  return points;
}

function show(content: ContentBlock[]): string {
  return JSON.stringify(content.every((block) => block.type === "text") ? textOf(content) : content);
}
