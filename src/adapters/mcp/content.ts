import type { ContentBlock } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";

const MAX_TEXT_BYTES = 50 * 1024;
const MAX_IMAGES = 20;
const IMAGE_TYPES = /^image\/(?:png|jpeg|gif|webp)$/;

/** An MCP tool's result as blocks for a model. Whatever is left out or cut, the model is told. */
export function contentOf(result: Record<string, unknown>): ContentBlock[] {
  const parts = [result.content ?? []].flat();
  const blocks = parts.map(blockOf);
  // Servers are meant to repeat structured content as text, and some give a mere summary instead.
  const { structuredContent } = result;
  if (structuredContent != null) {
    const json = JSON.stringify(structuredContent);
    if (!blocks.some((block) => block.type === "text" && repeats(block.text, json))) blocks.push(note(json));
  }
  return bounded(blocks);
}

function repeats(text: string, json: string): boolean {
  // Python's SDK wraps a plain return value as `{ result }`.
  if (json === JSON.stringify({ result: text })) return true;
  try {
    return JSON.stringify(JSON.parse(text)) === json;
  } catch {
    return false;
  }
}

function note(text: string): ContentBlock {
  return { type: "text", text };
}

function blockOf(part: unknown): ContentBlock {
  if (!isObject(part)) return note(typeof part === "string" ? part : JSON.stringify(part));
  if (part.type === "text" && typeof part.text === "string") return note(part.text);
  if (part.type === "image" || part.type === "audio") return binary(part.data, part.mimeType, part.type);
  if (part.type === "resource_link") {
    const label = [part.name, part.description].filter(Boolean).join(": ");
    return note(`[Link to ${part.uri}] ${label}`.trim());
  }
  if (part.type === "resource" && isObject(part.resource)) {
    const { uri, text, blob, mimeType } = part.resource;
    if (typeof text === "string") return note(`[Resource ${uri}]\n${text}`);
    if (typeof blob === "string" && /^text\/|[/+](?:json|xml)$/.test(String(mimeType))) {
      return note(`[Resource ${uri}]\n${Buffer.from(blob, "base64")}`);
    }
    return binary(blob, mimeType, `resource ${uri}`);
  }
  return note(JSON.stringify(part));
}

function binary(data: unknown, mimeType: unknown, what: string): ContentBlock {
  const type = String(mimeType).toLowerCase().replace("/jpg", "/jpeg");
  if (typeof data !== "string" || !data || !IMAGE_TYPES.test(type)) {
    return note(`[Left out: ${what} of type ${mimeType}, which cannot be shown.]`);
  }
  // Providers refuse the line breaks and `data:` prefixes that some servers add.
  return {
    type: "image",
    mimeType: type,
    data: Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64").toString("base64"),
  };
}

function bounded(blocks: readonly ContentBlock[]): ContentBlock[] {
  const kept: ContentBlock[] = [];
  let bytes = 0;
  let images = 0;
  for (const block of blocks) {
    if (block.type !== "text") {
      if (++images <= MAX_IMAGES) kept.push(block);
      continue;
    }
    const room = Math.max(MAX_TEXT_BYTES - bytes, 0);
    const size = Buffer.byteLength(block.text);
    bytes += size;
    const fits = size <= room ? block.text.length : new TextEncoder().encodeInto(block.text, new Uint8Array(room)).read;
    if (fits > 0) kept.push(note(block.text.slice(0, fits)));
  }
  if (bytes > MAX_TEXT_BYTES) kept.push(note(`[Cut: these are the first 50 KB of ${bytes} bytes. Ask for less.]`));
  if (images > MAX_IMAGES) kept.push(note(`[Cut: these are the first ${MAX_IMAGES} of ${images} images.]`));
  return kept;
}
