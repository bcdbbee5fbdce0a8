import type Anthropic from "@anthropic-ai/sdk";
import type { ContentBlock } from "../../../core/ports/index.js";
import type { AssistantTurn, Turn, UserTurn } from "../conversation.js";
import type { Form } from "../form.js";
import type { WireRequest } from "../protocol.js";

const CACHE = { cache_control: { type: "ephemeral" } } as const;
const BUDGETS = { minimal: 1024, low: 4096, medium: 10_000, high: 20_000, xhigh: 32_000, max: 48_000 };
const BEFORE_CLAUDE_4_6 = /claude-3|claude-[a-z]+-4(-[0-5])?(-\d{8}|@|$)/;
/** A history with calls needs a list of tools, even when none may be used. */
const NO_TOOLS: Pick<Anthropic.MessageCreateParams, "tools" | "tool_choice"> = {
  tools: [{ name: "none", description: "No tool is available.", input_schema: { type: "object" } }],
  tool_choice: { type: "none" },
};

/** Older models take a thinking budget in place of an effort. Those are known by name, as a batch cannot learn it. */
export const takesBudget = (model: string, form: Form): boolean => form.thinkingBudget || BEFORE_CLAUDE_4_6.test(model);

/** The body of a Messages request. */
export function toParams(model: string, request: WireRequest): Anthropic.MessageCreateParamsNonStreaming {
  const { systemPrompt, turns, outputSchema, form } = request;
  const cache = form.noCacheHints ? {} : CACHE;
  const paired = pairedProviderCalls(turns);
  const messages = turns.map((turn) => ({
    role: turn.role,
    content: turn.role === "user" ? fromUser(turn) : fromReply(turn, form, paired),
  }));
  const tools = [
    ...request.tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { ...parameters, type: "object" as const },
    })),
    ...(request.providerTools as readonly unknown[] as Anthropic.ToolUnion[]),
  ];
  // One marker writes this request's prefix. The other reads the last one's, however many blocks lie between.
  for (const { content } of messages.filter(({ role }) => role === "user").slice(-2)) {
    Object.assign(content.at(-1) ?? {}, cache);
  }
  const { thinking, effort } = thinkingOf(model, request);
  const format = outputSchema && ({ type: "json_schema", schema: outputSchema } as const);
  return {
    model,
    max_tokens: request.maxTokens,
    ...(systemPrompt && { system: [{ type: "text", text: systemPrompt, ...cache }] }),
    ...(tools.length > 0
      ? { tools }
      : turns.some((turn) => turn.role === "user" && turn.results.length > 0) && NO_TOOLS),
    thinking,
    ...((effort || format) && { output_config: { effort, format } }),
    messages,
  };
}

function thinkingOf(
  model: string,
  { thinkingLevel: level, maxTokens, turns, form }: WireRequest,
): { thinking?: Anthropic.ThinkingConfigParam; effort?: Anthropic.OutputConfig["effort"] } {
  if (!level) return {};
  if (level === "off") return { thinking: { type: "disabled" } };
  if (!takesBudget(model, form)) {
    return { thinking: { type: "adaptive", display: "summarized" }, effort: level === "minimal" ? "low" : level };
  }
  const budget = Math.min(BUDGETS[level], Math.floor(maxTokens * 0.75));
  // These models cannot begin to think in the middle of a tool loop, such as one that another model began.
  const loop = turns[turns.findLastIndex((turn) => turn.role === "user" && turn.results.length === 0) + 1];
  if (budget < BUDGETS.minimal || (loop && loop.content[0]?.type !== "thinking")) return {};
  return { thinking: { type: "enabled", budget_tokens: budget } };
}

function fromUser(turn: UserTurn): Anthropic.ContentBlockParam[] {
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

function toContentBlock(
  block: ContentBlock,
): Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam {
  if (block.type === "text") return { type: "text", text: block.text };
  if (block.type === "file") {
    return {
      type: "document",
      title: block.name,
      source: { type: "base64", media_type: "application/pdf", data: block.data },
    };
  }
  const media_type = block.mimeType as Anthropic.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type, data: block.data } };
}

/**
 * The ids of the provider's own calls that can go back. A result may come a reply later than its call, and an abort or
 * a compaction may part the two. A call at the very end is still to be run.
 */
function pairedProviderCalls(turns: readonly Turn[]): Set<unknown> {
  const [called, paired] = [new Set<unknown>(), new Set<unknown>()];
  const lastInput = turns.findLastIndex((turn) => turn.role === "user" && turn.content.length > 0);
  for (const [index, { content }] of turns.entries()) {
    for (const block of content) {
      if (block.type !== "providerTool") continue;
      const { id, call, result } = block.providerData ?? {};
      if (call) called.add(id);
      if (called.has(id) && (result || (index > lastInput && index >= turns.length - 2))) paired.add(id);
    }
  }
  return paired;
}

function fromReply({ content }: AssistantTurn, form: Form, paired: Set<unknown>): Anthropic.ContentBlockParam[] {
  const blocks = content.flatMap((block): Anthropic.ContentBlockParam | Anthropic.ContentBlockParam[] => {
    if (block.type === "toolCall") return { type: "tool_use", id: block.callId, name: block.name, input: block.args };
    const { signature = "", redacted, id, call, result } = block.providerData ?? {};
    if (block.type === "providerTool" && paired.has(id)) {
      return [call && { ...Object(call), input: block.args }, result].filter(Boolean);
    }
    if (block.type !== "thinking") return { type: "text", text: block.text };
    if (redacted) return { type: "redacted_thinking", data: String(redacted) };
    return { type: "thinking", thinking: block.text, signature: String(signature) };
  });
  const lacksThinking = form.allThinkingBack && !content.some((block) => block.type === "thinking");
  return lacksThinking ? [{ type: "thinking", thinking: "", signature: "" }, ...blocks] : blocks;
}
