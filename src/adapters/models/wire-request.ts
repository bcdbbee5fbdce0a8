import type { ModelRef, ModelRequest, ThinkingLevel, ToolSpec } from "../../core/ports/index.js";
import { text, toTurns, type UserTurn, wellFormed, withCallsAsText } from "./conversation.js";
import type { Form } from "./form.js";
import { memoize } from "./memoize.js";
import type { ModelLimits, RequestExtras } from "./options.js";
import { enforceableSchema } from "./output-schema.js";
import type { Protocol, WireRequest } from "./protocol.js";
import { shortId } from "./short-id.js";
import { dropUnboundThinking } from "./thinking-binding.js";
import { toWireTool, withoutSchema } from "./tool-specs.js";

const wireTool = memoize((tool: ToolSpec) => wellFormed(toWireTool(tool)));

/** Makes a request one that a model accepts, in the given form. */
export function toWire(
  request: ModelRequest,
  form: Form,
  protocol: Protocol,
  model: { ref: ModelRef; options: ModelLimits & RequestExtras },
): WireRequest {
  const { maxTokens: limit, providerTools = [] } = model.options;
  const offered = request.step === "assistant" ? providerTools : [];
  const target = { ...protocol.rules, form, author: model.ref, hasProviderTools: offered.length > 0 };
  const { turns: whole, notes, hasThinking } = toTurns(request.messages, target);
  const turns = form.callsAsText ? whole.map(withCallsAsText) : whole;
  const systemPrompt = /\S/.test(request.systemPrompt) ? request.systemPrompt.toWellFormed() : "";
  const [first] = turns as [UserTurn];
  if (systemPrompt && form.noSystemRole) turns[0] = { ...first, content: [text(systemPrompt), ...first.content] };
  const isLoose = (name: string) => form.noToolSchemas || form.looseTools?.includes(name);
  const ceilings = [request.maxTokens, limit ?? protocol.maxTokens, form.maxTokens, form.room, form.outputCap];

  const wire: WireRequest = {
    systemPrompt: form.noSystemRole ? "" : systemPrompt,
    turns,
    tools: request.tools.map(wireTool).map((tool) => (isLoose(tool.name) ? withoutSchema(tool) : tool)),
    providerTools: offered,
    thinkingLevel: form.noThinkingLevel ? undefined : allowedLevel(request.thinkingLevel, form),
    maxTokens: Math.max(1, Math.floor(Math.min(...ceilings.filter((tokens) => tokens !== undefined)))),
    outputSchema:
      request.outputSchema && !form.noOutputSchema ? wellFormed(enforceableSchema(request.outputSchema)) : undefined,
    // Session ids are any text, and no business of the provider's.
    cacheKey: shortId(request.cacheKey),
    // A limit that the user set is never dropped.
    form: limit ? { ...form, noOutputLimit: false } : form,
    notes,
  };
  return hasThinking && protocol.bindsThinking?.(form) ? dropUnboundThinking(wire) : wire;
}

function allowedLevel(wanted: ThinkingLevel | undefined, form: Form): ThinkingLevel | undefined {
  if (wanted === "off" && form.leastThinking) return "low";
  return wanted && form.levels && wanted in form.levels ? allowedLevel(form.levels[wanted], form) : wanted;
}
