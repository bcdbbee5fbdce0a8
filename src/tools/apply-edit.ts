import { messageOf } from "../core/ports/index.js";
import { encode, fromByteString, isBinary, toByteString } from "./bytes.js";
import { findPassage, keepUnchanged, lineAt, spell } from "./passage.js";

/** One passage, and what replaces it. */
interface Replacement {
  oldText: string;
  newText: string;
  replaceAll?: boolean;
}

/** The arguments of `edit`. */
export interface Edit extends Partial<Replacement> {
  path: string;
  edits?: Replacement[];
}

/** A place in the text with LF endings, and what goes there. */
interface Change {
  at: number;
  found: string;
  passage: string;
  replacement: string;
}

/**
 * A file's bytes after an edit, and what to tell of it. All passages are looked for in the file as it is. A BOM, other
 * line endings and text in another encoding all stay as they are.
 */
export function applyEdit(bytes: Uint8Array, edit: Edit): { bytes: Uint8Array; report: string } {
  const { path } = edit;
  const wanted = replacementsOf(edit);
  if (isBinary(bytes)) throw new Error(`${path} is binary or UTF-16, so it cannot be edited.`);
  const utf8 = asUtf8(bytes);
  if (utf8 === undefined && wanted.some(({ oldText, newText }) => /\P{ASCII}/u.test(oldText + newText))) {
    throw new Error(`${path} is not UTF-8, so oldText and newText must be ASCII. Edit around other characters.`);
  }
  const file = utf8 ?? toByteString(bytes);
  const text = withLf(file);
  const changes = wanted.flatMap((one, index) => {
    try {
      return changesFor(text, one, path);
    } catch (cause) {
      if (wanted.length === 1) throw cause;
      throw new Error(`Edit ${index + 1} of ${wanted.length} failed, so none was made. ${messageOf(cause)}`, { cause });
    }
  });
  changes.sort((a, b) => a.at - b.at);
  const clash = changes.find(({ at, found }, index) => at + found.length > (changes[index + 1]?.at ?? Infinity));
  if (clash) throw new Error(`Two edits overlap at line ${lineAt(text, clash.at)}, so none was made. Join them.`);

  const edited = splice(file, changes);
  return { bytes: utf8 === undefined ? fromByteString(edited) : encode(edited), report: describe(text, changes) };
}

function replacementsOf({ oldText, newText, replaceAll, edits = [] }: Edit): Replacement[] {
  if (oldText !== undefined && newText !== undefined) return [{ oldText, newText, replaceAll }, ...edits];
  if (oldText !== undefined || newText !== undefined || edits.length === 0)
    throw new Error("Give both oldText and newText, or a list of edits.");
  return edits.map((one) => ({ ...one, replaceAll: one.replaceAll ?? replaceAll }));
}

function changesFor(text: string, { oldText, newText, replaceAll = false }: Replacement, path: string): Change[] {
  const [passage, wanted] = [withLf(oldText.toWellFormed()), withLf(newText)];
  if (passage === "") throw new Error("oldText is empty.");
  if (passage === wanted) throw new Error("oldText and newText are the same, line endings aside. Nothing to do.");
  return findPassage(text, passage, path, replaceAll).map((at) => {
    const found = text.slice(at, at + passage.length);
    return { at, found, passage, replacement: keepUnchanged(found, passage, wanted) };
  });
}

/** Goes through the file once. New lines get the ending of the line in which their change starts. */
function splice(file: string, changes: readonly Change[]): string {
  let [crlf, passed] = [file.indexOf("\r\n"), 0];
  const positionOf = (lfPosition: number) => {
    for (; crlf >= 0 && crlf < lfPosition + passed; crlf = file.indexOf("\r\n", crlf + 2)) passed++;
    return lfPosition + passed;
  };
  const lastEnding = file.lastIndexOf("\n");
  let [edited, copied, ending] = ["", 0, -1];
  for (const { at, found, replacement } of changes) {
    const start = positionOf(at);
    if (ending < start) ending = start > lastEnding ? lastEnding : file.indexOf("\n", start);
    edited +=
      file.slice(copied, start) + (file[ending - 1] === "\r" ? replacement.replaceAll("\n", "\r\n") : replacement);
    copied = positionOf(at + found.length);
  }
  return edited + file.slice(copied);
}

function describe(text: string, changes: readonly Change[]): string {
  const [first, last] = [changes[0], changes.at(-1)].map((change) => lineAt(text, change?.at ?? 0));
  const place =
    changes.length === 1 ? `at line ${first}.` : `in ${changes.length} places, from line ${first} to ${last}.`;
  const differing = changes.flatMap(({ found, passage }) =>
    found === passage ? [] : found.split("").filter((one, index) => one !== passage[index]),
  );
  const lookalikes = [...new Set(differing)].join("");
  return lookalikes ? `${place} The file had ${spell(lookalikes)} where oldText had lookalikes.` : place;
}

function withLf(text: string): string {
  return text.replaceAll("\r\n", "\n");
}

function asUtf8(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
