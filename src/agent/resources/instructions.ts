import { type FileSystem, messageOf, unwrap } from "../../core/ports/index.js";
import { assertConfined, pathsOf, type ResourceProblem, readText } from "./files.js";

/** The text of one `AGENTS.md`, or of the `CLAUDE.md` in its place. */
export interface Instructions {
  path: string;
  text: string;
}

/** The first that a directory has counts. Asking for each is quicker than listing an ancestor, which may be huge or closed. */
const SPELLINGS = [
  "AGENTS.md",
  "agents.md",
  "Agents.md",
  "AGENTS.MD",
  "CLAUDE.md",
  "claude.md",
  "Claude.md",
  "CLAUDE.MD",
];

/** Loads the `AGENTS.md` of the agent's directory, and of each one from the root down to the working directory. */
export async function loadInstructions(
  fs: FileSystem,
  agentDir: string | undefined,
): Promise<{ instructions: Instructions[]; problems: ResourceProblem[] }> {
  const { dirname, resolve } = pathsOf(fs);
  const dirs: string[] = [];
  for (let dir = resolve(fs.cwd); dir !== dirs[0]; dir = dirname(dir)) dirs.unshift(dir);
  if (agentDir !== undefined) dirs.unshift(resolve(fs.cwd, agentDir));

  const instructions: Instructions[] = [];
  const problems: ResourceProblem[] = [];
  const seen = new Set<string>();
  const paths = await Promise.all(dirs.map((dir) => locate(fs, dir)));
  for (const [index, path] of paths.entries()) {
    if (path === undefined) continue;
    try {
      const real = unwrap(await fs.realPath(path));
      if (seen.has(real)) continue;
      const isUsersOwn = agentDir !== undefined && index === 0;
      if (!isUsersOwn) assertConfined(fs, real, [unwrap(await fs.realPath(dirname(path)))]);
      seen.add(real);
      const text = (await readText(fs, real)).trim();
      if (text) instructions.push({ path, text });
    } catch (error) {
      problems.push({ path, message: messageOf(error) });
    }
  }
  return { instructions, problems };
}

async function locate(fs: FileSystem, dir: string): Promise<string | undefined> {
  const paths = SPELLINGS.map((name) => pathsOf(fs).join(dir, name));
  const stats = await Promise.all(paths.map((path) => fs.stat(path)));
  return paths.find((_, index) => stats[index]?.ok);
}
