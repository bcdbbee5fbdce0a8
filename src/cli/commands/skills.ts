import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { loadSkills } from "../../entry/index.js";
import { nodeEnv } from "../../entry/node.js";
import { UsageError } from "../errors.js";
import type { Options } from "../options.js";
import { resourcesOf } from "../resources.js";
import { coloursOf, note, oneLine, print, printJson } from "../terminal.js";

/** `belay skills`. */
export default async function skills(options: Options, dir?: string): Promise<void> {
  for (const path of [dir, options.cwd]) if (path && !existsSync(path)) throw new UsageError(`${path} does not exist.`);
  const found = await (dir ? loadSkills(nodeEnv(), [resolve(dir)], { keepDuplicates: true }) : resourcesOf(options));
  const skills = found.skills.map(({ name, description, path }) => ({ name, description, path }));
  const names = new Set<string>();
  for (const { name, path } of skills) {
    if (names.has(name))
      note(`${path} has the name of an earlier skill, "${name}". A run would get the first.`, "yellow");
    names.add(name);
  }
  if (options.json) return printJson({ skills, problems: found.problems });

  const { bold, dim } = coloursOf(process.stdout);
  for (const { name, description, path } of skills) {
    print(`${bold(oneLine(name))}  ${dim(oneLine(path, 300))}\n  ${oneLine(description, 200)}`);
  }
  for (const { path, message } of found.problems) note(`Skipped ${path}: ${message}`, "yellow");
  if (skills.length === 0)
    note(`There are no skills. A skill is a file such as ${dir ?? ".belay/skills"}/NAME/SKILL.md.`);
}
