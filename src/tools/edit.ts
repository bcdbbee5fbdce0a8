import { unwrap } from "../core/ports/index.js";
import { encode, fromByteString, isBinary, toByteString } from "./bytes.js";
import { changeFile } from "./change-file.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";
import { findPassage, keepUnchanged, lineAt, spell } from "./passage.js";
import { requireFile } from "./workspace.js";

const LARGEST_FILE = 32 * 2 ** 20;

interface Edit {
  path: string;
  oldText: string;
  newText: string;
}

/** Replaces one passage of a file and keeps every other byte. */
export const edit: FileTool<Edit> = {
  name: "edit",
  description: "Replace one passage of a text file. oldText must occur exactly once, with the same whitespace.",
  parameters: parameters({
    path: FILE_PATH,
    oldText: { type: "string", minLength: 1, description: "The passage, with enough around it to be unique" },
    newText: { type: "string", description: "What replaces it" },
  }),
  executionMode: "sequential",
  async execute(args, { signal }, workspace) {
    return changeFile(workspace, args.path, signal, async (real) => {
      const file = await workspace.forReading(real);
      requireFile(file, args.path);
      if (file.size > LARGEST_FILE) throw new Error(`${args.path} is over 32 MiB, too large to edit. Use a command.`);
      const { bytes, line, note } = applyEdit(unwrap(await workspace.files.readFile(real)), args);
      return { bytes, report: `Edited ${workspace.show(real)} at line ${line}.${note}` };
    });
  },
};

/** A BOM, other line endings and text in another encoding all stay as they are. */
function applyEdit(bytes: Uint8Array, { path, oldText, newText }: Edit) {
  if (isBinary(bytes)) throw new Error(`${path} is binary or UTF-16, so it cannot be edited.`);
  const utf8 = asUtf8(bytes);
  if (utf8 === undefined && /\P{ASCII}/u.test(oldText + newText)) {
    throw new Error(`${path} is not UTF-8, so oldText and newText must be ASCII. Edit around other characters.`);
  }
  const file = utf8 ?? toByteString(bytes);
  const text = withLf(file);
  const passage = withLf(oldText.toWellFormed());
  if (passage === withLf(newText))
    throw new Error("oldText and newText are the same, line endings aside. Nothing to do.");

  const at = findPassage(text, passage, path);
  const found = text.slice(at, at + passage.length);
  const replacement = keepUnchanged(found, passage, withLf(newText));
  const lookalikes = [
    ...new Set(found === passage ? [] : found.split("").filter((one, index) => one !== passage[index])),
  ];
  const note = lookalikes.length > 0 ? ` The file had ${spell(lookalikes.join(""))} where oldText had lookalikes.` : "";

  const start = positionIn(file, at);
  const ownEnding = file.indexOf("\n", start);
  const isCrlf = file[(ownEnding >= 0 ? ownEnding : file.lastIndexOf("\n")) - 1] === "\r";
  const inserted = isCrlf ? replacement.replaceAll("\n", "\r\n") : replacement;
  const edited = file.slice(0, start) + inserted + file.slice(positionIn(file, at + passage.length));
  return { bytes: utf8 === undefined ? fromByteString(edited) : encode(edited), line: lineAt(text, at), note };
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

/** Turns a position in `withLf(file)` into one in `file`. */
function positionIn(file: string, lfPosition: number): number {
  let position = lfPosition;
  for (let at = file.indexOf("\r\n"); at >= 0 && at < position; at = file.indexOf("\r\n", at + 2)) position++;
  return position;
}

function asUtf8(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
