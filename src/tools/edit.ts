import { unwrap } from "../core/ports/index.js";
import { encode, fromByteString, isBinary, toByteString } from "./bytes.js";
import { changeFile } from "./change-file.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";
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
      const { bytes, line } = applyEdit(unwrap(await workspace.files.readFile(real)), args);
      return { bytes, report: `Edited ${workspace.show(real)} at line ${line}.` };
    });
  },
};

/** Works on bytes, so that a BOM, other line endings and text in another encoding all stay as they are. */
function applyEdit(bytes: Uint8Array, { path, oldText, newText }: Edit): { bytes: Uint8Array; line: number } {
  if (isBinary(bytes)) throw new Error(`${path} is binary or UTF-16, so it cannot be edited.`);
  if (/\P{ASCII}/u.test(oldText + newText) && !isUtf8(bytes)) {
    throw new Error(`${path} is not UTF-8, so oldText and newText must be ASCII. Edit around other characters.`);
  }
  const file = toByteString(bytes);
  const text = withLf(file);
  const passage = withLf(toByteString(encode(oldText)));
  const replacement = withLf(toByteString(encode(newText)));
  if (passage === replacement) throw new Error("oldText and newText are the same, line endings aside. Nothing to do.");

  const at = text.indexOf(passage);
  if (at < 0) throw new Error(`oldText is not in ${path}. Read the file again, and copy its whitespace exactly.`);
  const again = text.indexOf(passage, at + 1);
  if (again >= 0) {
    const lines = `lines ${lineAt(text, at)} and ${lineAt(text, again)}`;
    throw new Error(`oldText is in ${path} more than once (${lines}). Include more of the text around it.`);
  }

  const start = positionIn(file, at);
  const ownEnding = file.indexOf("\n", start);
  const isCrlf = file[(ownEnding >= 0 ? ownEnding : file.lastIndexOf("\n")) - 1] === "\r";
  const inserted = isCrlf ? replacement.replaceAll("\n", "\r\n") : replacement;
  const edited = file.slice(0, start) + inserted + file.slice(positionIn(file, at + passage.length));
  return { bytes: fromByteString(edited), line: lineAt(text, at) };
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

function lineAt(text: string, position: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at >= 0 && at < position; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

function isUtf8(bytes: Uint8Array): boolean {
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return false;
  }
}
