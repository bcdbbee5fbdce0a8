import type {
  AssistantMessage,
  ContentBlock,
  ImageBlock,
  Message,
  ModelRef,
  TextBlock,
  ToolResultMessage,
} from "../../core/ports/index.js";
import { shortId } from "./short-id.js";
import { wireToolName } from "./tool-specs.js";

/** Where providers differ in the conversations that they accept. */
export interface ConversationRules {
  /** Which of its own call ids it takes back. */
  callId: RegExp;
  /** The length of the longest image in base64, or 0 if it takes none. */
  maxImageLength: number;
  /** Whether a tool result can hold an image. If not, the image follows the results. */
  imagesInResults: boolean;
  /** Whether it wants a reply's reasoning and the items that follow either all intact or all anonymous. */
  pairedReasoning?: boolean;
}

/** Users and the model take turns. A user's turn opens with the results of the calls before it. */
export type Turn = UserTurn | AssistantTurn;
/** Everything between two replies. */
export type UserTurn = { role: "user"; results: ToolResultMessage[]; content: ContentBlock[] };
/** One reply. Any `providerData` left in it is the target's own. */
export type AssistantTurn = { role: "assistant"; content: AssistantMessage["content"] };

/** How each accepted format begins in base64. Providers refuse an image whose label is wrong. */
const IMAGE_FORMATS = Object.entries({ iVBOR: "png", "/9j/": "jpeg", R0lGOD: "gif", UklGR: "webp" });

const text = (words: string): TextBlock => ({ type: "text", text: words });
const isBlank = (words: string) => !/\S/.test(words);

/**
 * Makes any stored conversation one that the target accepts. What becomes of a message depends only on the messages
 * before it, so each request extends the last and prompt caches hit.
 * `author` is the model whose signatures and ids the target recognises.
 */
export function toTurns(messages: readonly Message[], rules: ConversationRules, author?: ModelRef): Turn[] {
  const turns: Turn[] = [];
  const wireIds = new Map<string, string>();
  const usedIds = new Set<string>();

  function userTurn(): UserTurn {
    const last = turns.at(-1);
    if (last?.role === "user") return last;
    const turn: UserTurn = { role: "user", results: [], content: [] };
    turns.push(turn);
    return turn;
  }

  function claimId(callId: string, preferred: string | undefined): string {
    let id = preferred && rules.callId.test(preferred) ? preferred : shortId(callId);
    while (usedIds.has(id)) id = shortId(callId + id);
    usedIds.add(id);
    wireIds.set(callId, id);
    return id;
  }

  function addReply(message: AssistantMessage): void {
    const own = author !== undefined && message.model?.provider === author.provider && message.model.id === author.id;
    const content = replayable(message.content, own, rules).map((block) => {
      if (block.type !== "toolCall") return block;
      const callId = claimId(block.callId, own ? block.providerCallId : undefined);
      return { ...block, callId, name: wireToolName(block.name) };
    });
    if (content.length === 0) return;
    if (turns.length === 0) userTurn().content.push(text("(The conversation begins.)"));
    const last = turns.at(-1);
    if (last?.role === "assistant") last.content.push(...content);
    else turns.push({ role: "assistant", content });
  }

  function addResult(message: ToolResultMessage): void {
    const turn = userTurn();
    const callId = wireIds.get(message.callId) ?? message.callId;
    const content = sendable(message.content, rules).map((block) => {
      if (block.type === "text" || rules.imagesInResults) return block;
      turn.content.push(text(`An image from call ${callId}:`), block);
      return text("(The image follows.)");
    });
    if (content.length === 0) content.push(text("(no output)"));
    turn.results.push({ ...message, callId, toolName: wireToolName(message.toolName), content });
  }

  for (const message of messages) {
    if (message.role === "assistant") addReply(message);
    else if (message.role === "toolResult") addResult(message);
    else {
      const content = sendable(message.content, rules);
      userTurn().content.push(...(content.length > 0 ? content : [text("(empty message)")]));
    }
  }
  // A reply at the end would be read as the start of the answer, which most models refuse.
  const last = messages.at(-1);
  const paused = last?.role === "assistant" && last.stopReason === "pause" && turns.length > 0;
  if (turns.at(-1)?.role !== "user" && !paused) userTurn().content.push(text("Continue."));
  return turns;
}

/** The blocks of a reply that can go back. Reasoning goes only to its author, signed, and with something after it. */
function replayable(blocks: AssistantMessage["content"], own: boolean, rules: ConversationRules) {
  const kept = blocks.filter((block) => {
    if (block.type === "thinking") return own && block.providerData !== undefined;
    return block.type === "toolCall" || !isBlank(block.text);
  });
  while (kept.at(-1)?.type === "thinking") kept.pop();
  if (own && !(rules.pairedReasoning && kept.length < blocks.length)) return kept;
  return kept.filter((block) => block.type !== "thinking").map(({ providerData: _, ...block }) => block);
}

function sendable(blocks: ContentBlock[], rules: ConversationRules): ContentBlock[] {
  return blocks
    .filter((block) => block.type === "image" || !isBlank(block.text))
    .map((block) => (block.type === "image" ? imageOrNote(block, rules) : text(block.text)));
}

function imageOrNote(image: ImageBlock, { maxImageLength }: ConversationRules): ContentBlock {
  const format = IMAGE_FORMATS.find(([start]) => image.data.startsWith(start))?.[1];
  if (maxImageLength === 0) return text("(An image was left out: this model does not take images.)");
  if (!format) return text("(An image was left out: it is not a PNG, JPEG, GIF or WebP.)");
  if (image.data.length > maxImageLength) return text("(An image was left out: it is too large for this model.)");
  return { ...image, mimeType: `image/${format}` };
}

/** An image as a `data:` URL. */
export const dataUrl = (image: ImageBlock): string => `data:${image.mimeType};base64,${image.data}`;

/** Content without images as one string, for an API that takes no blocks there. */
export const joinText = (content: readonly (ContentBlock | AssistantTurn["content"][number])[]): string =>
  content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n\n");

/** The value with no string that holds half a surrogate pair, which servers refuse as invalid JSON. */
export function wellFormed<T>(value: T): T {
  if (isWellFormed(value)) return value;
  if (typeof value === "string") return value.toWellFormed() as T;
  if (Array.isArray(value)) return value.map(wellFormed) as T;
  return Object.fromEntries(wellFormed(Object.entries(value as object))) as T;
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === "string") return value.isWellFormed();
  if (typeof value !== "object") return true;
  if (Array.isArray(value)) return value.every(isWellFormed);
  for (const key in value) if (!key.isWellFormed() || !isWellFormed(value[key as keyof object])) return false;
  return true;
}
