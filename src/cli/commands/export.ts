import { pipeline } from "node:stream/promises";
import type { Session } from "../../entry/index.js";
import { writeNewFile } from "../new-file.js";
import type { Options } from "../options.js";
import { readSession } from "../store.js";
import { jsonLine, reserveStdout } from "../terminal.js";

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

/** `belay export`. */
export default function exportSession({ out, ...options }: Options & { out?: string }): Promise<void> {
  return readSession(options, (session) =>
    out === undefined ? pipeline(chunksOf(session), reserveStdout()) : writeNewFile(out, chunksOf(session)),
  );
}
