import type OpenAI from "openai";
import type { ContentBlock, JsonObject } from "../../../core/ports/index.js";
import { type AssistantTurn, dataUrl, fileName, joinText, type Turn, type UserTurn } from "../conversation.js";
import type { Form } from "../form.js";
import type { WireRequest } from "../protocol.js";

type ChatMessage = OpenAI.ChatCompletionMessageParam;

/** What Google documents for a call that Gemini did not sign. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** A streamed Chat Completions request, apart from its messages. */
export function toFields(model: string, request: WireRequest): Omit<OpenAI.ChatCompletionCreateParams, "messages"> {
  const { thinkingLevel: level, outputSchema, form } = request;
  const tools = [...request.tools.map((tool) => ({ type: "function", function: tool })), ...request.providerTools];
  return {
    model,
    stream: true,
    ...(!form.noOutputLimit && {
      [form.maxCompletionTokens ? "max_completion_tokens" : "max_tokens"]: request.maxTokens,
    }),
    ...(!form.noStreamOptions && { stream_options: { include_usage: true } }),
    ...(level && { reasoning_effort: level === "off" ? "none" : level }),
    ...(tools.length > 0 && { tools: tools as OpenAI.ChatCompletionTool[] }),
    // Many servers apply the schema's grammar to the whole reply, which leaves the model no way to call a tool.
    ...(outputSchema &&
      tools.length === 0 && {
        response_format: { type: "json_schema", json_schema: { name: "output", schema: outputSchema, strict: true } },
      }),
  };
}

/** One turn, as messages. The system prompt goes before the first. */
export function toItems({ systemPrompt, turns, form }: WireRequest, index: number): ChatMessage[] {
  const turn = turns[index] as Turn;
  const messages = turn.role === "user" ? fromUser(turn, form) : [fromReply(turn, form)];
  return index === 0 && systemPrompt ? [{ role: "system", content: systemPrompt }, ...messages] : messages;
}

function fromUser({ results, content }: UserTurn, form: Form): ChatMessage[] {
  const messages = results.map(
    (result): ChatMessage => ({ role: "tool", tool_call_id: result.callId, content: joinText(result.content) }),
  );
  if (content.length === 0) return messages;
  if (results.length > 0 && form.replyAfterResults) messages.push({ role: "assistant", content: "Noted." });
  const hasMedia = content.some(({ type }) => type !== "text");
  return [...messages, { role: "user", content: hasMedia ? content.map(toPart) : joinText(content) }];
}

function toPart(block: ContentBlock): OpenAI.ChatCompletionContentPart {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "file") return { type: "file", file: { filename: fileName(block), file_data: dataUrl(block) } };
  return { type: "image_url", image_url: { url: dataUrl(block) } };
}

function fromReply({ content }: AssistantTurn, form: Form): ChatMessage {
  const calls = content
    .filter((block) => block.type === "toolCall")
    .map(({ callId, name, args, providerData }, index) => ({
      id: callId,
      type: "function" as const,
      function: { name, arguments: JSON.stringify(args) },
      ...(providerData ?? (index === 0 && form.signedCalls && UNSIGNED)),
    }));
  const reasoning: JsonObject = form.allThinkingBack ? { reasoning_content: "" } : {};
  for (const block of content) {
    if (block.type !== "thinking") continue;
    const { field, details } = block.providerData ?? {};
    if (typeof field === "string") reasoning[field] = block.text;
    if (details) reasoning.reasoning_details = details;
  }
  const text = joinText(content) || (form.emptyContent ? "" : null);
  return { role: "assistant", content: text, ...reasoning, ...(calls.length > 0 && { tool_calls: calls }) };
}
