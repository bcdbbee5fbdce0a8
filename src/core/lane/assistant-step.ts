import { makeRoom } from "../compaction/compact.js";
import { refOf } from "../models.js";
import { submit } from "./deferred.js";
import type { Drive } from "./drive.js";
import { planRequest } from "./plan.js";
import { beginAttempt, finalRequest, generate, transformed } from "./step.js";
import { storeReply } from "./store-reply.js";

/** Makes one attempt at the next reply, or compacts if that must come first. */
export async function assistantStep(drive: Drive): Promise<void> {
  const { journal, op, runtime } = drive;
  const plan = await planRequest(drive);
  if (await makeRoom(drive, plan)) return;

  const { model } = plan;
  const attempt = await beginAttempt(drive, "assistant", model);
  if (drive.announcedTurn <= op.turns) {
    drive.announcedTurn = op.turns + 1;
    journal.emit({ type: "turn_start", turn: drive.announcedTurn });
  }
  // A tenth of the room is left for the error in the estimate.
  const room = Math.floor((plan.window - plan.tokens) * 0.9);
  const request = await finalRequest(drive, model, {
    step: "assistant",
    systemPrompt: plan.systemPrompt,
    messages: await transformed(drive, "assistant", journal.context.messages.slice()),
    tools: plan.tools,
    thinkingLevel: journal.context.settings.thinkingLevel ?? drive.profile.thinkingLevel,
    maxTokens: Math.max(room, plan.windowIsKnown ? 16 : 8192),
    outputSchema: plan.outputSchema,
    cacheKey: `${runtime.log.id}/${journal.lane}`,
  });
  if (op.intent.kind === "run" && op.intent.deferred) return submit(drive, plan, request);

  journal.emit({ type: "message_start", model: refOf(model), attempt });
  const answer = await generate(drive, model, request, ({ type, delta }) => {
    if (type === "text_delta") drive.streaming += delta;
    journal.emit({ type: "message_update", assistantMessageEvent: { type, delta } });
  });
  await storeReply(drive, plan, model, answer);
}
