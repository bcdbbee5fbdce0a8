import type { JsonObject, ModelContext, ThinkingLevel, ToolSpec } from "../../core/ports/index.js";
import type { ServedFigures } from "./catalogue.js";
import type { ConversationRules, Turn } from "./conversation.js";
import type { Draft } from "./draft.js";
import type { Form } from "./form.js";
import type { ProviderError } from "./refusal.js";

/** A request that its target accepts: a protocol has only to spell it. */
export interface WireRequest {
  systemPrompt: string;
  turns: Turn[];
  tools: ToolSpec[];
  /** In the provider's own terms. */
  providerTools: readonly JsonObject[];
  thinkingLevel?: ThinkingLevel;
  maxTokens: number;
  /** In the subset of JSON Schema that providers enforce. */
  outputSchema?: JsonObject;
  cacheKey: string;
  form: Form;
  /** The notes that stand in for images and files. */
  notes: string[];
}

/** One provider's API. Its methods throw, and what they throw is classified in one place. */
export interface Protocol {
  rules: ConversationRules;
  /** The most output to ask for, unless the user or the server says otherwise. */
  maxTokens: number;
  /** Whether a signature holds only after the very prompt, tools and messages that it first followed. */
  bindsThinking?(form: Form): boolean;
  /** Whether the server may be one that leaves `<think>` tags in the text, and cuts a long prompt unasked. */
  servesOpenModels?: boolean;
  /** The body of a request, apart from the conversation. */
  toFields(request: WireRequest): object;
  /** One turn of the conversation. Once four others follow it, it may depend on the next two at most. */
  toItems(request: WireRequest, index: number): object[];
  /** Streams a reply into the draft, and sets its stop reason once it is complete. */
  generate(fields: object, request: WireRequest, draft: Draft, ctx: ModelContext): Promise<void>;
  describe?(signal: AbortSignal): Promise<ServedFigures>;
  deferred?: DeferredProtocol;
}

/** A provider's jobs, each of one request. */
export interface DeferredProtocol {
  /** The form that a job must have. */
  form?: Form;
  /** Returns the job's id. */
  submit(fields: object, request: WireRequest, signal: AbortSignal): Promise<string>;
  /** Fills the draft if the job is done, and returns the job's error if it failed. */
  poll(id: string, draft: Draft, signal: AbortSignal): Promise<"pending" | "done" | ProviderError>;
  cancel(id: string, signal: AbortSignal): Promise<void>;
}
