import { refOf } from "../../setup/models.js";
import { beginAttempt, generate } from "./attempt.js";
import { makeRoom } from "./compact.js";
import { submitDeferred } from "./deferred.js";
import { storeReply } from "./reply.js";
import { finalRequest, planRequest, transformed } from "./request.js";
import type { ModelScope } from "./scope.js";

/** Makes one attempt at the next reply, or compacts if that must come first. */
export async function assistantStep(scope: ModelScope): Promise<void> {
  const { journal, hooks, profile } = scope;
  const { op, log } = journal;
  const plan = await planRequest(scope);
  if (await makeRoom(scope, plan)) return;

  const { model } = plan;
  const attempt = await beginAttempt(scope, "assistant", model);
  if (journal.announcedTurn <= op.turns) {
    journal.announcedTurn = op.turns + 1;
    journal.emit({ type: "turn_start", turn: journal.announcedTurn });
  }
  // A tenth of the room is left for the error in the estimate.
  const room = Math.floor((plan.window - plan.tokens) * 0.9);
  const request = await finalRequest(hooks, model, {
    step: "assistant",
    systemPrompt: plan.systemPrompt,
    messages: await transformed(hooks, "assistant", journal.context.messages.slice()),
    tools: plan.tools,
    thinkingLevel: journal.context.settings.thinkingLevel ?? profile.thinkingLevel,
    maxTokens: Math.max(room, plan.windowIsKnown ? 16 : 8192),
    outputSchema: plan.outputSchema,
    cacheKey: `${log.id}/${journal.lane}`,
  });
  if (op.intent.kind === "run" && op.intent.deferred) return submitDeferred(scope, plan, request);

  journal.emit({ type: "message_start", model: refOf(model), attempt });
  const answer = await generate(scope, model, request, ({ type, delta }) => {
    if (type === "text_delta") journal.streaming += delta;
    journal.emit({ type: "message_update", assistantMessageEvent: { type, delta } });
  });
  await storeReply(scope, plan, model, answer);
}
