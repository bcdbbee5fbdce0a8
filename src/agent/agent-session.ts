import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { modelFromEnvironment } from "../adapters/models/get-model.js";
import {
  AgentHarness,
  AgentHarnessError,
  CompactionError,
  type ExecutionEnv,
  type HarnessOptions,
  type Input,
  type Lane,
  type Outcome,
  type PromptOptions,
  Session,
  type Storage,
  type Tool,
} from "../entry/core.js";
import { discoverResources, loadSkills, type ResourceProblem, skillFolders } from "./resources/index.js";
import { defaultSystemPrompt, instructionsText } from "./system-prompt.js";

/** The harness's options, with a default for each. */
export interface AgentSessionOptions extends Omit<Partial<HarnessOptions>, "tools"> {
  /** Where the built-in tools work. Default: the process's directory. */
  cwd?: string;
  /** Holds the default store, and the user's skills, templates and `AGENTS.md`. Default: `$BELAY_HOME`, or `~/.belay`. */
  agentDir?: string;
  /** Default: SQLite, in `agentDir`. Give it along with a `session` too, so that the file tools keep out of it. */
  storage?: Storage;
  /** Default: a new session. */
  sessionId?: string;
  /** Built-in tools by name, and your own. They run unasked. Default: the built-in tools that only read. */
  tools?: readonly (string | Tool)[];
  /** Default: this machine's files and shell, in `cwd`. */
  env?: ExecutionEnv;
  /** Values that must not reach the shell's environment, besides the providers' keys and the store's password. */
  secrets?: readonly string[];
  /** Variables that the default shell passes on although they look like credentials. */
  passEnv?: readonly string[];
  /** More directories of skills. */
  skillDirs?: readonly string[];
  /** False loads no skills, templates or `AGENTS.md` from their usual places. */
  discover?: boolean;
}

/** The `main` lane of a ready-made harness. */
export interface AgentSession extends Pick<AgentHarness, "subscribe" | "steer" | "followUp" | "close"> {
  abort(): Promise<Outcome | undefined>;
  readonly id: string;
  /** Like a lane's, but it rejects if the run fails. */
  prompt<Output = unknown>(input: Input, options?: PromptOptions<Output>): Promise<Outcome<Output>>;
}

/** Where Belay keeps its own files unless told otherwise. */
export function defaultAgentDir(): string {
  return resolve(process.env.BELAY_HOME || join(homedir(), ".belay"));
}

/** The store that is used unless another is named. */
export async function defaultStorage(agentDir = defaultAgentDir()): Promise<Storage> {
  const { sqliteStorage } = await import("../entry/sqlite.js");
  return sqliteStorage(join(agentDir, "sessions.db"));
}

/**
 * The short way in: SQLite, this machine's files, the project's skills and `AGENTS.md`, and the model whose key is in
 * the environment. `problems` lists the files that could not be loaded.
 */
export async function createAgentSession(
  options: AgentSessionOptions = {},
): Promise<{ session: AgentSession; harness: AgentHarness; suspended: Lane[]; problems: ResourceProblem[] }> {
  const model = options.model ?? modelFromEnvironment();
  if (!model) {
    throw new AgentHarnessError(
      "model_missing",
      "There is no model. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or pass one.",
    );
  }
  const agentDir = resolve(options.agentDir ?? defaultAgentDir());
  const storage = options.storage ?? (await defaultStorage(agentDir));
  const { problems, ...equipment } = await equip(options, agentDir, storage);
  const stored = options.session ?? (await Session.open(storage, options.sessionId));
  try {
    const { harness, suspended } = await AgentHarness.create({
      ...harnessOptions(options),
      ...equipment,
      model,
      session: stored,
    });
    return { session: mainLaneOf(harness), harness, suspended, problems };
  } catch (error) {
    if (!options.session) await stored.close();
    throw error;
  }
}

function harnessOptions(options: AgentSessionOptions) {
  const { cwd, agentDir, storage, sessionId, env, secrets, passEnv, skillDirs, discover, ...rest } = options;
  return rest;
}

/** The tools, skills, templates and system prompt for a directory. */
async function equip(options: AgentSessionOptions, agentDir: string, storage: Storage) {
  const secrets = [...(options.secrets ?? []), ...(storage.secrets ?? [])];
  const { nodeEnv } = await import("../entry/node.js");
  const env = options.env ?? nodeEnv({ cwd: options.cwd, secrets, env: options.passEnv });
  const cwd = await env.stat(env.cwd);
  if (!cwd.ok || cwd.value.type !== "directory") {
    throw new AgentHarnessError("invalid_argument", `The working directory ${env.cwd} is not a directory that exists.`);
  }
  const { skillDirs = [], discover = true } = options;
  const found = discover
    ? await discoverResources(env, options.env ? { skillDirs } : { home: homedir(), agentDir, skillDirs })
    : { ...(await loadSkills(env, skillDirs)), templates: [], instructions: [] };
  const ownFirst = <T extends { name: string }>(own: readonly T[] = [], others: readonly T[]) => [
    ...own,
    ...others.filter((other) => !own.some(({ name }) => name === other.name)),
  ];
  const skills = ownFirst(options.skills, found.skills);

  const { builtinTools, READ_ONLY_TOOL_NAMES } = await import("../entry/tools.js");
  const wanted = options.tools ?? READ_ONLY_TOOL_NAMES;
  const builtin = builtinTools(env, {
    names: wanted.filter((tool) => typeof tool === "string"),
    readable: await skillFolders(env, found.skills),
    // The default store is hidden even when another is in use: it holds the user's other sessions.
    hidden: [...(storage.paths ?? []), join(agentDir, "sessions.db")],
  });
  const base = options.systemPrompt ?? defaultSystemPrompt(env.cwd);
  const suffix = instructionsText(found.instructions);
  return {
    tools: [...builtin, ...wanted.filter((tool) => typeof tool !== "string")],
    skills,
    templates: ownFirst(options.templates, found.templates),
    systemPrompt:
      typeof base === "string" ? base + suffix : async (lane: { lane: string }) => (await base(lane)) + suffix,
    problems: found.problems,
  };
}

function mainLaneOf(harness: AgentHarness): AgentSession {
  return {
    id: harness.session.id,
    subscribe: harness.subscribe.bind(harness),
    steer: harness.steer.bind(harness),
    followUp: harness.followUp.bind(harness),
    abort: () => harness.abort(),
    close: harness.close.bind(harness),
    async prompt(input, options) {
      const outcome = await harness.prompt(input, options);
      if (outcome.status !== "failed" || !outcome.error) return outcome;
      const { name, code, message } = outcome.error;
      throw new (name === "CompactionError" ? CompactionError : AgentHarnessError)(code as never, message, {
        cause: outcome,
      });
    },
  };
}
