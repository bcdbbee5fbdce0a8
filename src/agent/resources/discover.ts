import { checkFields } from "../../core/ports/check.js";
import type { FileSystem } from "../../core/ports/index.js";
import type { Skill } from "../../core/prompt/skills.js";
import type { PromptTemplate } from "../../core/prompt/templates.js";
import { pathsOf, type ResourceProblem } from "./files.js";
import { type Instructions, loadInstructions } from "./instructions.js";
import { loadAll } from "./load-all.js";
import type { Source } from "./search.js";
import { SKILLS } from "./skills.js";
import { TEMPLATES } from "./templates.js";

/** Where {@link discoverResources} looks besides the working directory. */
export interface DiscoveryOptions {
  /** The user's home directory. */
  home?: string;
  /** The agent's own directory, with `skills`, `prompts` and an `AGENTS.md`. Default: `.belay` in `home`. */
  agentDir?: string;
  /** More directories of skills, which win over the default ones. */
  skillDirs?: readonly string[];
}

/** What a project and its user have written for an agent. */
export interface Resources {
  skills: Skill[];
  templates: PromptTemplate[];
  /** The most general first. */
  instructions: Instructions[];
  problems: ResourceProblem[];
}

/**
 * Loads skills, prompt templates and `AGENTS.md` files from their usual places; the project's win over the user's.
 * Whatever is left out is in `problems`.
 */
export async function discoverResources(fs: FileSystem, options: DiscoveryOptions = {}): Promise<Resources> {
  checkFields("discoverResources", options, ["home", "agentDir", "skillDirs"]);
  const { join, resolve } = pathsOf(fs);
  const { home, skillDirs = [], agentDir = home && join(home, ".belay") } = options;
  const defaults = (leaf: string, folders: string[]): Source[] => {
    const under = (base: string) => folders.map((folder) => resolve(fs.cwd, base, folder, leaf));
    const users = [...(agentDir ? [resolve(fs.cwd, agentDir, leaf)] : []), ...(home ? under(home) : [])];
    const dirs = new Set([...under(fs.cwd), ...users]);
    return [...dirs].map((dir) => ({ dir, optional: true, trusted: users.includes(dir) }));
  };
  const named = skillDirs.map((dir) => ({ dir }));
  const [skills, templates, { instructions, problems }] = await Promise.all([
    loadAll(fs, [...named, ...defaults("skills", [".belay", ".agents", ".claude"])], SKILLS),
    loadAll(fs, defaults("prompts", [".belay"]), TEMPLATES),
    loadInstructions(fs, agentDir),
  ]);
  return {
    skills: skills.items,
    templates: templates.items,
    instructions,
    problems: [...skills.problems, ...templates.problems, ...problems],
  };
}
