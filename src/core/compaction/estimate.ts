import type { Message } from "../ports/index.js";

export const CHARS_PER_TOKEN = 4;
const IMAGE_CHARS = 4800;
/** What a provider wraps around each message. */
const FRAME_TOKENS = 4;

export function estimateText(text: string): number {
  return Math.ceil(text.length / CHARS_PER_TOKEN);
}

/** What a block weighs, in characters of text. A PDF's size says little of its tokens, so it counts for few. */
export function blockChars(block: Message["content"][number]): number {
  switch (block.type) {
    case "image":
      return IMAGE_CHARS;
    case "file":
      return /^text|json|xml|yaml/i.test(block.mimeType)
        ? block.data.length * 0.75
        : IMAGE_CHARS + Math.min(block.data.length / 20, 8 * IMAGE_CHARS);
    case "toolCall":
      return block.name.length + JSON.stringify(block.args).length;
    default:
      return block.text.length;
  }
}

export function estimateMessage(message: Message): number {
  let chars = 0;
  for (const block of message.content) chars += blockChars(block);
  return FRAME_TOKENS + Math.ceil(chars / CHARS_PER_TOKEN);
}
