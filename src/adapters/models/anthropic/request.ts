import type Anthropic from "@anthropic-ai/sdk";
import type { ContentBlock } from "../../../core/ports/index.js";
import type { AssistantTurn, Turn } from "../conversation.js";
import type { WireRequest } from "../protocol.js";

const CACHE = { cache_control: { type: "ephemeral" } } as const;
const BUDGETS = { minimal: 1024, low: 4096, medium: 10_000, high: 20_000, xhigh: 32_000, max: 48_000 };
/** Models before Claude 4.6 take a thinking budget. Later ones take an effort. */
const TAKES_BUDGET = /claude-3|claude-[a-z]+-4(-[0-5])?(-\d{8}|@|$)/;
/** A history with calls needs a list of tools, even when none may be used. */
const NO_TOOLS: Pick<Anthropic.MessageCreateParams, "tools" | "tool_choice"> = {
  tools: [{ name: "none", description: "No tool is available.", input_schema: { type: "object" } }],
  tool_choice: { type: "none" },
};

/** The body of a Messages request. */
export function toParams(model: string, request: WireRequest): Anthropic.MessageCreateParamsNonStreaming {
  const { systemPrompt, turns, tools, outputSchema } = request;
  const messages = turns.map((turn) => ({ role: turn.role, content: toBlocks(turn) }));
  // One marker writes this request's prefix. The other reads the last one's, however many blocks lie between.
  for (const { content } of messages.filter(({ role }) => role === "user").slice(-2)) {
    Object.assign(content.at(-1) ?? {}, CACHE);
  }
  const { thinking, effort } = thinkingOf(model, request);
  const format = outputSchema && ({ type: "json_schema", schema: outputSchema } as const);
  return {
    model,
    max_tokens: request.maxTokens,
    ...(systemPrompt && { system: [{ type: "text", text: systemPrompt, ...CACHE }] }),
    ...(tools.length > 0
      ? {
          tools: tools.map(({ name, description, parameters }) => ({
            name,
            description,
            input_schema: { ...parameters, type: "object" },
          })),
        }
      : turns.some((turn) => turn.role === "user" && turn.results.length > 0) && NO_TOOLS),
    thinking,
    ...((effort || format) && { output_config: { effort, format } }),
    messages,
  };
}

function thinkingOf(
  model: string,
  { thinkingLevel: level, maxTokens, turns }: WireRequest,
): { thinking?: Anthropic.ThinkingConfigParam; effort?: Anthropic.OutputConfig["effort"] } {
  if (!level) return {};
  if (level === "off") return { thinking: { type: "disabled" } };
  if (!TAKES_BUDGET.test(model)) {
    return { thinking: { type: "adaptive", display: "summarized" }, effort: level === "minimal" ? "low" : level };
  }
  const budget = Math.min(BUDGETS[level], Math.floor(maxTokens * 0.75));
  // These models cannot begin to think in the middle of a tool loop, such as one that another model began.
  const loop = turns[turns.findLastIndex((turn) => turn.role === "user" && turn.results.length === 0) + 1];
  if (budget < BUDGETS.minimal || (loop && loop.content[0]?.type !== "thinking")) return {};
  return { thinking: { type: "enabled", budget_tokens: budget } };
}

function toBlocks(turn: Turn): Anthropic.ContentBlockParam[] {
  if (turn.role === "assistant") return turn.content.map(toReplyBlock);
  const results = turn.results.map(
    ({ callId, content, isError }): Anthropic.ToolResultBlockParam => ({
      type: "tool_result",
      tool_use_id: callId,
      content: content.map(toContentBlock),
      ...(isError && { is_error: true }),
    }),
  );
  return [...results, ...turn.content.map(toContentBlock)];
}

function toContentBlock(block: ContentBlock): Anthropic.TextBlockParam | Anthropic.ImageBlockParam {
  if (block.type === "text") return { type: "text", text: block.text };
  const media_type = block.mimeType as Anthropic.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type, data: block.data } };
}

function toReplyBlock(block: AssistantTurn["content"][number]): Anthropic.ContentBlockParam {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "toolCall") return { type: "tool_use", id: block.callId, name: block.name, input: block.args };
  const { signature, redacted } = block.providerData ?? {};
  if (redacted) return { type: "redacted_thinking", data: String(redacted) };
  return { type: "thinking", thinking: block.text, signature: String(signature) };
}
