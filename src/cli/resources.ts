import { homedir } from "node:os";
import { resolve } from "node:path";
import { defaultAgentDir, discoverResources } from "../entry/index.js";
import { nodeEnv } from "../entry/node.js";

/** The skills and templates that a run in this directory would have. */
export function resourcesOf({ cwd, skills = [] }: { cwd?: string; skills?: string[] }) {
  const skillDirs = skills.map((dir) => resolve(dir));
  return discoverResources(nodeEnv({ cwd }), { home: homedir(), agentDir: defaultAgentDir(), skillDirs });
}
