import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { basename } from "node:path";
import type { ContentBlock } from "../core/ports/index.js";
import { imageBlock } from "../tools/image.js";
import { explain, UsageError } from "./errors.js";

const LARGEST_MIB = 32;

/** A prompt with the files that `--attach` names. What a file holds decides its type, and not its name. */
export async function withAttachments(text: string, files: readonly string[] = []): Promise<string | ContentBlock[]> {
  if (files.length === 0) return text;
  const attach = (file: string) =>
    blockOf(file).catch((error) => Promise.reject(new UsageError(`${file} cannot be attached: ${explain(error)}`)));
  return [...(await Promise.all(files.map(attach))), ...(text.trim() ? [{ type: "text", text } as const] : [])];
}

async function blockOf(file: string): Promise<ContentBlock> {
  if ((await stat(file)).size > LARGEST_MIB * 2 ** 20) throw new Error(`it is larger than ${LARGEST_MIB} MiB.`);
  const bytes = await readFile(file);
  const image = imageBlock(bytes);
  if (image) return image;
  const isPdf = bytes.toString("latin1", 0, 5) === "%PDF-";
  if (!isPdf && (!isUtf8(bytes) || bytes.includes(0))) {
    throw new Error("it is not a whole PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8.");
  }
  const mimeType = isPdf ? "application/pdf" : "text/plain";
  return { type: "file", mimeType, data: bytes.toString("base64"), name: basename(file) };
}
