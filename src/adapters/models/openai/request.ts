import type OpenAI from "openai";
import type { ContentBlock } from "../../../core/ports/index.js";
import { type AssistantTurn, dataUrl, joinText, type Turn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

type Item = OpenAI.Responses.ResponseInputItem;

/** The body of a Responses request. It is stateless: the provider keeps nothing, and reasoning travels encrypted. */
export function toParams(model: string, request: WireRequest): OpenAI.Responses.ResponseCreateParamsNonStreaming {
  const { systemPrompt, tools, thinkingLevel: level, outputSchema, refusedFields } = request;
  const summary = refusedFields.includes("summary") ? undefined : "auto";
  return {
    model,
    store: false,
    max_output_tokens: Math.max(16, request.maxTokens),
    prompt_cache_key: request.cacheKey,
    ...(!refusedFields.includes("include") && { include: ["reasoning.encrypted_content"] }),
    ...(systemPrompt && { instructions: systemPrompt }),
    ...(tools.length > 0 && { tools: tools.map((tool) => ({ type: "function", ...tool, strict: false })) }),
    ...(level && { reasoning: level === "off" ? { effort: "none" } : { effort: level, summary } }),
    ...(outputSchema && {
      text: { format: { type: "json_schema", name: "output", schema: outputSchema, strict: true } },
    }),
    input: request.turns.flatMap(toItems),
  };
}

function toItems(turn: Turn): Item[] {
  if (turn.role === "assistant") return turn.content.map(toReplyItem);
  const items = turn.results.map(({ callId, content }): Item => {
    const output = content.some(({ type }) => type === "image") ? content.map(toPart) : joinText(content);
    return { type: "function_call_output", call_id: callId, output };
  });
  if (turn.content.length > 0) items.push({ role: "user", content: turn.content.map(toPart) });
  return items;
}

function toPart(block: ContentBlock) {
  if (block.type === "text") return { type: "input_text", text: block.text } as const;
  return { type: "input_image", image_url: dataUrl(block), detail: "auto" } as const;
}

function toReplyItem(block: AssistantTurn["content"][number]): Item {
  const kept = block.providerData;
  switch (block.type) {
    case "thinking":
      return { type: "reasoning", ...kept } as Item;
    case "toolCall": {
      const { callId, name, args } = block;
      return { type: "function_call", ...kept, call_id: callId, name, arguments: JSON.stringify(args) };
    }
    case "text": {
      if (!kept) return { role: "assistant", content: block.text };
      const content = [{ type: "output_text", text: block.text, annotations: [] }];
      return { type: "message", role: "assistant", status: "completed", ...kept, content } as Item;
    }
  }
}
