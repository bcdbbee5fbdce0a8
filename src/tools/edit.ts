import { unwrap } from "../core/ports/index.js";
import { applyEdit, type Edit } from "./apply-edit.js";
import { changeFile } from "./change-file.js";
import { FILE_PATH, type FileTool, parameters } from "./file-tool.js";
import { requireFile } from "./workspace.js";

const LARGEST_FILE = 32 * 2 ** 20;

const TEXTS = {
  oldText: { type: "string", minLength: 1, description: "The passage, with enough around it to be unique" },
  newText: { type: "string", description: "What replaces it" },
};
const ALL = { replaceAll: { type: "boolean", description: "Replace every occurrence" } };

/** Replaces passages of a file and keeps every other byte. */
export const edit: FileTool<Edit> = {
  name: "edit",
  description:
    "Replace a passage of a text file. oldText must occur exactly once, with the same whitespace, unless replaceAll " +
    "is set. For several passages give `edits` instead: each is matched in the file as it is now, and all are made or none.",
  parameters: parameters(
    { path: FILE_PATH },
    { ...TEXTS, ...ALL, edits: { type: "array", items: parameters(TEXTS, ALL) } },
  ),
  executionMode: "sequential",
  async execute(args, { signal }, workspace) {
    return changeFile(workspace, args.path, signal, async (real) => {
      const file = await workspace.forReading(real);
      requireFile(file, args.path);
      if (file.size > LARGEST_FILE) throw new Error(`${args.path} is over 32 MiB, too large to edit. Use a command.`);
      const { bytes, report } = applyEdit(unwrap(await workspace.files.readFile(real)), args);
      return { bytes, report: `Edited ${workspace.show(real)} ${report}` };
    });
  },
};
