import { dirname } from "node:path";
import type { Exported } from "../../core/transfer/transfer.js";
import { commandLine } from "../command-line.js";
import { jsonLines, type Line } from "./json-lines.js";

const WANTED = "Give what `belay export` wrote, or a session of pi: one JSON object a line, in UTF-8.";

/** A session to import, and the id that it had. */
export interface Source {
  id: string | undefined;
  pieces: AsyncIterable<Exported> | Iterable<Exported>;
}

/** Tells from its first line what kind of file this is. */
export async function openSource(
  input: AsyncIterable<Buffer>,
  file: string | undefined,
  warn: (warning: string) => void,
): Promise<Source> {
  const lines = jsonLines(input);
  const { value: first } = await lines.next();
  if (!first) throw new Error(`It is empty. ${WANTED}`);
  const header = first.value ?? {};
  const id = typeof header.id === "string" && header.id !== "" ? header.id : undefined;
  if (header.belay === "session") {
    const command = commandLine(["export"], id ?? "ID", {
      store: `jsonl:${file === undefined ? "DIR" : dirname(file)}`,
    });
    throw new Error(
      `It is a file of a JSONL store, not an export. With the file under its own name, import the output of: ${command}`,
    );
  }
  if (header.type !== "session") throw new Error(`Line ${first.number} is not a session's header. ${WANTED}`);
  if ("format" in header) return { id, pieces: exportedPieces(header as Exported, lines) };
  const [{ readPiFile }, { fromPi }] = await Promise.all([import("./pi-file.js"), import("./pi-session.js")]);
  return { id, pieces: fromPi(await readPiFile(header.version, lines, warn)) };
}

/** `Session.import` checks what each line says. */
async function* exportedPieces(header: Exported, lines: AsyncIterable<Line>): AsyncGenerator<Exported> {
  yield header;
  for await (const { number, value } of lines) {
    if (!value) throw new Error(`Line ${number} is not a JSON object, so the export is damaged or cut short.`);
    yield value as Exported;
  }
}
