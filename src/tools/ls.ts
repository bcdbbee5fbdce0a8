import { type FileTool, parameters } from "./file-tool.js";
import { Listing, oneLine } from "./output.js";

const MARKS = { file: "", directory: "/", symlink: "@", other: "" };

/** Lists a directory. */
export const ls: FileTool<{ path?: string }> = {
  name: "ls",
  description: "List a directory, dotfiles included. A / is added to a directory's name, and an @ to a symlink's.",
  parameters: parameters({}, { path: { type: "string", description: "Default: the working directory" } }),
  readOnly: true,
  async execute({ path = "." }, _ctx, workspace) {
    const target = await workspace.forReading(path);
    if (target.type !== "directory") return oneLine(workspace.show(target.path));
    const listing = new Listing();
    for (const { name, type } of await workspace.children(target.path)) {
      if (listing.isFull) break;
      listing.add(oneLine(name) + MARKS[type]);
    }
    return listing.show(workspace.files, "[The directory is empty.]");
  },
};
