/** A value that survives `JSON.stringify` and `JSON.parse`. */
export type Json = null | boolean | number | string | Json[] | JsonObject;
/** A JSON object. */
export type JsonObject = { [key: string]: Json };

/**
 * Whatever a model adapter needs to hand a block back to its provider, such as a signature.
 * It is stored as it is, and means something only to the model that wrote the message.
 */
export type ProviderData = JsonObject;

/** Plain text. */
export interface TextBlock {
  type: "text";
  text: string;
  /** Some models tell a remark on their work from their answer. */
  phase?: "commentary" | "final_answer";
  providerData?: ProviderData;
}

/** An image, with `data` in base64. */
export interface ImageBlock {
  type: "image";
  data: string;
  mimeType: string;
}

/** A document such as a PDF, with `data` in base64. */
export interface FileBlock {
  type: "file";
  data: string;
  mimeType: string;
  name?: string;
}

/** A model's reasoning. `text` is empty when the provider withholds it. */
export interface ThinkingBlock {
  type: "thinking";
  text: string;
  providerData?: ProviderData;
}

/** A model's request to run a tool. */
export interface ToolCallBlock {
  type: "toolCall";
  /** Made by the harness, of letters and digits, and unique in the session. */
  callId: string;
  /** The provider's own id, which may be empty, reused or unfit for another provider. */
  providerCallId?: string;
  name: string;
  args: JsonObject;
  /** Why the arguments could not be read. Such a call never runs, and its `args` are empty. */
  argsError?: string;
  providerData?: ProviderData;
}

/** A call that the provider ran itself, such as a web search. */
export interface ProviderToolBlock {
  type: "providerTool";
  name: string;
  args: JsonObject;
  /** The pages that it found or that the reply cites. */
  sources: { url: string; title?: string }[];
  /** All of that in words, for people and for other models. */
  text: string;
  providerData?: ProviderData;
}

/** What a user or a tool can say. */
export type ContentBlock = TextBlock | ImageBlock | FileBlock;
/** Wherever content comes in, a string will do. */
export type Content = string | ContentBlock[];

/** Tokens and dollars. The four token counts do not overlap. */
export interface Usage {
  /** Prompt tokens that were neither read from nor written to a cache. */
  input: number;
  /** Output tokens, reasoning included. */
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /** US dollars, or null when a price is unknown. */
  cost: number | null;
}

/** Names a model in a form that can be stored. */
export interface ModelRef {
  provider: string;
  id: string;
}

/**
 * Why a reply ended: it was complete (`stop`, with or without calls), hit the output limit (`length`), was
 * refused or filtered (`refusal`), or must be sent back for the model to go on (`pause`).
 * `aborted` marks the message with which the harness closes an aborted run.
 */
export type StopReason = "stop" | "length" | "refusal" | "pause" | "aborted";

/** What a user said. */
export interface UserMessage {
  role: "user";
  content: ContentBlock[];
  /** There when it is no user's, but carries the result of a background call. */
  resultOf?: { callId: string; toolName: string; isError: boolean };
}

/** What a model said. */
export interface AssistantMessage {
  role: "assistant";
  content: (TextBlock | ThinkingBlock | ToolCallBlock | ProviderToolBlock)[];
  stopReason: StopReason;
  /** The model that wrote it. Absent when none did. */
  model?: ModelRef;
  usage?: Usage;
}

/** The answer to one tool call. */
export interface ToolResultMessage {
  role: "toolResult";
  callId: string;
  toolName: string;
  content: ContentBlock[];
  isError: boolean;
}

/** One message of a conversation. */
export type Message = UserMessage | AssistantMessage | ToolResultMessage;

/** The text blocks of some content, joined. */
export function textOf(
  content: readonly (TextBlock | { type: "image" | "file" | "thinking" | "toolCall" | "providerTool" })[],
): string {
  let text = "";
  for (const block of content) if (block.type === "text") text += block.text;
  return text;
}
