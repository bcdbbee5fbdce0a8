import { estimateText } from "../../compaction/estimate.js";
import { ASSUMED_WINDOW, contextTokens, shareWindow } from "../../compaction/window.js";
import type { HookCalls } from "../../effects/hook-calls.js";
import type { Message, Model, ModelRequest } from "../../ports/index.js";
import type { StepKind } from "../../session/records.js";
import { nameOf, refOf } from "../../setup/models.js";
import { Conversation } from "../../state/conversation.js";
import { contextOf } from "../../state/state.js";
import { clone } from "../../values/json.js";
import type { ModelScope } from "./scope.js";

/** What the lane's next request would be made of, apart from its messages, and how large it would be. */
export async function planRequest({ journal, hooks, models, profile, options }: ModelScope) {
  const { context, lane, op } = journal;
  const model = context.settings.model ? models.resolve(context.settings.model, lane) : profile.model;
  const { contextWindow } = await models.describe(model);
  const window = Math.min(contextWindow ?? ASSUMED_WINDOW, op.contextWindow ?? Number.POSITIVE_INFINITY);

  const base = profile.systemPrompt;
  const outputSchema = op.intent.kind === "run" ? op.intent.outputSchema : undefined;
  const systemPrompt = [
    typeof base === "string"
      ? base
      : await hooks.callOption("systemPrompt", () => base(clone({ lane, context: contextOf(op) }))),
    profile.skillList(window),
    outputSchema && `Give your final answer as JSON alone, valid under this schema:\n${JSON.stringify(outputSchema)}`,
  ].reduce<string>((text, part) => (text && part ? `${text}\n\n${part}` : text || part || ""), "");

  const offer = profile.toolbox.offer(context.settings.activeTools);
  const fixedTokens = estimateText(systemPrompt) + offer.tokens;
  const shares = shareWindow(window, fixedTokens, options.compaction);
  context.trim({ model: nameOf(model), limits: options.autoCompact ? shares : undefined });
  return {
    model,
    systemPrompt,
    outputSchema,
    tools: offer.specs,
    window,
    windowIsKnown: contextWindow !== undefined || op.contextWindow !== null,
    shares,
    fixedTokens,
    tokens: contextTokens(context, fixedTokens),
  };
}

export type Plan = Awaited<ReturnType<typeof planRequest>>;

/** The request for a reply to these messages, before `before_request`. */
export async function replyRequest(scope: ModelScope, plan: Plan, messages: readonly Message[]): Promise<ModelRequest> {
  const { journal, hooks, profile } = scope;
  // A tenth of the room is left for the error in the estimate.
  const room = Math.floor((plan.window - plan.tokens) * 0.9);
  return {
    step: "assistant",
    systemPrompt: plan.systemPrompt,
    messages: await transformed(hooks, "assistant", messages),
    tools: plan.tools,
    thinkingLevel: journal.context.settings.thinkingLevel ?? profile.thinkingLevel,
    maxTokens: Math.max(room, plan.windowIsKnown ? 16 : 8192),
    outputSchema: plan.outputSchema,
    cacheKey: `${journal.log.id}/${journal.lane}`,
  };
}

/** The messages as `transform_context` leaves them. */
export async function transformed(hooks: HookCalls, step: StepKind, messages: readonly Message[]) {
  if (!hooks.has("transform_context")) return messages;
  const { event, result } = await hooks.runOrFail("transform_context", { step, messages });
  return result.messages ? Conversation.of(event.messages) : messages;
}

/** The request as `before_request` leaves it. */
export async function finalRequest(hooks: HookCalls, model: Model, request: ModelRequest): Promise<ModelRequest> {
  if (!hooks.has("before_request")) return request;
  const { event, result } = await hooks.runOrFail("before_request", { ...request, model: refOf(model) });
  return { ...request, ...result, messages: result.messages ? Conversation.of(event.messages) : request.messages };
}
