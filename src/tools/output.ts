import type { FileSystem } from "../core/ports/index.js";
import { encode } from "./bytes.js";

/** A result stops at 50 KB: this much content, and room for notes about it. */
export const CONTENT_BYTES = 49_000;

/** The longest start of `text` that is at most `bytes` long in UTF-8. */
function startOf(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read);
}

/** The longest end of `text` that is at most `bytes` long in UTF-8. */
function endOf(text: string, bytes: number): string {
  const reverse = (part: string) => [...part].reverse().join("");
  return reverse(startOf(reverse(text.slice(Math.max(0, text.length - bytes - 1))), bytes));
}

/**
 * Text that fits in a result. If it is too long, its start and `endBytes` of its end are kept around a note, and the
 * whole goes to a private file that the model can read.
 */
export async function fitOutput(files: FileSystem, text: string, endBytes = 0): Promise<string> {
  if (startOf(text, CONTENT_BYTES).length === text.length) return text;
  const start = startOf(text, CONTENT_BYTES - endBytes);
  const wholeLines = start.slice(0, start.lastIndexOf("\n") + 1) || `${start}\n`;
  const path = `${files.tempDir}/${crypto.randomUUID()}.txt`;
  const saved = files.tempDir !== undefined && (await files.writeFile(path, encode(text))).ok;
  const advice = saved
    ? `Use read (offset ${wholeLines.split("\n").length - (start.includes("\n") ? 0 : 1)}) or grep on ${path}`
    : "The rest could not be saved: ask for less, or send it to a file";
  return `${wholeLines}[Output cut here to fit 50 KB. ${advice} ]\n${endOf(text, endBytes)}`;
}

/** The lines of a listing or a search, which stops once it has far more than a result can show. */
export class Listing {
  #text = "";

  get isEmpty(): boolean {
    return this.#text === "";
  }

  get isFull(): boolean {
    return this.#text.length > 2 ** 20;
  }

  add(line: string): void {
    this.#text += `${line}\n`;
  }

  /** The result for the model. `unreadable` counts the files and directories that had to be passed over. */
  async show(files: FileSystem, whenEmpty: string, unreadable = 0): Promise<string> {
    const lines = [(await fitOutput(files, this.#text)).replace(/\n$/, "") || whenEmpty];
    if (this.isFull) lines.push("[Stopped after 1 MB of results: there may be more. Narrow the pattern or the path.]");
    if (unreadable > 0) lines.push(`[Skipped ${unreadable} files or directories that could not be read.]`);
    return lines.join("\n");
  }
}

/** A path as one line of a listing: quoted if it holds a line break. */
export function oneLine(path: string): string {
  return /[\r\n]/.test(path) ? JSON.stringify(path) : path;
}
