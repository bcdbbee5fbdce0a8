import type OpenAI from "openai";
import type { ContentBlock } from "../../../core/ports/index.js";
import { type AssistantTurn, dataUrl, fileName, joinText, type Turn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

type Item = OpenAI.Responses.ResponseInputItem;

/** A Responses request, apart from its input. The provider keeps nothing, and reasoning travels encrypted. */
export function toFields(model: string, request: WireRequest): OpenAI.Responses.ResponseCreateParamsNonStreaming {
  const { systemPrompt, providerTools, thinkingLevel: level, outputSchema, form } = request;
  const summary = form.noSummary ? undefined : "auto";
  const tools = [...request.tools.map((tool) => ({ type: "function", ...tool, strict: false })), ...providerTools];
  const searches = providerTools.some(({ type }) => String(type).startsWith("web_search"));
  const sources = searches ? (["web_search_call.action.sources"] as const) : [];
  return {
    model,
    store: false,
    ...(!form.noOutputLimit && { max_output_tokens: Math.max(16, request.maxTokens) }),
    ...(!form.noCacheHints && { prompt_cache_key: request.cacheKey }),
    ...(!form.noInclude && { include: ["reasoning.encrypted_content", ...sources] }),
    ...(systemPrompt && { instructions: systemPrompt }),
    ...(tools.length > 0 && { tools: tools as OpenAI.Responses.Tool[] }),
    ...(level && { reasoning: level === "off" ? { effort: "none" } : { effort: level, summary } }),
    ...(outputSchema && {
      text: { format: { type: "json_schema", name: "output", schema: outputSchema, strict: true } },
    }),
  };
}

/** One turn, as items of the input. */
export function toItems({ turns }: WireRequest, index: number): Item[] {
  const turn = turns[index] as Turn;
  if (turn.role === "assistant") return turn.content.map(toReplyItem);
  const items = turn.results.map(({ callId, content }): Item => {
    const output = content.some(({ type }) => type !== "text") ? content.map(toPart) : joinText(content);
    return { type: "function_call_output", call_id: callId, output };
  });
  if (turn.content.length > 0) items.push({ role: "user", content: turn.content.map(toPart) });
  return items;
}

function toPart(block: ContentBlock) {
  if (block.type === "text") return { type: "input_text", text: block.text } as const;
  if (block.type === "file")
    return { type: "input_file", filename: fileName(block), file_data: dataUrl(block) } as const;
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
    case "providerTool":
      return (kept ?? { role: "assistant", content: block.text }) as unknown as Item;
    case "text": {
      const { phase } = block;
      if (!kept) return { role: "assistant", content: block.text, phase };
      const content = [{ type: "output_text", text: block.text, annotations: [] }];
      return { type: "message", role: "assistant", status: "completed", phase, ...kept, content } as Item;
    }
  }
}
