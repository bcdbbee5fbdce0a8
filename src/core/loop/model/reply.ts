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
import { refOf } from "../../setup/models.js";
import type { OpenCall } from "../../state/state.js";
import { errorAnswer } from "../../values/input.js";
import type { ReplyInput } from "../../values/reply.js";
import { isLastAttempt, receive, recordFailure } from "./attempt.js";
import { isBlank, remedyFor } from "./refusal.js";
import type { Plan } from "./request.js";
import type { ModelScope } from "./scope.js";

const MAX_TRUNCATIONS = 3;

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
  if (!received.ok) {
    const { failure, remedy } = await remedyFor(scope, plan, received.error);
    return recordFailure(scope, "assistant", model, failure, remedy);
  }

  const { stopReason, usage, explanation, model: author = refOf(model) } = received.value;
  const refusal = ["The model refused to answer.", explanation].filter(Boolean).join(" ");
  const isEmpty = !received.value.content.some(
    (it) => it.type === "toolCall" || (it.type === "text" && it.text.trim()),
  );
  // After tool results, to say nothing is a way to finish.
  if (isEmpty && stopReason === "stop" && journal.context.messages.at(-1)?.role === "user") {
    const thought = received.value.content.some((block) => block.type === "thinking");
    const message = `The model's reply ${thought ? "had only thinking, and no answer" : "was empty"}.`;
    if (isBlank(received.value) && isLastAttempt(scope, "assistant")) {
      const found = await remedyFor(scope, plan, { kind: "refused", message, usage }, { needsContent: true });
      if (found.remedy) return recordFailure(scope, "assistant", author, found.failure, found.remedy);
    }
    return recordFailure(scope, "assistant", author, { kind: "unusable", message, usage });
  }
  if (isEmpty && stopReason === "refusal" && followsRefusal(scope)) {
    const { failure, remedy } = await remedyFor(scope, plan, { kind: "refused", message: refusal, usage });
    if (remedy) return recordFailure(scope, "assistant", author, failure, remedy);
  }

  const content = received.value.content.map((block) =>
    block.type === "toolCall" ? { ...block, callId: journal.log.newId() } : block,
  );
  const message: AssistantMessage = { role: "assistant", content, stopReason, model: author };
  if (usage) message.usage = usage;
  journal.addEntry({ type: "message", message }, op.step?.resultEntryId);
  journal.emit({ type: "message_end", message });
  meter.spend("assistant", author, usage, 1);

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
    throw new GaveUp(new AgentHarnessError("model_refused", refusal));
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

/** Whether the reply before this one was refused too, so that the cause may lie in the history. */
function followsRefusal({ journal }: ModelScope): boolean {
  const last = journal.context.items.findLast(({ message }) => message.role === "assistant")?.message;
  return last?.role === "assistant" && last.stopReason === "refusal";
}
