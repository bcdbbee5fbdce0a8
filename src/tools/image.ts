import type { ImageBlock } from "../core/ports/index.js";
import { toByteString } from "./bytes.js";

/** 5 MB in base64, the most that every provider takes. */
export const LARGEST_IMAGE = 3_750_000;

/** The formats that providers take. They refuse a whole request over one cut-off image, so the end is checked too. */
const FORMATS: { mimeType: string; start: RegExp; isWhole(file: string): boolean }[] = [
  { mimeType: "image/png", start: /^\x89PNG\r\n/, isWhole: (file) => file.includes("IEND\xae\x42\x60\x82") },
  {
    mimeType: "image/jpeg",
    start: /^\xff\xd8\xff/,
    isWhole: (file) => file.includes("\xff\xd9", file.indexOf("\xff\xda")),
  },
  { mimeType: "image/gif", start: /^GIF8[79]a/, isWhole: (file) => file.slice(-64).includes("\0;") },
  {
    mimeType: "image/webp",
    start: /^RIFF.{4}WEBP/s,
    isWhole: (file) => file.length >= [7, 6, 5, 4].reduce((size, at) => size * 256 + file.charCodeAt(at), 0) + 8,
  },
];

function formatOf(bytes: Uint8Array) {
  const start = toByteString(bytes.subarray(0, 12));
  return FORMATS.find((format) => format.start.test(start));
}

/** Whether a file starts like an image. Its name is no evidence. */
export function startsLikeImage(start: Uint8Array): boolean {
  return formatOf(start) !== undefined;
}

/** A file as an image block, unless it is not a whole image. */
export function imageBlock(bytes: Uint8Array): ImageBlock | undefined {
  const format = formatOf(bytes);
  const file = toByteString(bytes);
  return format?.isWhole(file) ? { type: "image", mimeType: format.mimeType, data: btoa(file) } : undefined;
}
