import { pipeline } from "node:stream/promises";
import type { Session } from "../../core/session.js";
import { writeNewFile } from "../new-file.js";
import type { Options } from "../options.js";
import { outputStream } from "../stdout.js";
import { readSession } from "../store.js";
import { jsonLine } from "../terminal.js";

const CHUNK_LENGTH = 64 * 1024;

async function* chunksOf(session: Session): AsyncGenerator<string> {
  let chunk = "";
  for await (const piece of session.export()) {
    chunk += `${jsonLine(piece)}\n`;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}

/** Stops early if stdout closes. Whether that lost any output is settled on exit. */
async function printAll(chunks: AsyncIterable<string>): Promise<void> {
  await pipeline(chunks, outputStream()).catch((error) => {
    if (error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
  });
}

/** `belay export`. */
export default function exportSession({ out, ...options }: Options & { out?: string }): Promise<void> {
  return readSession(options, (session) =>
    out === undefined ? printAll(chunksOf(session)) : writeNewFile(out, chunksOf(session)),
  );
}
