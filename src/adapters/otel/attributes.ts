import type { Attributes } from "@opentelemetry/api";
import type { Message, ModelRef, ModelReply, Usage } from "../../core/ports/index.js";

// Belay's values in the words of the GenAI semantic conventions.

/** The conventions' name for each provider that the AI SDK calls otherwise. The first match counts. */
const PROVIDER_NAMES: [RegExp, string][] = [
  [/bedrock/, "aws.bedrock"],
  [/vertex/i, "gcp.vertex_ai"],
  [/^google\b/, "gcp.gemini"],
  [/^azure\b/, "azure.ai.openai"],
  [/^mistral\b/, "mistral_ai"],
  [/^xai\b/, "x_ai"],
];

/** Who serves a model. The AI SDK adds the API to that, as in `openai.responses`. */
export function providerName({ provider }: ModelRef): string {
  const id = /^ai-sdk:(.*)/.exec(provider)?.[1];
  if (id === undefined) return provider;
  return PROVIDER_NAMES.find(([pattern]) => pattern.test(id))?.[1] ?? id.replace(/\..*/, "");
}

/** There, input tokens include the cached ones. */
export function usageAttributes(usage: Usage | undefined): Attributes {
  if (!usage) return {};
  return {
    "gen_ai.usage.input_tokens": usage.input + usage.cacheRead + usage.cacheWrite,
    "gen_ai.usage.output_tokens": usage.output,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheRead,
    "gen_ai.usage.cache_write.input_tokens": usage.cacheWrite,
    "belay.usage.cost": usage.cost ?? undefined,
  };
}

export function finishReason({ stopReason, content }: ModelReply): string {
  if (stopReason === "refusal") return "content_filter";
  return stopReason === "stop" && content.some((block) => block.type === "toolCall") ? "tool_call" : stopReason;
}

/** Signatures and the bytes of images and files are left out. */
export function partsOf(content: Message["content"] | ModelReply["content"]): object[] {
  return content.map((block) => {
    if (block.type === "image" || block.type === "file") return { type: block.type, mime_type: block.mimeType };
    if (block.type === "providerTool") {
      return { type: "server_tool_call", name: block.name, server_tool_call: { type: block.name, ...block.args } };
    }
    if (block.type !== "toolCall") return { type: block.type === "text" ? "text" : "reasoning", content: block.text };
    const id = "callId" in block ? block.callId : undefined;
    return { type: "tool_call", id, name: block.name, arguments: block.args };
  });
}

export function chatMessage(message: Message): object {
  const parts = partsOf(message.content);
  if (message.role !== "toolResult") return { role: message.role, parts };
  return { role: "tool", parts: [{ type: "tool_call_response", id: message.callId, response: parts }] };
}
