import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { nodeEnv } from "../../adapters/env/node.js";
import { loadSkills } from "../../agent/resources/skills.js";
import { openWorkplace } from "../../agent/workplace.js";
import { reportProblems, settingsOf } from "../agent.js";
import { UsageError } from "../errors.js";
import type { Options } from "../options.js";
import { coloursOf, note, oneLine, print, printJson } from "../terminal.js";

/** `belay skills`. */
export default async function skills(options: Options, dir?: string): Promise<void> {
  for (const path of [dir, options.cwd]) if (path && !existsSync(path)) throw new UsageError(`${path} does not exist.`);
  const found = dir
    ? await loadSkills(nodeEnv(), [resolve(dir)], { keepDuplicates: true })
    : await openWorkplace({ cwd: options.cwd, skills: settingsOf(options).skillDirs }, {});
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
  reportProblems(found.problems);
  if (skills.length === 0)
    note(`There are no skills. A skill is a file such as ${dir ?? ".belay/skills"}/NAME/SKILL.md.`);
}
