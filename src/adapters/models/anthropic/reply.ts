import type Anthropic from "@anthropic-ai/sdk";
import type { ModelContext } from "../../../core/ports/index.js";
import { type Draft, type DraftBlock, sourcesIn, stopAtFullWindow } from "../draft.js";
import type { Progress } from "../event-stream.js";
import { BrokenReply } from "../failure.js";
import { ProviderError } from "../refusal.js";

type Event = Anthropic.RawMessageStreamEvent | Anthropic.ErrorResponse;

/** Fills a draft from a whole message. */
export function readMessage(message: Anthropic.Message, draft: Draft): void {
  addUsage(draft, message.usage);
  const blocks = message.content.flatMap((block) => toBlock(block) ?? []);
  finish(draft, blocks, message);
}

type Ending = Partial<Pick<Anthropic.Message, "stop_reason" | "stop_details">>;

function finish(draft: Draft, blocks: DraftBlock[], { stop_reason, stop_details }: Ending): void {
  draft.content = [];
  for (const block of blocks) {
    const last = draft.content.at(-1);
    // The provider's call and its result are two blocks on the wire.
    const isSameCall = last?.type === "providerTool" && last.providerData?.id === block.providerData?.id;
    if (block.type === "providerTool" && isSameCall) {
      Object.assign(last, { sources: block.sources, providerData: { ...last.providerData, ...block.providerData } });
    } else draft.content.push(block);
  }
  const isFull = stop_reason === "model_context_window_exceeded";
  draft.stopReason = isFull ? stopAtFullWindow(blocks) : toStopReason(stop_reason ?? null);
  draft.explanation = [stop_details?.explanation, stop_details?.category && `(${stop_details.category})`]
    .filter(Boolean)
    .join(" ");
}

/** Fills a draft from the events of a stream. */
export function assembler(draft: Draft, ctx: ModelContext): (event: Event) => Progress {
  const blocks = new Map<number, DraftBlock>();
  /** Calls whose arguments came whole with their start, until a delta replaces them. */
  const unstreamed = new Set<DraftBlock>();
  let messageId: string | undefined;
  let ending: Ending = {};

  function grow(block: DraftBlock | undefined, delta: Anthropic.RawContentBlockDelta): void {
    if (delta.type === "text_delta" && block?.type === "text" && delta.text) {
      block.text += delta.text;
      ctx.update({ type: "text_delta", delta: delta.text });
    } else if (delta.type === "thinking_delta" && block?.type === "thinking" && delta.thinking) {
      block.text += delta.thinking;
      ctx.update({ type: "thinking_delta", delta: delta.thinking });
    } else if (delta.type === "signature_delta" && block?.type === "thinking" && delta.signature) {
      block.providerData = { signature: `${block.providerData?.signature ?? ""}${delta.signature}` };
    } else if (delta.type === "input_json_delta" && block && "json" in block && delta.partial_json) {
      block.json = (unstreamed.delete(block) ? "" : block.json) + delta.partial_json;
      if (block.type === "toolCall") ctx.update({ type: "toolcall_delta", delta: delta.partial_json });
    }
  }

  return (event) => {
    switch (event.type) {
      case "content_block_delta":
        grow(blocks.get(event.index), event.delta);
        break;
      case "content_block_start": {
        const block = toBlock(event.content_block);
        if (block) blocks.set(event.index, block);
        if (block && "json" in block) unstreamed.add(block);
        break;
      }
      case "message_start":
        // A gateway that retries upstream begins a new message inside the old one.
        if (event.message.id !== messageId) blocks.clear();
        messageId = event.message.id;
        addUsage(draft, event.message.usage);
        break;
      case "message_delta":
        if (event.delta.stop_reason) ending = event.delta;
        addUsage(draft, event.usage);
        break;
      case "message_stop":
        finish(draft, [...blocks.values()], ending);
        return "over";
      case "error":
        throw new ProviderError(event);
    }
    return "more";
  };
}

function toBlock(block: Anthropic.ContentBlock): DraftBlock | undefined {
  switch (block.type) {
    case "text":
      return { type: "text", text: block.text ?? "" };
    case "thinking": {
      const { thinking = "", signature } = block;
      return { type: "thinking", text: thinking, ...(signature && { providerData: { signature } }) };
    }
    case "redacted_thinking":
      return { type: "thinking", text: "", providerData: { redacted: block.data } };
    case "tool_use":
      return { type: "toolCall", providerCallId: block.id, name: block.name, json: JSON.stringify(block.input ?? {}) };
    default:
      return toProviderTool(block);
  }
}

/** A call that the provider runs, or its result. Each tool has its own types of block, and all go back as they came. */
function toProviderTool(block: object): DraftBlock | undefined {
  const { input = {}, ...raw } = Object(block);
  const { type, id = raw.tool_use_id, name = type.replace(/_tool_result$/, "") } = raw;
  if (!/_tool_(use|result)$/.test(type)) return undefined;
  const providerData = { id, [type.endsWith("use") ? "call" : "result"]: raw };
  return { type: "providerTool", name, json: JSON.stringify(input), sources: sourcesIn(raw.content), providerData };
}

/** Counts are cumulative, so each replaces the last. */
function addUsage(draft: Draft, usage: Anthropic.MessageDeltaUsage | undefined): void {
  if (!usage) return;
  draft.searches = usage.server_tool_use?.web_search_requests ?? draft.searches;
  draft.tokens = {
    input: usage.input_tokens ?? draft.tokens?.input ?? 0,
    output: usage.output_tokens ?? draft.tokens?.output ?? 0,
    cacheRead: usage.cache_read_input_tokens ?? draft.tokens?.cacheRead ?? 0,
    cacheWrite: usage.cache_creation_input_tokens ?? draft.tokens?.cacheWrite ?? 0,
  };
}

function toStopReason(reason: string | null): Draft["stopReason"] {
  switch (reason) {
    case "max_tokens":
      return "length";
    case "refusal":
      return "refusal";
    case "pause_turn":
      return "pause";
    case "schema_enforcement_failed":
    case "server_timeout":
      throw new BrokenReply(`The provider gave up on the reply (${reason}).`);
    default:
      return "stop";
  }
}
