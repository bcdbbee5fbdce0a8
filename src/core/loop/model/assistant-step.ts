import { refOf } from "../../setup/models.js";
import { beginAttempt, generate } from "./attempt.js";
import { makeRoom } from "./compact.js";
import { submitDeferred } from "./deferred.js";
import { boundMedia } from "./refusal.js";
import { storeReply } from "./reply.js";
import { finalRequest, planRequest, replyRequest } from "./request.js";
import type { ModelScope } from "./scope.js";

/** Makes one attempt at the next reply, or compacts if that must come first. */
export async function assistantStep(scope: ModelScope): Promise<void> {
  const { journal, hooks } = scope;
  const { op } = journal;
  const plan = await planRequest(scope);
  if (boundMedia(scope, plan.model) || (await makeRoom(scope, plan))) return;

  const { model } = plan;
  const attempt = await beginAttempt(scope, "assistant", model);
  if (journal.announcedTurn <= op.turns) {
    journal.announcedTurn = op.turns + 1;
    journal.emit({ type: "turn_start", turn: journal.announcedTurn });
  }
  const request = await finalRequest(hooks, model, await replyRequest(scope, plan, journal.context.messages.slice()));
  if (op.intent.kind === "run" && op.intent.deferred) return submitDeferred(scope, plan, request);

  journal.emit({ type: "message_start", model: refOf(model), attempt });
  const answer = await generate(scope, model, request, ({ type, delta }) => {
    if (type === "text_delta") journal.streaming += delta;
    journal.emit({ type: "message_update", assistantMessageEvent: { type, delta } });
  });
  await storeReply(scope, plan, model, answer);
}
