import type {
  AssistantMessage,
  ContentBlock,
  FileBlock,
  ImageBlock,
  Message,
  ModelRef,
  TextBlock,
  ThinkingBlock,
  ToolResultMessage,
} from "../../core/ports/index.js";
import type { Form } from "./form.js";
import { memoize, sharedStart } from "./memoize.js";
import { shortId } from "./short-id.js";
import { wireToolName } from "./tool-specs.js";

/** Where providers differ in the conversations that they accept. */
export interface ConversationRules {
  /** Which of its own call ids it takes back. */
  callId: RegExp;
  /** The length of the longest image in base64. */
  maxImageLength: number;
  /** Whether a tool result can hold an image or a file. If not, that follows the results. */
  mediaInResults: boolean;
  /** Whether it may take files other than PDFs and text. */
  anyFile?: boolean;
  /** Whether it wants a reply's reasoning and the items that follow either all intact or all anonymous. */
  pairedReasoning?: boolean;
}

/** Whom a conversation is for. */
export interface Target extends ConversationRules {
  form: Form;
  /** The model whose signatures and ids it recognises. */
  author: ModelRef;
  /** Without them, their earlier calls can go back only as text. */
  hasProviderTools: boolean;
}

/** Users and the model take turns. A user's turn opens with the results of the calls before it. */
export type Turn = UserTurn | AssistantTurn;
/** Everything between two replies. */
export type UserTurn = { role: "user"; results: ToolResultMessage[]; content: ContentBlock[] };
/** One reply. Any `providerData` left in it is the target's own. */
export type AssistantTurn = { role: "assistant"; content: AssistantMessage["content"] };

/** How each accepted format begins in base64. Providers refuse an image whose label is wrong. */
const IMAGE_FORMATS = Object.entries({ iVBOR: "png", "/9j/": "jpeg", R0lGOD: "gif", UklGR: "webp" });

const TEXT_FILES = /^text\/|^application\/([\w.-]+\+)?(json|xml|yaml)$/;

/** A text block. */
export const text = (words: string): TextBlock => ({ type: "text", text: words });
const isBlank = (words: string) => !/\S/.test(words);

/** By a conversation's first message, the work done on it so far. */
const converters = new WeakMap<Message, { key: string } & ReturnType<typeof converter>>();

/**
 * Makes any stored conversation one that the target accepts. What becomes of a message depends only on the messages
 * before it. So each request extends the last: prompt caches hit, and only the new messages are converted.
 */
export function toTurns(messages: readonly Message[], target: Target) {
  const [first] = messages;
  const key = JSON.stringify([target.author, target.hasProviderTools, { ...target.form, room: undefined }]);
  let known = first && converters.get(first);
  if (known?.key !== key) {
    known = { key, ...converter(target) };
    if (first) converters.set(first, known);
  }
  known.rewind(sharedStart(known.messages, messages));
  for (const message of messages.slice(known.messages.length)) known.add(message);
  const turns = known.turns.slice();
  // A reply at the end would be read as the start of the answer, which most models refuse.
  const last = messages.at(-1);
  const paused = last?.role === "assistant" && last.stopReason === "pause" && turns.length > 0;
  if (turns.at(-1)?.role !== "user" && !paused) turns.push({ role: "user", results: [], content: [text("Continue.")] });
  return { turns, notes: known.notes.slice(), hasThinking: known.hasThinking() };
}

/**
 * Turns messages into turns, one by one. A turn that grows is replaced, so the same object is always the same turn.
 * Calls and results get their fields in one order, whatever a hook gave, because thinking is bound to a turn's JSON.
 */
function converter(target: Target) {
  const messages: Message[] = [];
  /** How things stood before each message. */
  const marks: { turns: number; last: Turn | undefined; notes: number; ids: number; hasThinking: boolean }[] = [];
  const turns: Turn[] = [];
  const notes: string[] = [];
  const wireIds: { callId: string; id: string }[] = [];
  const usedIds = new Set<string>();
  let hasThinking = false;

  function userTurn(): UserTurn {
    const last = turns.at(-1)?.role === "user" ? (turns.pop() as UserTurn) : undefined;
    const turn: UserTurn = { role: "user", results: last?.results.slice() ?? [], content: last?.content.slice() ?? [] };
    turns.push(turn);
    return turn;
  }

  function claimId(callId: string, preferred: string | undefined): string {
    let id = preferred && target.callId.test(preferred) ? preferred : shortId(callId);
    while (usedIds.has(id)) id = shortId(callId + id);
    usedIds.add(id);
    wireIds.push({ callId, id });
    return id;
  }

  function addReply(message: AssistantMessage): void {
    const own = message.model?.provider === target.author.provider && message.model.id === target.author.id;
    const content = replayable(message.content, own, target).map((block) => {
      if (block.type !== "toolCall") return block;
      const { type, name, args, providerData } = block;
      const callId = claimId(block.callId, own ? block.providerCallId : undefined);
      return { type, callId, name: wireToolName(name), args, providerData };
    });
    if (content.length === 0) return;
    hasThinking ||= content.some((block) => block.type === "thinking");
    if (turns.length === 0) userTurn().content.push(text("(The conversation begins.)"));
    const paused = turns.at(-1)?.role === "assistant" ? (turns.pop() as AssistantTurn).content : [];
    turns.push({ role: "assistant", content: [...paused, ...content] });
  }

  function sendable(blocks: ContentBlock[]): ContentBlock[] {
    return blocks.flatMap((block) => {
      if (block.type === "text") return isBlank(block.text) ? [] : text(block.text);
      const sent = block.type === "image" ? imageOrNote(block, target) : fileOrNote(block, target);
      if (typeof sent !== "string") return sent;
      notes.push(sent);
      return text(`(${sent})`);
    });
  }

  function addResult(message: ToolResultMessage): void {
    const turn = userTurn();
    const callId = wireIds.findLast((known) => known.callId === message.callId)?.id ?? message.callId;
    const content = sendable(message.content).map((block) => {
      if (block.type === "text" || target.mediaInResults) return block;
      turn.content.push(text(`The ${block.type} from call ${callId}:`), block);
      return text(`(The ${block.type} follows.)`);
    });
    if (content.length === 0) content.push(text("(no output)"));
    const { role, toolName, isError } = message;
    turn.results.push({ role, callId, toolName: wireToolName(toolName), content, isError });
  }

  function add(given: Message): void {
    const message = wellFormed(given);
    marks.push({ turns: turns.length, last: turns.at(-1), notes: notes.length, ids: wireIds.length, hasThinking });
    if (message.role === "assistant") addReply(message);
    else if (message.role === "toolResult") addResult(message);
    else {
      const content = sendable(message.content);
      userTurn().content.push(...(content.length > 0 ? content : [text("(empty message)")]));
    }
    // Last, so that the next request takes back what a message that threw has left.
    messages.push(given);
  }

  /** Goes back to the first `count` messages, as when a hook has changed a later one. */
  function rewind(count: number): void {
    const [mark] = marks.splice(count);
    if (!mark) return;
    messages.length = count;
    turns.length = mark.turns;
    if (mark.last) turns[mark.turns - 1] = mark.last;
    notes.length = mark.notes;
    for (const { id } of wireIds.splice(mark.ids)) usedIds.delete(id);
    hasThinking = mark.hasThinking;
  }

  return { messages, turns, notes, add, rewind, hasThinking: () => hasThinking };
}

/** The blocks of a reply that can go back. Reasoning goes only to its author, signed, and with something after it. */
function replayable(blocks: AssistantTurn["content"], isOwn: boolean, target: Target): AssistantTurn["content"] {
  const { noThinkingBack, allThinkingBack, staleThinking } = target.form;
  const own = isOwn && !noThinkingBack;
  const kept = blocks.filter((block) => {
    if (block.type !== "thinking") return block.type === "toolCall" || !isBlank(block.text);
    return own && (block.providerData !== undefined || allThinkingBack) && !staleThinking?.includes(thinkingId(block));
  });
  while (kept.at(-1)?.type === "thinking") kept.pop();
  const isOffered = target.hasProviderTools || !kept.some((block) => block.type === "providerTool");
  if (own && isOffered && !(target.pairedReasoning && kept.length < blocks.length)) return kept;
  return kept.flatMap(({ providerData: _, ...block }) => {
    if (block.type === "thinking") return [];
    return block.type === "providerTool" ? text(`(${block.text})`) : block;
  });
}

/** Tells one signed thought from another. */
const thinkingId = ({ providerData }: ThinkingBlock): string => shortId(JSON.stringify(providerData ?? {}));

/** The ids of all the thinking in a conversation. */
export function thinkingIds(turns: readonly Turn[]): string[] {
  return turns.flatMap(({ content }) => content.flatMap((it) => (it.type === "thinking" ? thinkingId(it) : [])));
}

function imageOrNote(image: ImageBlock, { maxImageLength, form }: Target): ContentBlock | string {
  const format = IMAGE_FORMATS.find(([start]) => image.data.startsWith(start))?.[1];
  if (form.noImages) return "An image was left out: this model does not take images.";
  if (!format) return "An image was left out: it is not a PNG, JPEG, GIF or WebP.";
  if (image.data.length > maxImageLength) return "An image was left out: it is too large for this model.";
  return { ...image, mimeType: `image/${format}` };
}

function fileOrNote(file: FileBlock, target: Target): ContentBlock | string {
  const isPdf = file.data.startsWith("JVBERi");
  const mimeType = isPdf ? "application/pdf" : file.mimeType.toLowerCase().replace(/\s*;.*/s, "");
  const named = file.name ? ` ${JSON.stringify(file.name)}` : "";
  if (mimeType.startsWith("image/")) return imageOrNote({ type: "image", data: file.data, mimeType }, target);
  if (TEXT_FILES.test(mimeType)) {
    return text(`The file${named}:\n${new TextDecoder().decode(Buffer.from(file.data, "base64"))}`);
  }
  const isTaken = !target.form.noFiles && (mimeType === "application/pdf" || target.anyFile);
  return isTaken ? { ...file, mimeType } : `The file${named} was left out: this model does not take ${mimeType}.`;
}

/** A turn for a server that has no place for calls and results. */
export const withCallsAsText = memoize((turn: Turn): Turn => {
  if (turn.role === "user") {
    const results = turn.results.flatMap(({ toolName, content }) => [text(`Result of ${toolName}:`), ...content]);
    return { role: "user", results: [], content: [...results, ...turn.content] };
  }
  const content = turn.content.flatMap((block) => {
    if (block.type === "thinking") return [];
    return text(block.type === "toolCall" ? `(I call ${block.name} with ${JSON.stringify(block.args)})` : block.text);
  });
  return { role: "assistant", content };
});

/** An image or a file as a `data:` URL. */
export const dataUrl = ({ mimeType, data }: ImageBlock | FileBlock): string => `data:${mimeType};base64,${data}`;

/** The name of a PDF, for an API that wants one. */
export const fileName = ({ name = "document" }: FileBlock): string => (/\.pdf$/i.test(name) ? name : `${name}.pdf`);

/** The text of some content as one string, for an API that takes no blocks there. */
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
