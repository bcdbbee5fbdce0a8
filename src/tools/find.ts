import { type FileTool, parameters } from "./file-tool.js";
import { globFilter } from "./glob.js";
import { Listing, oneLine } from "./output.js";
import { Walk } from "./walk.js";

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
    const matching = await globFilter(pattern, start.path, workspace);
    const listing = new Listing();
    const walk = new Walk(workspace, signal);
    for await (const batch of walk.below(start.path)) {
      for (const found of await matching(batch)) {
        listing.add(oneLine(workspace.show(found.path)) + (found.type === "directory" ? "/" : ""));
      }
      if (listing.isFull) break;
    }
    return listing.show(workspace.files, "[No matches.]", walk.unreadable);
  },
};
