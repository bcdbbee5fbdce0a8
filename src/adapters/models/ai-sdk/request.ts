import type {
  LanguageModelV3CallOptions,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { ContentBlock, ProviderToolBlock } from "../../../core/ports/index.js";
import { type AssistantTurn, joinText, type UserTurn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

type ReplyPart = Extract<LanguageModelV3Message, { role: "assistant" }>["content"][number];

/** Which interface a model speaks, and whether it needs what the built-in provider of its kind sends. */
interface Dialect {
  version: string;
  isClaude: boolean;
  isOpenAi: boolean;
}

/** Each package reads only the options under its own name. */
const CACHE = { anthropic: { cacheControl: { type: "ephemeral" } }, bedrock: { cachePoint: { type: "default" } } };

/** The options of `doStream`. The versions differ only in how they hold a file, and in that `v4` has `reasoning`. */
export function toCallOptions(
  request: WireRequest,
  { version, isClaude, isOpenAi }: Dialect,
): LanguageModelV3CallOptions {
  const { systemPrompt, turns, thinkingLevel: level, outputSchema, form } = request;
  const system: LanguageModelV3Message[] = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  const byTurn = turns.map((turn) =>
    turn.role === "user" ? fromUser(turn, version) : [fromReply(turn, turn === turns.at(-1))],
  );
  if (isClaude && !form.noCacheHints) {
    const prompts = byTurn.filter((_, index) => turns[index]?.role === "user").slice(-2);
    for (const messages of [system, ...prompts]) Object.assign(messages.at(-1) ?? {}, { providerOptions: CACHE });
  }
  // By default the package refers to items that OpenAI has stored, which expire and belong to one account.
  const stateless = {
    store: false,
    ...(!form.noCacheHints && { promptCacheKey: request.cacheKey }),
  };
  const tools = [
    ...request.tools.map(({ parameters, ...tool }) => ({ type: "function", ...tool, inputSchema: parameters })),
    ...request.providerTools,
  ] as NonNullable<LanguageModelV3CallOptions["tools"]>;
  return {
    prompt: [...system, ...byTurn.flat()],
    ...(!form.noOutputLimit && { maxOutputTokens: request.maxTokens }),
    ...(isOpenAi && { providerOptions: { openai: stateless, azure: stateless } }),
    ...(level && version === "v4" && { reasoning: level === "off" ? "none" : level }),
    ...(tools.length > 0
      ? { tools }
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
  return {
    type: "file",
    mediaType: block.mimeType,
    data,
    ...(block.type === "file" && { filename: block.name }),
  } as LanguageModelV3FilePart;
}

function fromReply({ content }: AssistantTurn, isPaused: boolean): LanguageModelV3Message {
  return {
    role: "assistant",
    content: content.flatMap((block): ReplyPart | ReplyPart[] => {
      const { after: _, ...kept } = block.providerData ?? {};
      const providerOptions = block.providerData && (kept as SharedV3ProviderOptions);
      if (block.type === "providerTool") return fromProviderTool(block, isPaused);
      if (block.type === "toolCall") {
        const { callId: toolCallId, name: toolName, args: input } = block;
        return { type: "tool-call", toolCallId, toolName, input, providerOptions };
      }
      return { type: block.type === "thinking" ? "reasoning" : "text", text: block.text, providerOptions };
    }),
  };
}

function fromProviderTool(
  { name: toolName, args, text, providerData }: ProviderToolBlock,
  isPaused: boolean,
): ReplyPart[] {
  const { id, call, result } = providerData ?? {};
  // A call without its result is accepted only where the provider paused before it.
  if (!call || !(result || isPaused)) return [{ type: "text", text }];
  const toolCallId = String(id);
  const parts: ReplyPart[] = [
    { type: "tool-call", toolCallId, toolName, input: args, providerExecuted: true, providerOptions: Object(call) },
  ];
  return result ? [...parts, { type: "tool-result", toolCallId, toolName, output: Object(result) }] : parts;
}
