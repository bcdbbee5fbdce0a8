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

/** A Messages request, apart from its messages. */
export function toFields(model: string, request: WireRequest): Omit<Anthropic.MessageCreateParams, "messages"> {
  const { systemPrompt, turns, outputSchema, form } = request;
  const cache = form.noCacheHints ? {} : CACHE;
  const tools = [
    ...request.tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: { ...parameters, type: "object" as const },
    })),
    ...(request.providerTools as readonly unknown[] as Anthropic.ToolUnion[]),
  ];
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
  };
}

/** One turn, as a message. */
export function toItems({ turns, form }: WireRequest, index: number): Anthropic.MessageParam[] {
  const turn = turns[index] as Turn;
  if (turn.role === "assistant")
    return [{ role: "assistant", content: fromReply(turn, form, (id) => isPaired(id, turns, index)) }];
  const content = fromUser(turn);
  // Of the last two prompts, one's marker writes this request's prefix, and the other's reads the last request's.
  if (index >= turns.length - 4 && !form.noCacheHints) Object.assign(content.at(-1) ?? {}, CACHE);
  return [{ role: "user", content }];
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
 * Whether one of the provider's own calls can go back. Its result may come a reply later, and an abort or a compaction
 * may part the two. A call at the very end is still to be run.
 */
function isPaired(id: unknown, turns: readonly Turn[], index: number): boolean {
  const halves = turns
    .slice(Math.max(0, index - 2), index + 3)
    .flatMap(({ content }) => content.flatMap((it) => (it.type === "providerTool" ? [it.providerData ?? {}] : [])))
    .filter((half) => half.id === id);
  const isLast = index >= turns.length - 2 && !turns[index + 1]?.content.length;
  return halves.some(({ call }) => call) && (isLast || halves.some(({ result }) => result));
}

function fromReply(
  { content }: AssistantTurn,
  form: Form,
  isPaired: (id: unknown) => boolean,
): Anthropic.ContentBlockParam[] {
  const blocks = content.flatMap((block): Anthropic.ContentBlockParam | Anthropic.ContentBlockParam[] => {
    if (block.type === "toolCall") return { type: "tool_use", id: block.callId, name: block.name, input: block.args };
    const { signature = "", redacted, id, call, result } = block.providerData ?? {};
    if (block.type === "providerTool" && isPaired(id)) {
      return [call && { ...Object(call), input: block.args }, result].filter(Boolean);
    }
    if (block.type !== "thinking") return { type: "text", text: block.text };
    if (redacted) return { type: "redacted_thinking", data: String(redacted) };
    return { type: "thinking", thinking: block.text, signature: String(signature) };
  });
  const lacksThinking = form.allThinkingBack && !content.some((block) => block.type === "thinking");
  return lacksThinking ? [{ type: "thinking", thinking: "", signature: "" }, ...blocks] : blocks;
}
