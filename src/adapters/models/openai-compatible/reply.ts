import type { Json, JsonObject, ModelContext, TextBlock, ThinkingBlock } from "../../../core/ports/index.js";
import {
  addSources,
  DELTA_TYPES,
  type Draft,
  type DraftCall,
  sourcesIn,
  stopAtFullWindow,
  tokensWithin,
} from "../draft.js";
import type { Progress } from "../event-stream.js";
import { BrokenReply } from "../failure.js";
import { ProviderError } from "../refusal.js";

/** A chunk as servers really send it: any field may be missing or null, and several are their own inventions. */
interface Chunk {
  error?: Json;
  object?: string;
  choices?: { delta?: Delta | null; finish_reason?: string | null; error?: Json }[] | null;
  usage?: ChatUsage | null;
  x_groq?: { usage?: ChatUsage };
}

interface Delta {
  content?: string | { text?: string; thinking?: { text?: string }[] }[] | null;
  refusal?: string | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
  annotations?: { url_citation?: Json }[] | null;
  tool_calls?: CallDelta[] | null;
}

interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: Json };
  extra_content?: Json;
}

interface ChatUsage {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null;
  prompt_cache_hit_tokens?: number;
  cost?: Json;
}

/** Fills a draft from the chunks of a stream. */
export function assembler(draft: Draft, ctx: ModelContext): (chunk: Chunk) => Progress {
  const thinking: ThinkingBlock = { type: "thinking", text: "" };
  const text: TextBlock = { type: "text", text: "" };
  const details: JsonObject[] = [];
  const calls: DraftCall[] = [];
  const callAt = new Map<number, DraftCall>();
  const cited: Json[] = [];
  let refused = false;

  function grow(block: TextBlock | ThinkingBlock, delta: string | null | undefined): void {
    if (!delta) return;
    block.text += delta;
    ctx.update({ type: DELTA_TYPES[block.type], delta });
  }

  function growCall({ index, id, function: part, extra_content }: CallDelta): void {
    const name = part?.name ?? "";
    const args = part?.arguments ?? "";
    const json = typeof args === "string" ? args : JSON.stringify(args);
    const byId = id ? calls.findLast((it) => it.providerCallId === id) : undefined;
    let call = typeof index === "number" ? callAt.get(index) : (byId ?? calls.at(-1));
    if (!call || beginsAnother(call, id, name, json)) {
      call = { type: "toolCall", name, json: "" };
      calls.push(call);
      if (typeof index === "number") callAt.set(index, call);
    }
    call.name ||= name;
    call.json += json;
    if (id) call.providerCallId ??= id;
    if (extra_content) call.providerData = { extra_content };
    if (json) ctx.update({ type: "toolcall_delta", delta: json });
  }

  function read(delta: Delta): void {
    const field = delta.reasoning_content ? "reasoning_content" : "reasoning";
    if (delta[field]) {
      thinking.providerData ??= {};
      thinking.providerData.field = field;
      grow(thinking, delta[field]);
    }
    if (delta.reasoning_details?.length) {
      for (const detail of delta.reasoning_details) addDetail(details, detail);
      thinking.providerData = { ...thinking.providerData, details };
    }
    if (Array.isArray(delta.content)) {
      for (const part of delta.content) {
        for (const thought of part.thinking ?? []) grow(thinking, thought.text);
        grow(text, part.text);
      }
    } else grow(text, delta.content);
    if (delta.refusal) refused = true;
    grow(text, delta.refusal);
    for (const { url_citation = null } of delta.annotations ?? []) cited.push(url_citation);
    delta.tool_calls?.forEach(growCall);
  }

  return (chunk) => {
    const choice = chunk.choices?.[0];
    const usage = chunk.usage ?? chunk.x_groq?.usage;
    if (usage) readUsage(usage, draft);
    const error = chunk.error ?? choice?.error ?? (chunk.object === "error" && chunk);
    if (error) throw new ProviderError(error);
    if (choice?.delta) read(choice.delta);
    const reason = choice?.finish_reason;
    if (reason?.includes("context_window")) draft.stopReason = stopAtFullWindow([text, ...calls]);
    else if (reason) draft.stopReason = refused ? "refusal" : toStopReason(reason);
    if (!draft.stopReason) return "more";
    draft.content = [...(thinking.text || thinking.providerData ? [thinking] : []), text, ...calls];
    addSources(draft.content, sourcesIn(cited));
    return "whole";
  };
}

/** Servers omit `index`, give every call index 0, or repeat the id and name in each delta. */
function beginsAnother(call: DraftCall, id: CallDelta["id"], name: string, json: string): boolean {
  if (!name || !call.name) return false;
  if (name !== call.name || (id && call.providerCallId && id !== call.providerCallId)) return true;
  return (json.startsWith("{") || (!json && !id)) && isWhole(call.json);
}

function isWhole(json: string): boolean {
  try {
    return json.trimEnd().endsWith("}") && Boolean(JSON.parse(json));
  } catch {
    return false;
  }
}

/** OpenRouter streams each signed thought in pieces, and wants it back whole. */
function addDetail(details: JsonObject[], detail: JsonObject): void {
  const last = details.at(-1);
  const key = detail.type === "reasoning.summary" ? "summary" : detail.type === "reasoning.text" && "text";
  if (!key || !last || last.type !== detail.type || last.index !== detail.index || last.signature) {
    details.push(detail);
  } else {
    last[key] = `${last[key] ?? ""}${detail[key] ?? ""}`;
    if (detail.signature) last.signature = detail.signature;
  }
}

function readUsage(usage: ChatUsage, draft: Draft): void {
  const prompt = usage.prompt_tokens ?? 0;
  // xAI leaves reasoning out of `completion_tokens`, though not out of the total.
  const output = Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - prompt);
  // All zeros means that the server does not count.
  if (prompt + output === 0) return;
  const { cached_tokens, cache_write_tokens: cacheWrite } = usage.prompt_tokens_details ?? {};
  draft.tokens = tokensWithin(prompt, {
    output,
    cacheRead: cached_tokens ?? usage.prompt_cache_hit_tokens,
    cacheWrite,
  });
  if (typeof usage.cost === "number") draft.cost = usage.cost;
}

function toStopReason(reason: string): Draft["stopReason"] {
  if (/error|insufficient_system_resource|abort/.test(reason)) {
    throw new BrokenReply(`The server gave up on the reply (${reason}).`);
  }
  if (/length|max_tokens/i.test(reason)) return "length";
  return reason === "content_filter" ? "refusal" : "stop";
}
