import type {
  Json,
  JsonObject,
  Message,
  ModelRef,
  ProviderToolBlock,
  StopReason,
  TextBlock,
  ThinkingBlock,
  ToolCallBlock,
  Usage,
} from "./messages.js";
import type { Result } from "./result.js";

/** Every thinking level, from least to most. */
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
/** How hard a model should think. */
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

/** A tool as a model sees it. */
export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema. */
  parameters: JsonObject;
}

/** One request to a model. It is plain JSON, and an adapter must not change it. */
export interface ModelRequest {
  /** What the reply is for. */
  step: "assistant" | "compaction" | "branch_summary";
  systemPrompt: string;
  /**
   * Every call has its result directly after its reply, in call order. The rest is the adapter's to make valid.
   * A message never changes, so an adapter may keep what it has made of one.
   */
  messages: readonly Message[];
  tools: readonly ToolSpec[];
  /** Absent: the provider's default. */
  thinkingLevel?: ThinkingLevel;
  /** The most output that there is room for. The adapter lowers it to the model's own limit. */
  maxTokens: number;
  /** The JSON Schema of the final answer. The system prompt states it too, and the harness validates. */
  outputSchema?: JsonObject;
  /** The same for requests that share a prefix. */
  cacheKey: string;
  /** Sent only to learn whether these messages are accepted, so it should have its plainest form. */
  probe?: boolean;
}

/** A complete reply. The harness gives each call its `callId`. */
export interface ModelReply {
  content: (TextBlock | ThinkingBlock | ProviderToolBlock | Omit<ToolCallBlock, "callId">)[];
  stopReason: Exclude<StopReason, "aborted">;
  usage?: Usage;
  /** Why the provider refused, if it says. */
  explanation?: string;
  /** The model that wrote it, if the one that was asked passed the request on. */
  model?: ModelRef;
}

/** Why a request gave no reply. */
export interface ModelFailure {
  /**
   * `transient` is retried. `overflow` (too many tokens) leads to compaction. After `too_large` (too many bytes or
   * images) and `refused` (for no known reason), the harness looks for the part of the conversation that is at fault.
   * `fatal` fails the step.
   */
  kind: "transient" | "overflow" | "too_large" | "refused" | "fatal";
  /** What happened and what to do about it. It is stored, so it holds no key. */
  message: string;
  /** How long the server asked us to wait. */
  retryAfterMs?: number;
  /** The true size of the window, if an overflow revealed it. */
  contextWindow?: number;
  /** What the attempt consumed all the same. */
  usage?: Usage;
}

/** A piece of a reply on its way. `toolcall_delta` carries a piece of a call's JSON arguments. */
export interface ModelDelta {
  type: "text_delta" | "thinking_delta" | "toolcall_delta";
  delta: string;
}

/** What a model tells the harness beside its reply: what it gave up, what other requests cost, or its true window. */
export type ModelNotice =
  | { type: "concession"; message: string }
  | { type: "usage"; usage: Usage; model?: ModelRef }
  | { type: "window"; contextWindow: number };

/** What the harness gives a request in flight. */
export interface ModelContext {
  /** Fires on abort, on close, and when the stream has been silent for too long. */
  readonly signal: AbortSignal;
  /** Reports a piece of the reply or, with no argument, only that the stream is alive. */
  update(delta?: ModelDelta): void;
  notify?(notice: ModelNotice): void;
  /** How long a silence may last. */
  readonly idleTimeoutMs?: number;
  /** Whether the earlier attempts failed and no other will follow. */
  readonly lastAttempt?: boolean;
}

/** What became of a deferred request. */
export type DeferredStatus =
  { status: "pending" } | { status: "done"; reply: ModelReply } | { status: "failed"; failure: ModelFailure };

/** Requests that are answered later. A handle is stored, and any process may present it. */
export interface DeferredRequests {
  submit(request: ModelRequest, ctx: ModelContext): Promise<Result<Json, ModelFailure>>;
  /** An error means that the status could not be learned, and leaves the handle good. */
  poll(handle: Json, ctx: ModelContext): Promise<Result<DeferredStatus, ModelFailure>>;
  cancel(handle: Json, ctx: ModelContext): Promise<Result<void, ModelFailure>>;
}

/** What is known of a model. */
export interface ModelInfo {
  /** In tokens. When it is unknown the harness assumes 128,000, and learns better from an overflow. */
  contextWindow?: number;
  /** Whether its usage comes with a cost, as a dollar budget needs. */
  priced?: boolean;
}

/** A language model. It makes one attempt per call: retries belong to the harness. A throw counts as `fatal`. */
export interface Model extends ModelRef, ModelInfo {
  generate(request: ModelRequest, ctx: ModelContext): Promise<Result<ModelReply, ModelFailure>>;
  /** Looks up what the model's own fields leave out. Called once. */
  describe?(): Promise<ModelInfo>;
  deferred?: DeferredRequests;
  /** Which server it talks to, with no credentials. `setModel` refuses one name on two servers. */
  server?: string;
  /** Why no request can succeed, such as a missing key. A prompt or a resume is then refused, and no run fails. */
  unusable?: string;
}
