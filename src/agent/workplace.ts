import { homedir } from "node:os";
import { resolve } from "node:path";
import { check, checkFields } from "../core/ports/check.js";
import type { ExecutionEnv, FileSystem, Shell, Storage } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";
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
  /** Files that name or hold code which Belay runs. In a sandbox they are read-only. */
  codeFiles?: readonly string[];
  /** The front end's own, in place of this machine's. */
  files?: FileSystem;
  shell?: Shell;
}

/** An agent's files and shell, the skills and instructions found there, and the built-in tools that work there. */
export async function openWorkplace(
  { cwd, skills: skillDirs = [], discover = true, sandbox, tools: offered }: Settings,
  options: WorkplaceOptions,
  storage?: Storage,
) {
  const [{ nodeEnv }, { BUILTIN_TOOL_NAMES, builtinTools }] = await Promise.all([
    import("../adapters/env/node.js"),
    import("../tools/index.js"),
  ]);
  const secrets = [...(options.secrets ?? []), ...(storage?.secrets ?? [])];
  const local = nodeEnv({ cwd, secrets, env: options.passEnv });
  check(!sandbox || !(options.files || options.shell), "Belay cannot put a host's own shell or files in its sandbox.");
  const { files = local, shell = local } = options;
  let env = files === (shell as object) ? (files as ExecutionEnv) : { ...files, exec: shell.exec };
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
  if (sandbox) {
    check(sandbox === true || isObject(sandbox), "`sandbox` is true, false or an object such as { network: true }.");
    const own = checkFields("sandbox", sandbox === true ? {} : sandbox, ["network", "readable"]);
    const readOnly = [settingsPath(agentDir), ...(options.codeFiles ?? []).map((file) => resolve(file))];
    const limits = { ...own, readable: [own.readable ?? [], readable].flat(), readOnly, hidden: [agentDir] };
    env = nodeEnv({ cwd, secrets, env: options.passEnv, sandbox: limits });
    // A sandbox that cannot start is refused now, before a model is paid to find that out.
    const tried = offered?.includes("bash") ? await env.exec("true") : undefined;
    if (tried && !tried.ok) check(false, tried.error.message);
  }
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
