import type { AssistantMessage, ContentBlock, ToolResultMessage } from "../ports/index.js";
import { blockChars, CHARS_PER_TOKEN, estimateMessage } from "./estimate.js";

/** How much of the tools' output a model is shown, in characters. */
export interface ResultLimits {
  resultChars: number;
  /** For a reply and all its results together. */
  turnChars: number;
}

/** A result is never cut shorter than this, since the note would take as much. */
const LEAST_CHARS = 300;
const MEDIA_NOTE = "[An image or file was left out: there is no room for it. Ask for it again, with less at a time.]";

const textLength = ({ content }: ToolResultMessage) =>
  content.reduce((chars, block) => chars + (block.type === "text" ? block.text.length : 0), 0);
const countLines = (text: string) => text.split("\n").length - 1;

/** The results of one reply, shortened to fit. Short ones stay whole, and long ones share what is left equally. */
export function shortenResults(reply: AssistantMessage, results: ToolResultMessage[], limits: ResultLimits) {
  const media = new Set<ContentBlock>();
  let mediaChars = 0;
  for (const block of results.flatMap(({ content }) => content)) {
    // A small window still gets one picture.
    const fits =
      mediaChars + blockChars(block) <= limits.turnChars * 0.75 || (media.size === 0 && block.type === "image");
    if (block.type === "text" || !fits) continue;
    media.add(block);
    mediaChars += blockChars(block);
  }
  const room = limits.turnChars - estimateMessage(reply) * CHARS_PER_TOKEN - mediaChars;
  const limit = Math.max(LEAST_CHARS, Math.min(limits.resultChars, equalShare(results.map(textLength), room)));

  return results.map((result) => {
    const blockLengths = result.content.map((block) => (block.type === "text" ? block.text.length : 0));
    const blockLimit = Math.max(LEAST_CHARS, equalShare(blockLengths, limit));
    const content = result.content.map((block): ContentBlock => {
      if (block.type !== "text") return media.has(block) ? block : { type: "text", text: MEDIA_NOTE };
      if (block.text.length <= blockLimit) return block;
      return { type: "text", text: cut(block.text, blockLimit, firstLineRead(reply, result)) };
    });
    return content.every((block, index) => block === result.content[index]) ? result : { ...result, content };
  });
}

/** The length to which the longest of `lengths` must be cut for all of them to fit in `room`. */
function equalShare(lengths: number[], room: number): number {
  let left = room;
  for (const [index, length] of lengths.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return Number.POSITIVE_INFINITY;
}

/** The line of the file at which the result of a `read` begins. */
function firstLineRead(reply: AssistantMessage, { callId, toolName }: ToolResultMessage): number | undefined {
  const call = reply.content.find((block) => block.type === "toolCall" && block.callId === callId);
  const offset = toolName === "read" && call?.type === "toolCall" ? Number(call.args.offset ?? 1) : -1;
  return offset >= 0 ? Math.max(1, offset) : undefined;
}

/** Keeps the start, and the last whole lines, where a command's verdict is. The note between says how to read on. */
function cut(text: string, chars: number, firstLine: number | undefined): string {
  const tailStart = text.indexOf("\n", text.length - Math.min(1000, chars / 10)) + 1 || text.length;
  const room = chars - (text.length - tailStart);
  const lineEnd = text.lastIndexOf("\n", room) + 1;
  const head = text.slice(0, lineEnd > room / 2 ? lineEnd : room).toWellFormed();
  const lines = countLines(head);
  const advice =
    firstLine === undefined
      ? "To see them, ask for less at a time, but repeat no call that changes something."
      : `Go on with offset ${firstLine + lines}, and read less at a time.`;
  const note = `[Cut to fit: ${tailStart - head.length} characters are left out, from line ${lines + 1} of this result. ${advice}]`;
  return [head.replace(/\n$/, ""), note, text.slice(tailStart)].filter(Boolean).join("\n");
}
