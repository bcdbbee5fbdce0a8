import { type FileSystem, type ImageBlock, unwrap } from "../core/ports/index.js";
import { CHUNK_BYTES, decode, encode, isBinary, NEWLINE } from "./bytes.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";
import { imageBlock, LARGEST_IMAGE, startsLikeImage } from "./image.js";
import { CONTENT_BYTES } from "./output.js";
import { requireFile, type Target } from "./workspace.js";

/** Reads a page of a text file of any size, or an image. */
export const read: FileTool<{ path: string; offset?: number; limit?: number }> = {
  name: "read",
  description:
    "Read a text file, or look at a PNG, JPEG, GIF or WebP image. " +
    "Text stops at 50 KB, with a note that gives the offset to go on from.",
  parameters: parameters(
    { path: FILE_PATH },
    {
      offset: {
        type: "integer",
        description: "The first line to show, from 1. Negative only when a note says so: that is a byte position",
      },
      limit: { type: "integer", minimum: 1, description: "The most lines to show" },
    },
  ),
  readOnly: true,
  async execute({ path, offset = 1, limit = Infinity }, { signal }, workspace) {
    const { files } = workspace;
    const file = await workspace.forReading(path);
    requireFile(file, path);
    const bytesAt = async (at: number) =>
      unwrap(await files.readFile(file.path, { offset: at, length: CONTENT_BYTES + 1 }));

    const start = await bytesAt(0);
    if (start.length === 0) return "[The file is empty.]";
    if (isBinary(start)) return [await readImage(files, file, start, path)];

    // No line number can point into a line that is longer than a page, so such a page ends with a byte position.
    const line = offset < 0 ? undefined : Math.max(offset, 1);
    const position = line === undefined ? -offset : await findLine(files, file.path, line, signal);
    const bytes = position === 0 ? start : await bytesAt(position);
    if (bytes.length === 0) throw new Error(`Offset ${offset} is past the end of ${path} (${file.size} bytes).`);

    const { end, lines } = pageOf(bytes, limit);
    const text = decode(bytes.subarray(0, end));
    const notes = text.includes("\uFFFD") ? ["[Any bytes that are not UTF-8 are shown as \uFFFD.]"] : [];
    if (end < bytes.length) {
      const [shown, next] =
        line !== undefined && lines > 0
          ? [`Lines ${line}-${line + lines - 1}`, line + lines]
          : [`Bytes ${position}-${position + end}`, -(position + end)];
      notes.push(`[${shown} of a file of ${file.size} bytes. Go on with offset ${next}.]`);
    }
    return [text, ...notes].join("\n");
  },
};

async function readImage(files: FileSystem, file: Target, start: Uint8Array, path: string): Promise<ImageBlock> {
  if (!startsLikeImage(start)) {
    throw new Error(`${path} (${file.size} bytes) is binary or UTF-16. Only UTF-8 text and images can be read.`);
  }
  if (file.size > LARGEST_IMAGE) {
    throw new Error(`${path} is an image of ${file.size} bytes, and the limit is ${LARGEST_IMAGE}. Scale it down.`);
  }
  const image = imageBlock(unwrap(await files.readFile(file.path)));
  if (!image) throw new Error(`${path} is an image whose end is missing, so it cannot be shown.`);
  return image;
}

/** The position of a line's first byte. */
async function findLine(files: FileSystem, path: string, line: number, signal: AbortSignal): Promise<number> {
  let current = 1;
  let lineStart = 0;
  for (let offset = 0; current < line; ) {
    signal.throwIfAborted();
    const chunk = unwrap(await files.readFile(path, { offset, length: CHUNK_BYTES }));
    if (chunk.length === 0) {
      throw new Error(`Offset ${line} is past the end: the file has ${current - (lineStart < offset ? 0 : 1)} lines.`);
    }
    for (let at = chunk.indexOf(NEWLINE); at >= 0 && current < line; at = chunk.indexOf(NEWLINE, at + 1)) {
      current++;
      lineStart = offset + at + 1;
    }
    offset += chunk.length;
  }
  return lineStart;
}

/** Where a page ends: after the whole `lines` that fit, or, if not even one does, between two characters. */
function pageOf(bytes: Uint8Array, limit: number): { end: number; lines: number } {
  let room = Math.min(bytes.length, CONTENT_BYTES);
  // A byte that is not UTF-8 becomes three.
  while (encode(decode(bytes.subarray(0, room))).length > CONTENT_BYTES + 2) room = Math.floor(room * 0.8);

  let end = 0;
  let lines = 0;
  for (let at = bytes.indexOf(NEWLINE); at >= 0 && at < room && lines < limit; at = bytes.indexOf(NEWLINE, end)) {
    end = at + 1;
    lines++;
  }
  if (room === bytes.length && lines < limit) return { end: room, lines };
  if (lines > 0) return { end, lines };
  const continuesCharacter = (at: number) => (bytes[at] ?? 0) >> 6 === 0b10;
  return { end: [room, room - 1, room - 2, room - 3].find((at) => !continuesCharacter(at)) ?? room, lines };
}
