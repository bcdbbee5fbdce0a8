import { errorAnswer } from "../input.js";
import { refOf } from "../models.js";
import {
  AgentHarnessError,
  type AssistantMessage,
  type Model,
  type ModelFailure,
  type Result,
  type ToolCallBlock,
  textOf,
} from "../ports/index.js";
import type { ReplyInput } from "../reply.js";
import type { Remedy } from "../session/records.js";
import type { Drive } from "./drive.js";
import { GaveUp } from "./interruptions.js";
import type { Plan } from "./plan.js";
import type { OpenCall } from "./state.js";
import { isTooBig, receive, recordFailure } from "./step.js";
import { storeResult } from "./tool-result.js";

const MAX_TRUNCATIONS = 3;
/** An overflow of fewer tokens than this says nothing credible about the window. */
const SMALLEST_WINDOW = 2000;

/** Stores what an attempt came to. */
export async function storeReply(drive: Drive, plan: Plan, model: Model, answer: Result<ReplyInput, ModelFailure>) {
  const { journal, op, runtime } = drive;
  const received = await receive(drive, "assistant", model, answer, plan.tokens);
  drive.streaming = "";
  if (!received.ok)
    return recordFailure(drive, "assistant", model, received.error, shrink(drive, plan, received.error));

  const { stopReason, usage } = received.value;
  const content = received.value.content.map((block) =>
    block.type === "toolCall" ? { ...block, callId: runtime.log.newId() } : block,
  );
  const message: AssistantMessage = { role: "assistant", content, stopReason, model: refOf(model) };
  if (usage) message.usage = usage;
  journal.addEntry({ type: "message", message }, op.step?.resultEntryId);
  journal.emit({ type: "message_end", message });
  drive.spend("assistant", model, usage, 1);

  // These are answered with the reply, so an open call always names a tool that existed.
  const calls = content.filter((block) => block.type === "toolCall");
  if (calls.length === 0) journal.emit({ type: "turn_end", turn: drive.announcedTurn || op.turns });
  for (const block of calls) {
    const objection = objectionTo(block, message, plan);
    const call = op.calls.find(({ callId }) => callId === block.callId) as OpenCall;
    if (objection) storeResult(drive, call, errorAnswer(objection));
  }

  const silent = !op.owed && !textOf(content).trim();
  if (stopReason === "refusal" && silent) {
    throw new GaveUp(new AgentHarnessError("model_refused", "The model refused to answer."));
  }
  if (stopReason === "length" && (silent || op.truncations >= MAX_TRUNCATIONS)) {
    const advice = "Ask for less at a time, or raise the model's limit.";
    throw new GaveUp(new AgentHarnessError("output_truncated", `The model ran into its output limit. ${advice}`));
  }
}

function objectionTo(call: ToolCallBlock, { stopReason }: AssistantMessage, { tools }: Plan): string | undefined {
  if (stopReason === "length") {
    return "Not run: your reply was cut off by the output limit. Split the work into smaller calls.";
  }
  if (stopReason === "refusal") return "Not run: the reply was refused.";
  if (!tools.some((tool) => tool.name === call.name)) {
    const names = tools.map((tool) => tool.name).join(", ") || "none";
    return `There is no tool named ${JSON.stringify(call.name)}. The tools are: ${names}.`;
  }
  return call.argsError && `Not run: the arguments could not be read. Send one JSON object. ${call.argsError}`;
}

/** How a request that was too big can be made smaller, if it can. */
function shrink({ journal, op, runtime }: Drive, plan: Plan, failure: ModelFailure): Remedy | undefined {
  const { images } = journal.context;
  const { shedImages } = journal.state;
  if (failure.kind === "too_large" && shedImages < images) {
    return { remedy: "shed_images", shedImages: Math.ceil((shedImages + images) / 2) };
  }
  if (!isTooBig(failure)) return undefined;
  const stated = failure.contextWindow && failure.contextWindow < plan.window ? failure.contextWindow : undefined;
  const contextWindow = stated ?? (plan.tokens >= SMALLEST_WINDOW ? Math.min(plan.tokens, plan.window) : undefined);
  if (contextWindow && (stated || !plan.windowIsKnown)) runtime.models.learn(plan.model, contextWindow);
  return runtime.options.autoCompact && op.overflow === "none" ? { remedy: "compact", contextWindow } : undefined;
}
