import type OpenAI from "openai";
import type { ContentBlock, JsonObject } from "../../../core/ports/index.js";
import { type AssistantTurn, dataUrl, joinText, type UserTurn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

type ChatMessage = OpenAI.ChatCompletionMessageParam;

/** Mistral's models refuse a user's message straight after a result. */
const ANSWERS_EVERY_RESULT = /[a-z]stral/i;
/** These refuse a call without reasoning, even one that another model made. */
const WANTS_REASONING = /deepseek|kimi/i;
/** What Google documents for a call that Gemini did not sign. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** The body of a streamed Chat Completions request, in the plainest form that says it. */
export function toParams(model: string, request: WireRequest): OpenAI.ChatCompletionCreateParamsStreaming {
  const { systemPrompt, turns, tools, thinkingLevel: level, outputSchema, refusedFields } = request;
  const messages = turns.flatMap((turn) => (turn.role === "user" ? fromUser(model, turn) : fromReply(model, turn)));
  return {
    model,
    stream: true,
    [refusedFields.includes("max_tokens") ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    ...(!refusedFields.includes("stream_options") && { stream_options: { include_usage: true } }),
    ...(level && { reasoning_effort: level === "off" ? "none" : level }),
    ...(tools.length > 0 && { tools: tools.map((tool) => ({ type: "function", function: tool })) }),
    // Many servers apply the schema's grammar to the whole reply, which leaves the model no way to call a tool.
    ...(outputSchema &&
      tools.length === 0 && {
        response_format: { type: "json_schema", json_schema: { name: "output", schema: outputSchema, strict: true } },
      }),
    messages: systemPrompt ? [{ role: "system", content: systemPrompt }, ...messages] : messages,
  };
}

function fromUser(model: string, { results, content }: UserTurn): ChatMessage[] {
  const messages = results.map(
    (result): ChatMessage => ({ role: "tool", tool_call_id: result.callId, content: joinText(result.content) }),
  );
  if (content.length === 0) return messages;
  if (results.length > 0 && ANSWERS_EVERY_RESULT.test(model)) messages.push({ role: "assistant", content: "Noted." });
  const hasImage = content.some(({ type }) => type === "image");
  return [...messages, { role: "user", content: hasImage ? content.map(toPart) : joinText(content) }];
}

function toPart(block: ContentBlock): OpenAI.ChatCompletionContentPart {
  if (block.type === "text") return { type: "text", text: block.text };
  return { type: "image_url", image_url: { url: dataUrl(block) } };
}

function fromReply(model: string, { content }: AssistantTurn): ChatMessage {
  const calls = content
    .filter((block) => block.type === "toolCall")
    .map(({ callId, name, args, providerData }, index) => ({
      id: callId,
      type: "function" as const,
      function: { name, arguments: JSON.stringify(args) },
      ...(providerData ?? (index === 0 && model.startsWith("gemini") && UNSIGNED)),
    }));
  const reasoning: JsonObject = calls.length > 0 && WANTS_REASONING.test(model) ? { reasoning_content: "" } : {};
  for (const block of content) {
    if (block.type !== "thinking") continue;
    const { field, details } = block.providerData ?? {};
    if (typeof field === "string") reasoning[field] = block.text;
    if (details) reasoning.reasoning_details = details;
  }
  const text = joinText(content) || null;
  return { role: "assistant", content: text, ...reasoning, ...(calls.length > 0 && { tool_calls: calls }) };
}
