import { homedir } from "node:os";
import { resolve } from "node:path";
import { check } from "../core/ports/check.js";
import type { ExecutionEnv, FileSystem, Shell, Storage } from "../core/ports/index.js";
import { ASK_USER, askUser } from "./ask-user.js";
import { defaultAgentDir, defaultStorePath, settingsPath } from "./places.js";
import { discoverResources, loadSkills, skillFolders } from "./resources/index.js";
import type { Settings } from "./settings.js";

/** Where an agent works, as far as that is not kept with its session. */
export interface WorkplaceOptions {
  /** Holds the default store, and the user's skills, templates and `AGENTS.md`. Default: `$BELAY_HOME`, or `~/.belay`. */
  agentDir?: string;
  /** Values that must not reach the shell's environment, besides the providers' keys and the store's password. */
  secrets?: readonly string[];
  /** Variables that this machine's shell passes on although they look like credentials. */
  passEnv?: readonly string[];
  /** The front end's own, in place of this machine's. */
  files?: FileSystem;
  shell?: Shell;
}

/** An agent's files and shell, the skills and instructions found there, and the built-in tools that work there. */
export async function openWorkplace(
  { cwd, skills: skillDirs = [], discover = true }: Settings,
  options: WorkplaceOptions,
  storage?: Storage,
) {
  const [{ nodeEnv }, { BUILTIN_TOOL_NAMES, builtinTools }] = await Promise.all([
    import("../adapters/env/node.js"),
    import("../tools/index.js"),
  ]);
  const secrets = [...(options.secrets ?? []), ...(storage?.secrets ?? [])];
  const local = nodeEnv({ cwd, secrets, env: options.passEnv });
  const { files = local, shell = local } = options;
  const env = files === (shell as object) ? (files as ExecutionEnv) : { ...files, exec: shell.exec };
  const found = await env.stat(env.cwd);
  check(
    found.ok && found.value.type === "directory",
    `The working directory ${env.cwd} is not a directory that exists.`,
  );

  const agentDir = resolve(options.agentDir ?? defaultAgentDir());
  const resources = discover
    ? await discoverResources(env, options.files ? { skillDirs } : { home: homedir(), agentDir, skillDirs })
    : { ...(await loadSkills(env, skillDirs)), templates: [], instructions: [] };
  const readable = await skillFolders(env, resources.skills);
  // The default store is hidden even when another is in use: it holds the user's other sessions. The settings
  // file names code to load.
  const hidden = [...(storage?.paths ?? []), defaultStorePath(agentDir), settingsPath(agentDir)];
  /** By default, all that can be named. */
  const tools = (names: readonly string[] = [...BUILTIN_TOOL_NAMES, ASK_USER]) => [
    ...builtinTools(env, { names: names.filter((name) => name !== ASK_USER), readable, hidden }),
    ...(names.includes(ASK_USER) ? [askUser()] : []),
  ];
  return { env, ...resources, tools };
}
