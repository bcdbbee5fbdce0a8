import { checkFields } from "../../core/ports/check.js";
import type { FileSystem } from "../../core/ports/index.js";
import type { PromptTemplate } from "../../core/prompt/templates.js";
import type { ResourceProblem } from "./files.js";
import { readFields, splitFrontmatter } from "./frontmatter.js";
import { loadAll } from "./load-all.js";
import type { Kind } from "./search.js";

/** Prompt templates, as `loadAll` reads them. */
export const TEMPLATES: Kind<PromptTemplate> = {
  noun: "template",
  fileName: /^[^.].*\.md$/i,
  deep: false,
  async parse(text, path) {
    const { frontmatter = "", body } = splitFrontmatter(text);
    if (!body) throw new Error("It has no prompt. Write one, below the frontmatter if there is any.");
    const { description } = await readFields(frontmatter, ["description"]);
    return { name: path.replace(/^.*[\\/]|\.md$/gis, ""), ...(description && { description }), body };
  },
};

/**
 * Loads the `*.md` files in some directories, each named after its file. Of two with one name, the one in the earlier
 * directory wins. Whatever is left out is in `problems`.
 */
export async function loadTemplates(
  fs: FileSystem,
  dirs: readonly string[],
  options: Record<string, never> = {},
): Promise<{ templates: PromptTemplate[]; problems: ResourceProblem[] }> {
  checkFields("loadTemplates", options, []);
  const sources = dirs.map((dir) => ({ dir }));
  const { items, problems } = await loadAll(fs, sources, TEMPLATES);
  return { templates: items, problems };
}
