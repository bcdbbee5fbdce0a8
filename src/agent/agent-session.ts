import type { AgentHarness, HarnessOptions } from "../core/harness.js";
import type { Lane, PromptOptions } from "../core/lane/lane.js";
import { AgentHarnessError, CompactionError, type ExecutionEnv, type Storage, type Tool } from "../core/ports/index.js";
import type { Outcome } from "../core/session/records.js";
import { Session } from "../core/session.js";
import type { Input } from "../core/values/input.js";
import { createAgent } from "./agent.js";
import { defaultStorage, discard } from "./places.js";
import type { Requirement } from "./requirements.js";
import type { ResourceProblem } from "./resources/index.js";
import type { Settings } from "./settings.js";
import type { WorkplaceOptions } from "./workplace.js";

/** The harness's options, with a default for each. What the session has kept comes before a default. */
export interface AgentSessionOptions
  extends Omit<Partial<HarnessOptions>, "tools" | "missing">,
    Pick<WorkplaceOptions, "agentDir" | "secrets" | "passEnv"> {
  /** Where the built-in tools work. Default: the process's directory. */
  cwd?: string;
  /** Default: SQLite, in `agentDir`. Give it along with a `session` too, so that the file tools keep out of it. */
  storage?: Storage;
  /** Default: a new session. */
  sessionId?: string;
  /** Built-in tools by name, and your own. They run unasked. Default: the built-in tools that only read. */
  tools?: readonly (string | Tool)[];
  /** Default: this machine's files and shell, in `cwd`. */
  env?: ExecutionEnv;
  /** Runs commands under bubblewrap, as `nodeEnv` does. The session stays so until this is `false`. */
  sandbox?: Settings["sandbox"];
  /** More directories of skills. */
  skillDirs?: readonly string[];
  /** False loads no skills, templates or `AGENTS.md` from their usual places. */
  discover?: boolean;
  /** Goes on without these, although the session ran with them. */
  without?: readonly Requirement[];
}

/** The `main` lane of a ready-made harness. */
export interface AgentSession extends Pick<AgentHarness, "subscribe" | "steer" | "followUp" | "close"> {
  abort(): Promise<Outcome | undefined>;
  readonly id: string;
  /** Like a lane's, but it rejects if the run fails. */
  prompt<Output = unknown>(input: Input, options?: PromptOptions<Output>): Promise<Outcome<Output>>;
}

/**
 * The short way in: SQLite, this machine's files, the project's skills and `AGENTS.md`, and the model whose key is in
 * the environment. `problems` lists the files that could not be loaded.
 */
export async function createAgentSession(
  options: AgentSessionOptions = {},
): Promise<{ session: AgentSession; harness: AgentHarness; suspended: Lane[]; problems: ResourceProblem[] }> {
  const { storage: given, session: opened, sessionId, tools, env, ...rest } = options;
  const { cwd, agentDir, secrets, passEnv, skillDirs, discover, sandbox, without, extensions, ...laneOptions } = rest;
  const { model, models, thinkingLevel, systemPrompt, skills, templates, ...harnessOptions } = laneOptions;
  const { READ_ONLY_TOOL_NAMES } = await import("../tools/index.js");
  const storage = given ?? (await defaultStorage(agentDir));
  const session = opened ?? (await Session.open(storage, sessionId));
  try {
    const { harness, suspended, problems, guardAdded } = await createAgent(storage, session, {
      ...rest,
      defaults: { tools: READ_ONLY_TOOL_NAMES, discover: true },
      tools: tools?.filter((tool) => typeof tool === "string"),
      ownTools: tools?.filter((tool) => typeof tool !== "string"),
      files: env,
      shell: env,
      harness: harnessOptions,
    });
    const on = harness.hooks.on.bind(harness.hooks);
    harness.hooks.on = (name, hook) => {
      const remove = on(name, hook);
      if (name === "before_tool") guardAdded();
      return remove;
    };
    return { session: mainLaneOf(harness), harness, suspended, problems };
  } catch (error) {
    if (!opened) await discard(storage, session);
    throw error;
  }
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
