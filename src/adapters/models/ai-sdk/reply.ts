import type {
  APICallError,
  LanguageModelV2StreamPart,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { ModelContext, TextBlock, ThinkingBlock } from "../../../core/ports/index.js";
import {
  addSources,
  DELTA_TYPES,
  type Draft,
  type DraftBlock,
  sourcesIn,
  stopAtFullWindow,
  tokensWithin,
} from "../draft.js";
import { BrokenReply } from "../failure.js";
import { ProviderError } from "../refusal.js";

type Part = LanguageModelV2StreamPart | LanguageModelV3StreamPart;
type Finish = Extract<Part, { type: "finish" }>;

const STOP_REASONS: Record<string, Draft["stopReason"]> = {
  stop: "stop",
  "tool-calls": "stop",
  other: "stop",
  length: "length",
  "content-filter": "refusal",
};

/** Fills a draft from the parts of a stream. */
export async function readParts(stream: AsyncIterable<Part>, draft: Draft, ctx: ModelContext): Promise<void> {
  /** By type and id, since a text and a thought may share an id, and an id may be used again once it has ended. */
  const open = new Map<string, TextBlock | ThinkingBlock>();
  const cited: Part[] = [];

  function blockOf(type: "text" | "thinking", id: string) {
    let block = open.get(type + id);
    if (!block) {
      // Thinking goes back with or without a signature: the provider package knows what to do with it.
      block = type === "text" ? { type, text: "" } : { type, text: "", providerData: {} };
      open.set(type + id, block);
      draft.content.push(block);
    }
    return block;
  }

  for await (const part of stream) {
    ctx.update();
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const block = blockOf(part.type.startsWith("text") ? "text" : "thinking", part.id);
        keepMetadata(block, part.providerMetadata);
        if (part.type.endsWith("end")) open.delete(block.type + part.id);
        if (!("delta" in part && part.delta)) break;
        block.text += part.delta;
        ctx.update({ type: DELTA_TYPES[block.type], delta: part.delta });
        break;
      }
      case "tool-input-delta":
        ctx.update({ type: "toolcall_delta", delta: part.delta });
        break;
      case "tool-call":
        draft.content.push(toCall(part));
        break;
      case "tool-result": {
        const call = draft.content.find((block) => block.providerData?.id === part.toolCallId);
        const result = { type: part.isError ? "error-json" : "json", value: toJson(part.result ?? null) };
        if (call?.providerData) call.providerData.result = result;
        break;
      }
      case "source":
        cited.push(part);
        break;
      case "error":
        if (!(part.error instanceof Error)) throw new ProviderError(part.error);
        throw "statusCode" in part.error ? part.error : new BrokenReply(part.error.message);
      case "finish":
        addSources(draft.content, sourcesIn(cited));
        return finish(part, draft);
    }
  }
}

function toCall(part: Extract<Part, { type: "tool-call" }>): DraftBlock {
  const { toolCallId: id, toolName: name, input: json, providerMetadata } = part;
  if (part.providerExecuted) {
    return {
      type: "providerTool",
      name,
      json,
      sources: [],
      providerData: { id, call: toJson(providerMetadata ?? {}) },
    };
  }
  const call: DraftBlock = { type: "toolCall", providerCallId: id, name, json, ...roundingErrorIn(json) };
  keepMetadata(call, providerMetadata);
  return call;
}

/**
 * Some provider packages parse the arguments and print them again, which rounds a large integer before we see it.
 * One that is printed just as JavaScript would print it may have been rounded. As a string it arrives whole.
 */
function roundingErrorIn(json: string): { argsError?: string } {
  const numbers =
    json
      .replace(/\\./g, "")
      .replace(/"[^"]*"/g, "")
      .match(/[\d.e+]{16,}/g) ?? [];
  const isRounded = (text: string) => Number(text) > Number.MAX_SAFE_INTEGER && String(Number(text)) === text;
  if (!numbers.some(isRounded)) return {};
  return { argsError: "An integer of 16 digits or more may have been rounded. Send it again in quotes, as a string." };
}

/** The round trip drops the fields that are undefined, which would erase earlier values. */
const toJson = (value: unknown) => JSON.parse(JSON.stringify(value));

function keepMetadata(block: DraftBlock, metadata: SharedV3ProviderMetadata | undefined): void {
  for (const [provider, fields] of Object.entries(metadata ?? {})) {
    block.providerData ??= {};
    block.providerData[provider] = { ...Object(block.providerData[provider]), ...toJson(fields) };
  }
}

function finish({ usage, finishReason, providerMetadata }: Finish, draft: Draft): void {
  const { inputTokens, outputTokens } = usage;
  if (typeof inputTokens === "object" && typeof outputTokens === "object") {
    const { total, cacheRead, cacheWrite } = inputTokens;
    if (total) draft.tokens = tokensWithin(total, { output: outputTokens.total, cacheRead, cacheWrite });
  } else if (typeof inputTokens === "number" && "totalTokens" in usage) {
    // In `v2` Anthropic and Bedrock count cached tokens beside the input, and the others within it.
    const { anthropic, bedrock } = providerMetadata ?? {};
    const { cachedInputTokens: cacheRead = 0, totalTokens = 0 } = usage;
    const cacheWrite = Number(anthropic?.cacheCreationInputTokens ?? Object(bedrock?.usage).cacheWriteInputTokens ?? 0);
    const prompt = anthropic || bedrock ? inputTokens + cacheRead + cacheWrite : inputTokens;
    const output = Math.max(usage.outputTokens ?? 0, totalTokens - prompt);
    draft.tokens = tokensWithin(prompt, { output, cacheRead, cacheWrite });
  }
  if (typeof finishReason === "string") draft.stopReason = STOP_REASONS[finishReason];
  else if (finishReason.raw === "pause_turn") draft.stopReason = "pause";
  else if (finishReason.raw === "model_context_window_exceeded") draft.stopReason = stopAtFullWindow(draft.content);
  // Provider packages finish a stream that merely stopped, with no reason from the server.
  else if (finishReason.unified !== "other" || finishReason.raw) draft.stopReason = STOP_REASONS[finishReason.unified];
}

/** Puts the AI SDK's HTTP errors in the form that is classified. */
export function toProviderError(thrown: unknown): unknown {
  const { statusCode = 0, responseHeaders, responseBody, data, message } = Object(thrown) as Partial<APICallError>;
  // A package refuses a kind of file itself, before it asks the server.
  if (Object(thrown).name === "AI_UnsupportedFunctionalityError") return new ProviderError(message, 400);
  if (statusCode < 400) return thrown;
  return new ProviderError(data ?? (responseBody || message), statusCode, new Headers(responseHeaders));
}
