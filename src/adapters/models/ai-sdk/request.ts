import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { ContentBlock } from "../../../core/ports/index.js";
import { type AssistantTurn, joinText, type UserTurn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

/** The options of `doStream`. The versions differ only in how they hold a file, and in that `v4` has `reasoning`. */
export function toCallOptions(request: WireRequest, version: string): LanguageModelV3CallOptions {
  const { systemPrompt, turns, tools, thinkingLevel: level, outputSchema } = request;
  const prompt = turns.flatMap((turn) => (turn.role === "user" ? fromUser(turn, version) : fromReply(turn)));
  return {
    prompt: systemPrompt ? [{ role: "system", content: systemPrompt }, ...prompt] : prompt,
    maxOutputTokens: request.maxTokens,
    ...(level && version === "v4" && { reasoning: level === "off" ? "none" : level }),
    ...(tools.length > 0
      ? { tools: tools.map(({ parameters, ...tool }) => ({ type: "function", ...tool, inputSchema: parameters })) }
      : // Several providers cannot enforce a schema and offer tools at once.
        outputSchema && { responseFormat: { type: "json", schema: outputSchema } }),
  };
}

function fromUser({ results, content }: UserTurn, version: string): LanguageModelV3Message[] {
  const messages: LanguageModelV3Message[] = [
    {
      role: "tool",
      content: results.map(({ callId, toolName, content, isError }) => ({
        type: "tool-result",
        toolCallId: callId,
        toolName,
        output: { type: isError ? "error-text" : "text", value: joinText(content) },
      })),
    },
    { role: "user", content: content.map((block) => toPart(block, version)) },
  ];
  return messages.filter((message) => message.content.length > 0);
}

function toPart(block: ContentBlock, version: string) {
  if (block.type === "text") return { type: "text", text: block.text } as const;
  const data = version === "v4" ? { type: "data", data: block.data } : block.data;
  return { type: "file", mediaType: block.mimeType, data } as LanguageModelV3FilePart;
}

function fromReply({ content }: AssistantTurn): LanguageModelV3Message {
  return {
    role: "assistant",
    content: content.map((block) => {
      const providerOptions = block.providerData as SharedV3ProviderOptions | undefined;
      if (block.type === "toolCall") {
        return {
          type: "tool-call",
          toolCallId: block.callId,
          toolName: block.name,
          input: block.args,
          providerOptions,
        };
      }
      return { type: block.type === "text" ? "text" : "reasoning", text: block.text, providerOptions };
    }),
  };
}
