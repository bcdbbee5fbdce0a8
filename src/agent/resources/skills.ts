import { checkFields } from "../../core/ports/check.js";
import type { FileSystem } from "../../core/ports/index.js";
import type { Skill } from "../../core/prompt/skills.js";
import { contains, pathsOf, type ResourceProblem } from "./files.js";
import { readFields, splitFrontmatter } from "./frontmatter.js";
import { loadAll } from "./load-all.js";
import type { Kind } from "./search.js";

/** Skills, as `loadAll` reads them. */
export const SKILLS: Kind<Skill> = {
  noun: "skill",
  fileName: /^skill\.md$/i,
  deep: true,
  async parse(text, path) {
    const { frontmatter, body } = splitFrontmatter(text, { afterTitle: true });
    if (frontmatter === undefined) {
      throw new Error('It has no frontmatter. Start it with "name:" and "description:" between two lines of "---".');
    }
    const fields = await readFields(frontmatter, ["name", "description", "disable-model-invocation"]);
    const { description } = fields;
    if (!description) throw new Error('It has no description. Add "description:" to say when to use the skill.');
    const name = fields.name.replace(/\s+/g, " ") || path.split(/[\\/]/).at(-2) || "skill";
    const hidden = /^(?:true|yes|on|1)\b/i.test(fields["disable-model-invocation"]);
    return { name, description, path, body, ...(hidden && { hidden }) };
  },
};

/**
 * Loads every `SKILL.md` below some directories. Of two skills with one name, the one in the earlier directory wins.
 * Whatever is left out is in `problems`.
 */
export async function loadSkills(
  fs: FileSystem,
  dirs: readonly string[],
  options: { keepDuplicates?: boolean } = {},
): Promise<{ skills: Skill[]; problems: ResourceProblem[] }> {
  const { keepDuplicates } = checkFields("loadSkills", options, ["keepDuplicates"]);
  const sources = dirs.map((dir) => ({ dir }));
  const { items, problems } = await loadAll(fs, sources, SKILLS, keepDuplicates);
  return { skills: items, problems };
}

/**
 * The real folders of the skills that lie outside the working directory, for the file tools to read. One inside it
 * needs no leave, and must not get any: a checkout could turn it into a link.
 */
export async function skillFolders(fs: FileSystem, skills: readonly Skill[]): Promise<string[]> {
  const paths = [fs.cwd, ...skills.map(({ path }) => pathsOf(fs).dirname(path))];
  const [project, ...folders] = await Promise.all(paths.map((path) => fs.realPath(path)));
  return folders.flatMap((real) =>
    project?.ok && real.ok && !contains(fs, project.value, real.value) ? real.value : [],
  );
}
