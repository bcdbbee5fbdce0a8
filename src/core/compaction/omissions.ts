import type { AssistantMessage, ContentBlock, Message, TextBlock } from "../ports/index.js";
import type { Entry, EntryData } from "../session/entries.js";
import type { ContextItem } from "./cut-point.js";
import { blockChars, CHARS_PER_TOKEN, estimateMessage } from "./estimate.js";
import { type Part, stretchesOf } from "./find-fault.js";

/** One image or file of an entry or, with no `block`, all its words. */
export type Place = { entryId: string; block?: number };

/** What requests on a branch leave out from here on. With no `model` it holds for all. The entries stay whole. */
export type Omission = { model?: string; reason: string; omitted: Place[]; tooMany?: TooMany };

/** The number and the length of images and files that a server refused together, and how many of them it took. */
export type TooMany = { count: number; chars: number; kept: number };

const OMISSION = "belay:omission";
/** The most base64 in one request, which is under every provider's limit. */
const MAX_MEDIA_CHARS = 28_000_000;
const STRETCH_CHARS = 4000;

export const omissionEntry = (data: Omission): EntryData => ({ type: "custom", customType: OMISSION, data });

export function omissionIn(entry: Entry): Omission | undefined {
  const data = entry.type === "custom" && entry.customType === OMISSION ? Object(entry.data) : {};
  return Array.isArray(data.omitted) ? data : undefined;
}

const note = (text: string): TextBlock => ({ type: "text", text: `[${text}]` });
const isMedia = (block: Message["content"][number]) => block.type === "image" || block.type === "file";

/** A message with notes in place of some of its parts. Every block keeps its index, and every call stays. */
export function withNotes(message: Message, places: readonly Place[]): Message {
  const blocks = new Set(places.map(({ block }) => block));
  let notice = "This message was left out, because the provider refused it.";
  if (message.role === "toolResult") {
    const outcome = message.isError ? "reported an error, and may have had an effect" : "succeeded";
    notice = `This result was left out, because the provider refused it. The call ${outcome}.`;
  }
  const content = message.content.map((block, index) => {
    if (isMedia(block))
      return blocks.has(index) ? note(`The ${block.type} was left out: the request could not hold it.`) : block;
    if (!blocks.has(undefined)) return block;
    return block.type === "toolCall"
      ? { type: block.type, callId: block.callId, name: block.name, args: {} }
      : note(notice);
  });
  return { ...message, content } as Message;
}

/** All of a message: its words, and each of its blocks. */
const placesOf = (entryId: string, { content }: Message): Place[] => [
  { entryId },
  ...content.map((_, block) => ({ entryId, block })),
];

/** The length of the images and files of a message. */
export function mediaChars({ content }: Message): number {
  let chars = 0;
  for (const block of content) if (isMedia(block)) chars += block.data.length;
  return chars;
}

/** The oldest images and files, if there are more than a request can hold. Half the room is freed, if they are not new. */
export function excessMedia(items: readonly ContextItem[], total: number): Place[] {
  if (total <= MAX_MEDIA_CHARS) return [];
  const held = items.flatMap(({ entry }) => (entry.type === "message" ? { entry, message: entry.message } : []));
  const places: Place[] = [];
  let kept = 0;
  for (const { place, chars, isNew } of mediaIn(held).media.reverse()) {
    if (kept + chars <= MAX_MEDIA_CHARS / (isNew ? 1 : 2)) kept += chars;
    else places.push(place);
  }
  return places;
}

/** The images and files that a conversation shows, oldest first. */
function mediaIn(sources: readonly Source[]) {
  const lastReply = sources.findLastIndex(({ message }) => message.role === "assistant");
  const media = sources.flatMap(({ entry, message }, index) =>
    message.content.flatMap((content, block) =>
      isMedia(content)
        ? { place: { entryId: entry.id, block }, chars: content.data.length, isNew: index > lastReply }
        : [],
    ),
  );
  return { media, chars: media.reduce((sum, { chars }) => sum + chars, 0) };
}

/** What to remember of a conversation that was accepted once `dropped` of its images and files had gone. */
export function tooManyIn(sources: readonly Source[], dropped: number): TooMany {
  const { media, chars } = mediaIn(sources);
  return { count: media.length, chars, kept: media.length - dropped };
}

/**
 * The oldest images and files, if the model has refused as many before. The server's limit may be on their number or
 * on their length, so both must be reached. New ones are left for it to judge.
 */
export function surplusMedia(sources: readonly Source[], refused: readonly TooMany[]): Place[] {
  const { media, chars } = mediaIn(sources);
  const reached = refused.findLast((it) => media.length >= it.count && chars >= it.chars);
  return media.slice(0, reached ? media.length - reached.kept : 0).flatMap(({ place, isNew }) => (isNew ? [] : place));
}

/** A part of a message. A reply is one part, and has no `content` of its own. */
export interface MessagePart extends Part {
  place: Place;
  content?: ContentBlock;
}

/** A message, and the entry that it comes from. */
export type Source = { entry: { id: string }; message: Message };

/** Whether a reply has anything in it. One that has not is never sent. */
export const hasContent = ({ content }: AssistantMessage) =>
  content.some((block) => block.type === "toolCall" || block.text.trim());

/** The parts of a conversation. Those from the last reply on are new, since no request that had it was accepted. */
export function partsOf(sources: readonly Source[]): MessagePart[] {
  const firstNew = sources.findLastIndex(
    ({ message }) => message.role === "assistant" && !["aborted", "refusal"].includes(message.stopReason),
  );
  return sources.flatMap(({ entry: { id: entryId }, message }, index): MessagePart[] => {
    const words = { place: { entryId }, group: entryId, isMedia: false, isNew: index >= firstNew };
    if (message.role === "assistant")
      return hasContent(message) ? [{ ...words, tokens: estimateMessage(message) }] : [];
    const sized = (content: ContentBlock) => ({ content, tokens: blockChars(content) / CHARS_PER_TOKEN });
    return message.content.flatMap((content, block): MessagePart[] =>
      content.type === "text"
        ? stretchesOf(content.text, STRETCH_CHARS).map((text) => ({ ...words, ...sized({ type: "text", text }) }))
        : [{ ...words, ...sized(content), place: { entryId, block }, group: `${entryId} ${block}`, isMedia: true }],
    );
  });
}

/**
 * A conversation of only some parts. Each stays in its own kind of message, after its call, so that a hook which
 * removes secrets knows it as it did before. A reply has all its results, with notes for those that are not chosen.
 */
export function messagesOf(sources: readonly Source[], parts: readonly MessagePart[]): Message[] {
  const chosen = new Map<string, ContentBlock[]>();
  for (const { place, content } of parts) {
    const blocks = chosen.get(place.entryId) ?? [];
    const last = blocks.at(-1);
    if (content?.type === "text" && last?.type === "text") last.text += content.text;
    else if (content) blocks.push({ ...content });
    chosen.set(place.entryId, blocks);
  }
  let isReplyChosen = false;
  const messages = sources.flatMap(({ entry, message }): Message[] => {
    const content = chosen.get(entry.id);
    if (message.role !== "assistant") {
      if (content) return [{ ...message, content }];
      return message.role === "toolResult" && isReplyChosen ? [withNotes(message, placesOf(entry.id, message))] : [];
    }
    isReplyChosen = content !== undefined;
    if (isReplyChosen) return [message];
    // A result's entry has the id of its call.
    const calls = message.content.filter((block) => block.type === "toolCall" && chosen.has(block.callId));
    return calls.length > 0 ? [withNotes({ ...message, content: calls }, [{ entryId: entry.id }])] : [];
  });
  const ask: Message = { role: "user", content: [{ type: "text", text: "Reply with OK." }] };
  return [...(messages[0]?.role === "assistant" ? [ask] : []), ...messages, ask];
}
