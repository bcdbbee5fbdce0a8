import { ToolError } from "../core/ports/index.js";
import { encode } from "./bytes.js";
import { changeFile } from "./change-file.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";

/** Creates or replaces a file. */
export const write: FileTool<{ path: string; content: string }> = {
  name: "write",
  description: "Create a file, with its directories, or replace all of it. To change part of a file, use edit.",
  parameters: parameters({ path: FILE_PATH, content: { type: "string", description: "The whole new content" } }),
  executionMode: "sequential",
  async execute({ path, content }, { signal }, workspace) {
    if (path.endsWith("/"))
      throw new ToolError(`${path} names a directory. Give a file in it: directories are created.`);
    const bytes = encode(content);
    return changeFile(workspace, path, signal, async (real) => ({
      bytes,
      report: `Wrote ${bytes.length} bytes to ${workspace.show(real)}.`,
    }));
  },
};
