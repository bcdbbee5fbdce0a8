import * as z from "zod";
import type { Suspension } from "../../core/session/records.js";
import { hookEventsOf } from "./hook-events.js";
import {
  blocks,
  count,
  Delta,
  flag,
  Json,
  JsonObject,
  ModelRef,
  named,
  names,
  ProviderToolBlock,
  TextBlock,
  ThinkingBlock,
  ThinkingLevel,
  ToolSpec,
  text,
  toolCallFields,
  Usage,
} from "./shapes.js";

// The data that only the server sends. The compiler holds the server to these shapes, so they are built only to
// describe the protocol, and never on the way to a reply.

const WAIT_REASONS: { [Reason in Suspension["reason"]]: Reason } = {
  deferred: "deferred",
  approval: "approval",
  budget: "budget",
  manual: "manual",
  timer: "timer",
  signal: "signal",
  outage: "outage",
};

function build() {
  const leaf = text.nullable();
  const step = named(
    "StepKind",
    "What a request to a model is for.",
    z.enum(["assistant", "compaction", "branch_summary"]),
  );
  const stopReason = named(
    "StopReason",
    "Why a reply ended.",
    z.enum(["stop", "length", "refusal", "pause", "aborted"]),
  );
  const reason = named("WaitReason", "Why an operation is suspended.", z.enum(WAIT_REASONS));
  const status = z.enum(["completed", "failed", "aborted", "declined", "suspended"]);
  const queue = named(
    "QueueName",
    "When queued input is read.",
    z.enum(["steer", "followUp", "nextRun", "background"]),
  );
  const why = z.enum(["manual", "threshold", "overflow"]);
  const call = { callId: text, toolName: text, args: JsonObject };
  const variant = <Type extends string, Fields extends z.ZodRawShape>(type: Type | Type[], fields: Fields) =>
    z.object({ type: z.literal(type as Type), ...fields });

  const ToolCallBlock = named(
    "ToolCallBlock",
    "A model's request to run a tool. The harness makes `callId`.",
    z.object({ ...toolCallFields, callId: text }),
  );
  const Message = named(
    "Message",
    "One message of a conversation.",
    z.discriminatedUnion("role", [
      z.object({
        role: z.literal("user"),
        content: blocks,
        resultOf: z.object({ callId: text, toolName: text, isError: flag }).optional(),
      }),
      z.object({
        role: z.literal("assistant"),
        content: z.array(z.union([TextBlock, ThinkingBlock, ToolCallBlock, ProviderToolBlock])),
        stopReason,
        model: ModelRef.optional(),
        usage: Usage.optional(),
      }),
      z.object({ role: z.literal("toolResult"), callId: text, toolName: text, content: blocks, isError: flag }),
    ]),
  );
  const messages = z.array(Message);
  const Call = named(
    "Call",
    "A tool call.",
    z.object({
      ...call,
      reason: text.optional().describe("Why it waits for approval."),
      repeats: text.optional().describe("The uncertain call that it would repeat."),
      expiresAt: count.optional().describe("When it is denied if nobody has answered, in Unix milliseconds."),
    }),
  );
  const calls = z.array(Call);
  const Wait = named(
    "Wait",
    "A call that sleeps or, with a `name`, waits for that signal.",
    z.object({
      callId: text,
      name: text.optional(),
      data: Json.optional().describe("What the tool gave for whoever must answer."),
      rejected: text.optional().describe("Why the last value that was sent did not fit."),
    }),
  );
  const waiting = z.array(Wait).optional();
  const wakeAt = count.optional().describe("When time alone lets it go on, in Unix milliseconds.");
  const background = z
    .array(named("BackgroundCall", "A call that goes on beside the conversation.", z.object({ ...call, lane: text })))
    .optional()
    .describe("Open background calls.");
  const ErrorInfo = named(
    "ErrorInfo",
    "An error's class, code and text.",
    z.object({ name: text, code: text, message: text }),
  );
  const QueueItem = named(
    "QueueItem",
    "Input that waits for its turn.",
    z.object({ id: text, queue, messages, context: Json.optional() }),
  );
  const Outcome = named(
    "Outcome",
    "How an operation ended or, with `suspended`, where it stands.",
    z.object({
      status,
      runId: text,
      text: text.describe("The text of the last reply."),
      usage: Usage.describe("Failed attempts, summaries and subagents included."),
      output: z.unknown().optional().describe("The validated answer of a run that was given an `outputSchema`."),
      error: ErrorInfo.optional().describe("Why it failed, or what the outage is."),
      reason: reason.optional().describe("Why it is suspended."),
      pending: calls.optional().describe("Calls that wait for approval."),
      waiting,
      wakeAt,
      background,
      uncertain: calls.optional().describe("Calls that may or may not have taken effect."),
      unconsumed: z.array(QueueItem).optional().describe("Queued input that an abort dropped."),
      stopReason: stopReason.optional().describe("Present when the last reply was cut off or refused."),
    }),
  );
  const settings = named(
    "Settings",
    "The settings that a branch has changed.",
    z.object({ model: ModelRef, thinkingLevel: ThinkingLevel, activeTools: names.nullable() }).partial(),
  );
  const node = { id: text, parentId: leaf, seq: count, timestamp: count };
  const summary = { summary: text, notes: text, readFiles: names, modifiedFiles: names, skills: names };
  const Entry = named(
    "Entry",
    "A node of the session's tree. Entries are never changed or removed.",
    z.discriminatedUnion("type", [
      variant("message", { message: Message, ...node }),
      variant("model_change", { model: ModelRef, ...node }),
      variant("thinking_level_change", { thinkingLevel: ThinkingLevel, ...node }),
      variant("active_tools_change", { activeTools: names.nullable(), ...node }),
      variant("compaction", { firstKeptEntryId: leaf, tokensBefore: count, settings, ...summary, ...node }),
      variant("branch_summary", { fromId: leaf, ...summary, ...node }),
      variant("custom", { customType: text, data: Json, ...node }),
    ]),
  );
  const LaneRecord = named(
    "LaneRecord",
    "A line of a lane's operation log, with more fields according to its type.",
    z.object({ type: text, id: text, seq: count, lane: text, timestamp: count }),
  );
  const Operation = named(
    "Operation",
    "An operation that has not finished. Without a `reason` it is at work, or was cut off by a crash.",
    z.object({
      runId: text,
      kind: z.enum(["run", "compaction", "navigation", "call"]),
      ownerLane: text.optional().describe("For a background call, the lane whose run made it."),
      parentLane: text.optional().describe("For a subagent, the lane whose call started it."),
      aborting: flag,
      reason: reason.optional(),
      pending: calls.optional(),
      waiting,
      wakeAt,
      error: ErrorInfo.optional(),
      step: z.object({ kind: step, attempt: count }).optional().describe("The step that has no result yet."),
      calls: calls.describe("The last reply's calls that have no result."),
      uncertain: calls,
      deferredWrites: count,
      turns: count,
      usage: Usage,
    }),
  );
  const waits = z
    .array(named("OpenWait", "A wait, with its call.", Wait.extend({ ...call, lane: text, openedAt: count, wakeAt })))
    .optional()
    .describe("With those of its subagents and background calls.");
  const stored = {
    lane: text,
    leafId: leaf,
    queue: z.array(QueueItem),
    operation: Operation.optional(),
    waits,
    background,
  };
  const LaneStatus = named("LaneStatus", "What storage says of a lane.", z.object(stored));
  const view = {
    ...stored,
    status: z.enum(["idle", "running", "aborting", "suspended"]),
    messages: messages.describe("What the model would see."),
    streaming: text.describe("The text so far of the reply in flight."),
  };
  const Snapshot = named(
    "Snapshot",
    "A lane at one moment.",
    z.object({
      ...view,
      model: ModelRef,
      thinkingLevel: ThinkingLevel.optional(),
      activeTools: names,
      contextTokens: count.describe("About how large the next request would be."),
    }),
  );
  const SessionSnapshot = named(
    "SessionSnapshot",
    "A session of a pool at one moment, with `main` as its first lane.",
    z.object({ sessionId: text, lanes: z.array(named("LaneView", "A lane of a pool's session.", z.object(view))) }),
  );
  const ModelRequest = named(
    "ModelRequest",
    "One request to a model.",
    z.object({
      step: step.describe("What the reply is for."),
      systemPrompt: text,
      messages: messages.readonly().describe("Every call has its result directly after its reply."),
      tools: z.array(ToolSpec).readonly(),
      thinkingLevel: ThinkingLevel.optional(),
      maxTokens: count.describe("The most output that there is room for."),
      outputSchema: JsonObject.optional(),
      cacheKey: text.describe("The same for requests that share a prefix."),
      probe: flag.optional().describe("Sent only to learn whether these messages are accepted."),
    }),
  );
  const Action = named(
    "Action",
    "An effect before which a lane in manual drive has parked.",
    z.discriminatedUnion("type", [
      variant("provider_request", { lane: text, model: ModelRef, request: ModelRequest.optional() }),
      variant("tool_call", { lane: text, ...call, recover: flag.optional(), step: text.optional() }),
      variant("storage_write", { lane: text, sync: flag }),
      variant("hook", { lane: text, name: text }),
      variant("timer", { lane: text, ms: count }),
    ]),
  );
  const at = { lane: text, runId: text.optional() };
  const Event = named(
    "Event",
    "Something that happened on a lane. After `retry`, what was streamed since `message_start` is void.",
    z.discriminatedUnion("type", [
      variant(["run_start", "run_resume"], { parentLane: text.optional(), ...at }),
      variant(["run_suspend", "run_end", "navigation_end"], { outcome: Outcome, ...at }),
      variant(["turn_start", "turn_end"], { turn: count, ...at }),
      variant("message_start", { model: ModelRef, attempt: count, ...at }),
      variant("message_update", { assistantMessageEvent: Delta, ...at }),
      variant("message_end", { message: Message, ...at }),
      variant(["tool_start", "background_start"], { ...call, ...at }),
      variant("tool_update", { callId: text, toolName: text, progress: Json, ...at }),
      variant("tool_end", { callId: text, toolName: text, content: blocks, isError: flag, uncertain: flag, ...at }),
      variant("tool_settled", {
        callId: text,
        toolName: text,
        status: z.enum(["done", "not_run"]),
        by: text.optional(),
        ...at,
      }),
      variant("background_end", { callId: text, toolName: text, outcome: Outcome, ...at }),
      variant("signal_received", { name: text, by: text.optional(), ...at }),
      variant("signal_rejected", { name: text, callId: text, message: text, ...at }),
      variant("retry", { step, attempt: count, delayMs: count, error: ErrorInfo, ...at }),
      variant("entry_added", { entry: Entry, ...at }),
      variant("queue_update", { queue: z.array(z.object({ id: text, queue })), ...at }),
      variant("config_update", { settings, ...at }),
      variant("fact_update", { kind: z.enum(["name", "label", "app"]), name: text, value: Json, ...at }),
      variant("compaction_start", { reason: why, tokens: count, ...at }),
      variant("compaction_end", { reason: why, status, ...at }),
      variant("navigation_start", { targetId: leaf, ...at }),
      variant("lane_created", { leafId: leaf, ...at }),
      variant("usage", { step, model: ModelRef, usage: Usage, ...at }),
      variant("concession", { model: ModelRef, message: text, ...at }),
      variant("handler_error", { handler: text, message: text, ...at }),
      variant("close", at),
      variant("fault", { error: ErrorInfo, ...at }),
    ]),
  );
  const Context = named("Context", "What a model would see at a leaf.", settings.extend({ messages }));
  const SnapshotEvent = named(
    "SnapshotEvent",
    "Follows a gap in a pool's watch, and replaces all before it.",
    variant("snapshot", { snapshot: SessionSnapshot }),
  );
  return {
    Action,
    Context,
    Entry,
    Event,
    hookEvents: hookEventsOf(Message, ModelRequest),
    LaneRecord,
    LaneStatus,
    Message,
    ModelRequest,
    Outcome,
    SessionSnapshot,
    Snapshot,
    SnapshotEvent,
    WaitReason: reason,
  };
}

/** The shapes of what the server reports. */
export type Reports = ReturnType<typeof build>;

let built: Reports | undefined;

export function reports(): Reports {
  built ??= build();
  return built;
}
