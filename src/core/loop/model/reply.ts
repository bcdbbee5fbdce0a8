import { GaveUp } from "../../effects/interruptions.js";
import {
  AgentHarnessError,
  type AssistantMessage,
  type Model,
  type ModelFailure,
  type Result,
  type ToolCallBlock,
  textOf,
} from "../../ports/index.js";
import type { Remedy } from "../../session/records.js";
import { refOf } from "../../setup/models.js";
import type { OpenCall } from "../../state/state.js";
import { errorAnswer } from "../../values/input.js";
import type { ReplyInput } from "../../values/reply.js";
import { isTooBig, receive, recordFailure } from "./attempt.js";
import type { Plan } from "./request.js";
import type { ModelScope } from "./scope.js";

const MAX_TRUNCATIONS = 3;
/** An overflow of fewer tokens than this says nothing credible about the window. */
const SMALLEST_WINDOW = 2000;

/** Stores what an attempt came to. */
export async function storeReply(
  scope: ModelScope,
  plan: Plan,
  model: Model,
  answer: Result<ReplyInput, ModelFailure>,
) {
  const { journal, meter } = scope;
  const { op } = journal;
  const received = await receive(scope, "assistant", model, answer, plan.tokens);
  journal.streaming = "";
  if (!received.ok)
    return recordFailure(scope, "assistant", model, received.error, shrink(scope, plan, received.error));

  const { stopReason, usage } = received.value;
  const content = received.value.content.map((block) =>
    block.type === "toolCall" ? { ...block, callId: journal.log.newId() } : block,
  );
  const message: AssistantMessage = { role: "assistant", content, stopReason, model: refOf(model) };
  if (usage) message.usage = usage;
  journal.addEntry({ type: "message", message }, op.step?.resultEntryId);
  journal.emit({ type: "message_end", message });
  meter.spend("assistant", model, usage, 1);

  // Calls that cannot run are answered in the same batch, so an open call always names a tool that existed.
  const calls = content.filter((block) => block.type === "toolCall");
  journal.endTurnIfAnswered();
  for (const block of calls) {
    const objection = objectionTo(block, message, plan);
    const call = op.calls.find(({ callId }) => callId === block.callId) as OpenCall;
    if (objection) journal.addResult(call, errorAnswer(objection));
  }

  const silent = !op.needsReply && !textOf(content).trim();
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
function shrink({ journal, models, options }: ModelScope, plan: Plan, failure: ModelFailure): Remedy | undefined {
  const { images } = journal.context;
  const { shedImages } = journal.state;
  if (failure.kind === "too_large" && shedImages < images) {
    return { remedy: "shed_images", shedImages: Math.ceil((shedImages + images) / 2) };
  }
  if (!isTooBig(failure)) return undefined;
  const stated = failure.contextWindow && failure.contextWindow < plan.window ? failure.contextWindow : undefined;
  const contextWindow = stated ?? (plan.tokens >= SMALLEST_WINDOW ? Math.min(plan.tokens, plan.window) : undefined);
  if (contextWindow && (stated || !plan.windowIsKnown)) models.learn(plan.model, contextWindow);
  return options.autoCompact && journal.op.overflow === "none" ? { remedy: "compact", contextWindow } : undefined;
}
