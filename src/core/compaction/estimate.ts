import type { Message } from "../ports/index.js";

export const CHARS_PER_TOKEN = 4;
export const IMAGE_CHARS = 4800;
/** What a provider wraps around each message. */
const FRAME_TOKENS = 4;

export function estimateText(text: string): number {
  return Math.ceil(text.length / CHARS_PER_TOKEN);
}

export function estimateMessage(message: Message): number {
  let chars = 0;
  for (const block of message.content) {
    if (block.type === "image") chars += IMAGE_CHARS;
    else if (block.type === "toolCall") chars += block.name.length + JSON.stringify(block.args).length;
    else chars += block.text.length;
  }
  return FRAME_TOKENS + Math.ceil(chars / CHARS_PER_TOKEN);
}
