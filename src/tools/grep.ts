import { messageOf, unwrap } from "../core/ports/index.js";
import { CHUNK_BYTES, decode, isBinary, NEWLINE } from "./bytes.js";
import { type FileTool, parameters } from "./file-tool.js";
import { globFilter } from "./glob.js";
import { LineSearch } from "./line-search.js";
import { Walk } from "./walk.js";
import { requireFile, type Workspace } from "./workspace.js";

/** Files opened side by side, which hides the round trips of a remote file system. */
const AT_ONCE = 32;
/** A line longer than a chunk is searched in parts that share this many bytes. */
const OVERLAP = 4096;

/** Searches files for lines that match a regular expression. */
export const grep: FileTool<{ pattern: string; path?: string; glob?: string; context?: number }> = {
  name: "grep",
  description:
    "Search text files for lines that match, and list them as path:line:text. " +
    "Skips binary files, symlinks, .git and what .gitignore lists, unless `path` names it.",
  parameters: parameters(
    { pattern: { type: "string", description: "A JavaScript regular expression. Start with (?i) to ignore case" } },
    {
      path: { type: "string", description: "A file or a directory. Default: the working directory" },
      glob: { type: "string", description: "Only these files of the directory: names (*.{js,ts}) or paths (src/**)" },
      context: { type: "integer", minimum: 0, maximum: 100, description: "Lines to show before and after each match" },
    },
  ),
  readOnly: true,
  async execute({ pattern, path = ".", glob, context = 0 }, { signal }, workspace) {
    const search = new LineSearch(compile(pattern), context);
    const start = await workspace.forReading(path);
    const walk = new Walk(workspace, signal);
    let hasFiles = start.type !== "directory";

    async function searchFile(file: string, first: Uint8Array): Promise<void> {
      const name = workspace.show(file);
      let chunk = first;
      for (let offset = 0; chunk.length === CHUNK_BYTES && !search.listing.isFull; ) {
        signal.throwIfAborted();
        const wholeLines = chunk.lastIndexOf(NEWLINE) + 1;
        await search.add(name, decode(chunk.subarray(0, wholeLines || undefined)));
        offset += wholeLines || CHUNK_BYTES - OVERLAP;
        chunk = unwrap(await workspace.files.readFile(file, { offset, length: CHUNK_BYTES }));
      }
      await search.add(name, decode(chunk));
    }

    async function searchTree(): Promise<void> {
      const matching = glob ? await globFilter(glob.replace(/\/$/, "/**"), start.path, workspace) : undefined;
      for await (const batch of walk.below(start.path)) {
        const all = batch.filter(({ type }) => type === "file");
        const files = (matching ? await matching(all) : all).map((found) => found.path);
        hasFiles ||= files.length > 0;
        while (files.length > 0) {
          signal.throwIfAborted();
          if (search.listing.isFull) return;
          const group = files.splice(0, AT_ONCE);
          const reads = group.map((file) => firstChunk(workspace, file).catch(() => void walk.unreadable++));
          for (const [index, chunk] of (await Promise.all(reads)).entries()) {
            if (chunk) await searchFile(group[index] as string, chunk);
          }
        }
      }
    }

    if (start.type === "directory") await searchTree();
    else {
      requireFile(start, path);
      const chunk = await firstChunk(workspace, start.path);
      if (!chunk) throw new Error(`${path} is binary or UTF-16. Only UTF-8 text can be searched.`);
      await searchFile(start.path, chunk);
    }
    await search.flush();
    // A glob that selects nothing says nothing about the pattern.
    const none =
      glob && !hasFiles
        ? `[Nothing was searched: no file below ${JSON.stringify(path)} matches the glob.]`
        : "[No matches.]";
    return search.listing.show(workspace.files, none, walk.unreadable);
  },
};

/** The start of a file, unless it is binary or the store's. */
async function firstChunk(workspace: Workspace, path: string): Promise<Uint8Array | undefined> {
  if (!(await workspace.mayOpen(path))) return undefined;
  const chunk = unwrap(await workspace.files.readFile(path, { offset: 0, length: CHUNK_BYTES }));
  return isBinary(chunk) ? undefined : chunk;
}

function compile(pattern: string): RegExp {
  // JavaScript would read this as a set of letters, and quietly match the wrong lines.
  const posixClass = /\[:(?:alnum|alpha|blank|digit|lower|punct|space|upper|word|xdigit):\]/.exec(pattern);
  if (posixClass) throw new Error(`${posixClass[0]} is not JavaScript syntax. Use \\s, \\d, \\w or a range like a-z.`);
  const ignoresCase = pattern.startsWith("(?i)");
  // A leading .* selects no other lines, and takes quadratic time on a long one.
  const source = pattern.slice(ignoresCase ? 4 : 0).replace(/^\.\*\??(?![*+?{])/, "");
  // Unicode mode refuses harmless escapes such as \- and \", so it is on only where it is needed.
  const needsUnicode = /\\[pPu]\{|[\u{10000}-\u{10FFFF}]/u.test(source);
  try {
    return new RegExp(source, `s${ignoresCase ? "i" : ""}${needsUnicode ? "u" : ""}`);
  } catch (cause) {
    const reason = messageOf(cause).split(": ").pop();
    throw new Error(`The pattern is not a valid regular expression: ${reason}. Escape ( [ { * + ? with \\.`, { cause });
  }
}
