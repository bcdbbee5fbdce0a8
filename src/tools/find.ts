import { type FileTool, parameters } from "./file-tool.js";
import { matchLines } from "./match-lines.js";
import { Listing, oneLine } from "./output.js";
import { type Found, Walk } from "./walk.js";

/** Finds files and directories by a glob. */
export const find: FileTool<{ pattern: string; path?: string }> = {
  name: "find",
  description:
    "Find files and directories by a glob. Without a slash (*.ts) it matches names at any depth; with one " +
    "(src/**/*.{js,ts}) it matches paths below `path`. Skips .git and what .gitignore lists, unless `path` is in it.",
  parameters: parameters(
    { pattern: { type: "string", minLength: 1 } },
    { path: { type: "string", description: "The directory to search. Default: the working directory" } },
  ),
  readOnly: true,
  async execute({ pattern, path = "." }, { signal }, workspace) {
    const start = await workspace.forReading(path);
    if (start.type !== "directory") throw new Error(`${path} is not a directory. Give the directory to search.`);
    if (/^(\/|\.\.\/)/.test(pattern)) {
      throw new Error(
        "The pattern is matched below `path`, so it cannot start with / or ../. Put that part in `path`.",
      );
    }
    const { default: picomatch } = await import("picomatch");
    const glob = pattern.replace(/\/$/, "");
    // In app/(admin)/*, the parentheses are part of a name; picomatch would take them for a group.
    const escaped = glob.replace(/(?<![@!?*+\\])\(([^()|]*)\)/g, "\\($1\\)");
    const regex = picomatch.makeRe(escaped, { dot: true, posix: true, windows: false });
    const nameOf = (found: Found) => (glob.includes("/") ? workspace.below(start.path, found.path) : found.name);

    const listing = new Listing();
    const walk = new Walk(workspace, signal);
    for await (const batch of walk.below(start.path)) {
      const candidates = batch.filter((found) => glob === pattern || found.type === "directory");
      // A name can hold a line break, but never a NUL.
      const { texts, timedOut } = await matchLines(regex, [candidates.map(nameOf).join("\0")], "\0");
      if (timedOut) throw new Error("The pattern takes too long to match. Use fewer wildcards.");
      const matched = new Set(texts[0]?.found.map(({ line }) => line));
      for (const found of candidates.filter((found, index) => matched.has(index) || nameOf(found) === glob)) {
        listing.add(oneLine(workspace.show(found.path)) + (found.type === "directory" ? "/" : ""));
      }
      if (listing.isFull) break;
    }
    return listing.show(workspace.files, "[No matches.]", walk.unreadable);
  },
};
