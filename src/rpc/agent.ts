import {
  type AgentHarness,
  type AgentSessionOptions,
  createAgentSession,
  type ExecutionEnv,
  type Extension,
  type HookName,
  type Lane,
  protectPaths,
  requireApproval,
  type Session,
  type Storage,
  type Tool,
} from "../entry/index.js";
import type { McpConfig } from "../entry/mcp.js";
import { nodeEnv } from "../entry/node.js";
import { BUILTIN_TOOL_NAMES } from "../entry/tools.js";
import { hostFileSystem, hostShell } from "./host/env.js";
import type { Host } from "./host/host.js";
import { SessionModels } from "./models.js";
import type { OpenParams } from "./protocol/declarations.js";
import { SessionTools } from "./tools.js";

/** All that goes into a session's harness. */
export interface Equipment {
  params: OpenParams;
  /** Applied after the host's hooks and tools are in place. */
  extensions?: readonly Extension[];
  /** Offered beside the host's. */
  tools?: readonly Tool[];
}

/** A harness that works for a host. */
export class Agent {
  readonly tools: SessionTools;
  /** The types of event that the host wants, or undefined for all. */
  #wanted: ReadonlySet<string> | undefined;
  readonly #watches = new Map<number, () => void>();
  /** One place in each hook's order for the host, kept for as long as it wants that hook. */
  readonly #hooks = new Map<HookName, () => void>();

  private constructor(
    private readonly host: Host,
    readonly harness: AgentHarness,
    readonly models: SessionModels,
    readonly release: () => Promise<void>,
  ) {
    this.tools = new SessionTools(host, harness, models, harness.getTools());
  }

  /** If this rejects, the session is the caller's to close. */
  static async create(host: Host, storage: Storage, session: Session, equipment: Equipment, secrets: string[]) {
    const { params, extensions = [], tools = [] } = equipment;
    const models = new SessionModels(host, session.id, params);
    const local = nodeEnv({ cwd: params.cwd, secrets, env: params.env });
    const env = hostedEnv(host, session.id, params, local);
    const mcp = await connectServers(params);
    let agent!: Agent;
    // Every built-in tool is made, so that the host can name more later. Only those that it names are offered.
    const equip: Extension = (harness) => {
      agent = new Agent(host, harness, models, mcp.close);
      harness.setTools([...tools, ...mcp.tools]);
      agent.tools.set(params);
      agent.setHooks(params.hooks ?? []);
    };
    // Guards come last, so that they judge the arguments as every hook has left them.
    const guard: Extension = ({ hooks }) => {
      const { requireApproval: asked, protectPaths: paths } = params;
      if (Array.isArray(asked)) agent.tools.checkNames("requireApproval", asked);
      if (asked) hooks.on("before_tool", requireApproval(asked === true ? undefined : asked));
      if (paths) hooks.on("before_tool", protectPaths(env ?? local, paths));
    };
    try {
      const { suspended, problems } = await createAgentSession({
        ...harnessOptions(host, session.id, params),
        ...{ storage, session, env, secrets, passEnv: params.env, model: models.main, models: models.find },
        tools: BUILTIN_TOOL_NAMES,
        extensions: [equip, ...extensions, guard],
      });
      agent.subscribe(params.events);
      agent.#forwardEvents();
      const skipped = [...problems.map(({ path, message }) => `${path}: ${message}`), ...mcp.problems];
      return { agent, suspended: suspended.map((lane) => lane.name), problems: skipped };
    } catch (error) {
      await mcp.close();
      throw error;
    }
  }

  /** Sends the host these types of event from now on, by default all. */
  subscribe(types: readonly string[] | undefined): void {
    this.#wanted = types && new Set(types);
  }

  #forwardEvents(): void {
    const sessionId = this.harness.session.id;
    this.harness.subscribe((event) => {
      // The output of piped requests ends with the last answer.
      if (event.type === "close" && this.host.isGone) return;
      if (this.#wanted?.has(event.type) ?? true) this.host.outbox.event("event", { sessionId, event });
    });
  }

  setHooks(names: readonly HookName[]): void {
    const sessionId = this.harness.session.id;
    for (const [hook, remove] of this.#hooks) if (!names.includes(hook) && this.#hooks.delete(hook)) remove();
    for (const hook of names) {
      if (this.#hooks.has(hook)) continue;
      const run = (event: object) => this.host.ask("hook/run", { sessionId, hook, event } as never);
      this.#hooks.set(hook, this.harness.hooks.on(hook, run as never));
    }
  }

  async watch(lane: Lane) {
    const [sessionId, watchId] = [this.harness.session.id, this.host.newId()];
    const watch = await lane.watch((event) => this.host.outbox.event("watch/event", { sessionId, watchId, event }));
    this.#watches.set(watchId, watch.unsubscribe);
    return { watchId, snapshot: watch.snapshot };
  }

  unwatch(watchId: number): void {
    this.#watches.get(watchId)?.();
    this.#watches.delete(watchId);
  }

  /** Stops short of a call that only the host could run. Once its intent was stored, it would be left uncertain. */
  stopBeforeHostTools(): void {
    this.harness.hooks.on("before_tool", ({ toolName }) => {
      if (this.tools.needHost.has(toolName)) this.host.onLost(this.harness.session.id);
    });
  }
}

function harnessOptions(host: Host, sessionId: string, params: OpenParams): AgentSessionOptions {
  const { cwd, skillDirs, templates, thinkingLevel, toolExecution, compaction, retry, budget, drive, pauseAt } = params;
  // The default prompt tells of a directory, which means nothing to an agent without the built-in tools.
  const fixedPrompt = params.systemPrompt ?? (params.tools?.length ? undefined : "");
  return {
    ...{ cwd, skillDirs, templates, thinkingLevel, toolExecution, compaction, retry, budget, drive, pauseAt },
    discover: params.discover ?? false,
    skills: params.skills?.map((skill) => ({ ...skill, path: skill.path ?? skill.name })),
    systemPrompt: params.dynamicSystemPrompt
      ? ({ lane }) => host.ask("host/systemPrompt", { sessionId, lane })
      : fixedPrompt,
    shouldStopAfterTurn: params.shouldStopAfterTurn
      ? (turn) => host.ask("host/shouldStopAfterTurn", { sessionId, ...turn })
      : undefined,
  };
}

/** Undefined if the host supplies neither the files nor the shell. */
function hostedEnv(host: Host, sessionId: string, params: OpenParams, local: ExecutionEnv): ExecutionEnv | undefined {
  const { hostAdapters = [], cwd = local.cwd, tempDir } = params;
  const files = hostAdapters.includes("fileSystem") ? hostFileSystem(host, sessionId, cwd, tempDir) : undefined;
  const shell = hostAdapters.includes("shell") ? hostShell(host, sessionId) : undefined;
  return (files ?? shell) && { ...local, ...files, ...shell };
}

async function connectServers({ mcp, cwd, hostAdapters }: OpenParams) {
  if (mcp === undefined) return { tools: [], problems: [], close: async () => {} };
  const { connectMcp } = await import("../entry/mcp.js");
  const options = { cwd: hostAdapters?.includes("fileSystem") ? undefined : cwd };
  const connection = await connectMcp(mcp as string | (McpConfig & typeof mcp), options);
  const problems = connection.problems.map(({ server, message }) => `MCP server ${server}: ${message}`);
  return { tools: connection.tools, problems, close: () => connection.close() };
}
