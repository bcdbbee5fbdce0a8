import { unwrap } from "../core/ports/index.js";
import { encode } from "./bytes.js";
import { inTurn } from "./file-queue.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";

/** Creates or replaces a file. */
export const write: FileTool<{ path: string; content: string }> = {
  name: "write",
  description: "Create a file, with its directories, or replace all of it. To change part of a file, use edit.",
  parameters: parameters({ path: FILE_PATH, content: { type: "string", description: "The whole new content" } }),
  executionMode: "sequential",
  async execute({ path, content }, { signal }, workspace) {
    if (path.endsWith("/")) throw new Error(`${path} names a directory. Give a file in it: directories are created.`);
    const real = await workspace.forWriting(path);
    const bytes = encode(content);
    await inTurn(real, async () => {
      signal.throwIfAborted();
      unwrap(await workspace.files.writeFile(real, bytes));
    });
    return `Wrote ${bytes.length} bytes to ${workspace.show(real)}.`;
  },
};
