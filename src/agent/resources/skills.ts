import type { FileSystem, Skill } from "../../entry/core.js";
import type { ResourceProblem } from "./files.js";
import { readFields, splitFrontmatter } from "./frontmatter.js";
import { type Kind, loadAll } from "./load-all.js";

const FILE_NAME = /(?:^|[\\/])skill\.md$/i;

/** Skills, as `loadAll` reads them. */
export const SKILLS: Kind<Skill> = {
  noun: "skill",
  fileName: FILE_NAME,
  deep: true,
  // People keep skills in one place and link them into their projects.
  isPublic: (real) => FILE_NAME.test(real),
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
 * It never rejects: whatever is left out is in `problems`.
 */
export async function loadSkills(
  fs: FileSystem,
  dirs: readonly string[],
  { keepDuplicates = false } = {},
): Promise<{ skills: Skill[]; problems: ResourceProblem[] }> {
  const sources = dirs.map((dir) => ({ dir }));
  const { items, problems } = await loadAll(fs, sources, SKILLS, keepDuplicates);
  return { skills: items, problems };
}
