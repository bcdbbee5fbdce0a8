import type OpenAI from "openai";
import type { ModelContext, ModelDelta } from "../../../core/ports/index.js";
import { addSources, type Draft, type DraftBlock, sourcesIn, tokensWithin } from "../draft.js";
import type { Progress } from "../event-stream.js";
import { ProviderError } from "../refusal.js";

type Item = OpenAI.Responses.ResponseOutputItem;

const DELTAS = new Map<string, ModelDelta["type"]>([
  ["response.output_text.delta", "text_delta"],
  ["response.refusal.delta", "text_delta"],
  ["response.reasoning_summary_text.delta", "thinking_delta"],
  ["response.reasoning_text.delta", "thinking_delta"],
  ["response.function_call_arguments.delta", "toolcall_delta"],
]);

/** Fills a draft from a response that has ended, and returns its error if it has one. */
export function readResponse(response: OpenAI.Responses.Response, draft: Draft): ProviderError | undefined {
  const { usage, status, output } = response;
  if (usage) {
    const { cached_tokens: cacheRead, cache_write_tokens: cacheWrite } = usage.input_tokens_details ?? {};
    draft.tokens = tokensWithin(usage.input_tokens, { output: usage.output_tokens, cacheRead, cacheWrite });
  }
  if (status === "failed") return new ProviderError(response.error ?? "The response failed");
  if (status === "cancelled") return new ProviderError("The response was cancelled", 410);
  draft.content = output.flatMap((item) => toBlock(item) ?? []);
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  addSources(draft.content, sourcesIn(parts.flatMap((part) => (part.type === "output_text" ? part.annotations : []))));
  draft.searches = output.filter((item) => item.type === "web_search_call" && item.action?.type === "search").length;
  const refused =
    response.incomplete_details?.reason === "content_filter" || parts.some((part) => part.type === "refusal");
  draft.stopReason = refused ? "refusal" : status === "incomplete" ? "length" : "stop";
  return undefined;
}

/** Fills a draft from the events of a stream. Deltas are only passed on, as each item comes again whole. */
export function assembler(draft: Draft, ctx: ModelContext): (event: OpenAI.Responses.ResponseStreamEvent) => Progress {
  const items: Item[] = [];
  return (event) => {
    switch (event.type) {
      case "response.output_item.added":
        // Commentary and the answer are separate messages, and must not run together on a screen.
        if (event.item.type === "message" && items.some(({ type }) => type === "message")) {
          ctx.update({ type: "text_delta", delta: "\n\n" });
        }
        return "more";
      case "response.output_item.done":
        items.push(event.item);
        return "more";
      case "response.completed":
      case "response.incomplete":
      case "response.failed": {
        // Some gateways leave the last event's output empty, and some send no items before it.
        const listed = event.response.output ?? [];
        const status = event.type.slice("response.".length) as OpenAI.Responses.ResponseStatus;
        const output = listed.length > items.length ? listed : items;
        const error = readResponse({ ...event.response, status, output }, draft);
        if (error) throw error;
        return "over";
      }
      case "error":
        throw new ProviderError(event);
      default: {
        const type = DELTAS.get(event.type);
        if (type && "delta" in event && event.delta) ctx.update({ type, delta: event.delta });
        return "more";
      }
    }
  };
}

function toBlock(item: Item): DraftBlock | undefined {
  switch (item.type) {
    case "message": {
      const { id, phase, content } = item;
      const text = content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
      return { type: "text", text, ...(phase && { phase }), ...(id && { providerData: { id } }) };
    }
    case "function_call": {
      const { id, call_id, name, arguments: json = "" } = item;
      return { type: "toolCall", providerCallId: call_id, name, json, ...(id && { providerData: { id } }) };
    }
    case "reasoning": {
      const { id, encrypted_content } = item;
      const summary = (item.summary ?? []).map(({ type, text }) => ({ type, text }));
      const text = [...summary, ...(item.content ?? [])].map((part) => part.text).join("\n\n");
      // Without its encrypted content it cannot go back. The empty block says that the reply is not intact.
      return { type: "thinking", text, ...(encrypted_content && { providerData: { id, summary, encrypted_content } }) };
    }
    default: {
      // A call that the provider ran goes back as it came.
      if (!item.type.endsWith("_call")) return undefined;
      const { action, queries, code } = Object(item);
      const { sources, ...args } = action ?? { queries, code };
      const [name, json] = [item.type.replace(/_call$/, ""), JSON.stringify(args)];
      return { type: "providerTool", name, json, sources: sourcesIn(sources), providerData: Object(item) };
    }
  }
}
