import type { JsonObject, ModelContext, ThinkingLevel, ToolSpec } from "../../core/ports/index.js";
import type { ConversationRules, Turn } from "./conversation.js";
import type { Draft } from "./draft.js";
import type { ProviderError } from "./failure.js";

/** A request that its target accepts: a protocol has only to spell it. */
export interface WireRequest {
  systemPrompt: string;
  turns: Turn[];
  tools: ToolSpec[];
  thinkingLevel?: ThinkingLevel;
  maxTokens: number;
  /** In the subset of JSON Schema that providers enforce. */
  outputSchema?: JsonObject;
  cacheKey: string;
  /** Optional fields that the server has refused. */
  refusedFields: readonly string[];
}

/** One provider's API. Its methods throw, and what they throw is classified in one place. */
export interface Protocol {
  rules: ConversationRules;
  /** The most output to ask for, unless the user or the server says otherwise. */
  maxTokens: number;
  /** Streams a reply into the draft, and sets its stop reason once it is complete. */
  generate(request: WireRequest, draft: Draft, ctx: ModelContext): Promise<void>;
  deferred?: DeferredProtocol;
}

/** A provider's jobs, each of one request. */
export interface DeferredProtocol {
  /** Returns the job's id. */
  submit(request: WireRequest, signal: AbortSignal): Promise<string>;
  /** Fills the draft if the job is done, and returns the job's error if it failed. */
  poll(id: string, draft: Draft, signal: AbortSignal): Promise<"pending" | "done" | ProviderError>;
  cancel(id: string, signal: AbortSignal): Promise<void>;
}
