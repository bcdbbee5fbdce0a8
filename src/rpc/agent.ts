import { resolve } from "node:path";
import type { McpConfig } from "../adapters/mcp/options.js";
import { type Agent, type AgentOptions, createAgent } from "../agent/agent.js";
import { ASK_USER } from "../agent/ask-user.js";
import { type ModelChoice as NamedModel, providerOf } from "../agent/models.js";
import type { AgentHarness, Extension } from "../core/harness.js";
import type { HookName } from "../core/hooks/types.js";
import type { Storage, Tool } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { BUILTIN_TOOL_NAMES } from "../tools/index.js";
import { hostFileSystem, hostShell } from "./host/env.js";
import type { Host } from "./host/host.js";
import { hostModel, SentHistory } from "./host/model.js";
import { modelFields, type OpenParams } from "./protocol/declarations.js";
import { SessionTools } from "./tools.js";
import { Watches } from "./watches.js";

/** What a server adds to the agent that its host declares. */
export interface Additions {
  /** Applied after the host's hooks and tools are in place. */
  extensions?: readonly Extension[];
  /** Offered beside the host's. */
  tools?: readonly Tool[];
  /** MCP servers that all sessions share. */
  sharedMcp?: AgentOptions["sharedMcp"];
  /** The files of those extensions and servers, which a sandbox makes read-only. */
  codeFiles?: readonly string[];
}

/** A session's agent, as its host sees it. */
export class HostAgent {
  readonly harness: AgentHarness;
  readonly watches: Watches;
  /** The types of event that the host wants, or undefined for all. */
  #wanted: ReadonlySet<string> | undefined;
  #unsubscribe: (() => void) | undefined;

  private constructor(
    private readonly host: Host,
    readonly agent: Agent,
    readonly tools: SessionTools,
    /** One place in each hook's order for the host, kept for as long as it wants that hook. */
    private readonly hooks: Map<HookName, () => void>,
  ) {
    this.harness = agent.harness;
    this.watches = new Watches(host, "watch/event");
  }

  /** If this rejects, the session is the caller's to close. */
  static async create(host: Host, storage: Storage, session: Session, params: OpenParams, additions: Additions) {
    let tools!: SessionTools;
    const hooks = new Map<HookName, () => void>();
    const agent = await createAgent(storage, session, {
      ...agentOptions(host, session.id, params),
      extensions: additions.extensions,
      sharedMcp: additions.sharedMcp,
      codeFiles: additions.codeFiles,
      ownTools: additions.tools,
      beforeExtensions(harness, { settings, models, workplace }) {
        tools = new SessionTools(host, harness, models, workplace.tools(), settings.tools);
        tools.set({ ...params, tools: params.tools ?? settings.tools?.slice() });
        for (const hook of new Set(params.hooks)) hooks.set(hook, askHostAt(hook, host, harness));
      },
      afterExtensions() {
        if (Array.isArray(params.requireApproval)) tools.checkNames("requireApproval", params.requireApproval);
      },
    });
    const made = new HostAgent(host, agent, tools, hooks);
    made.subscribe(params.events);
    return made;
  }

  /** Sends the host these types of event from now on, by default all. */
  subscribe(types: readonly string[] | undefined): void {
    this.#wanted = types && new Set(types);
    if (types?.length === 0) {
      // The harness builds no events while nobody listens.
      this.#unsubscribe?.();
      this.#unsubscribe = undefined;
      return;
    }
    const { host, harness } = this;
    this.#unsubscribe ??= harness.subscribe((event) => {
      // The output of piped requests ends with the last answer.
      if (event.type === "close" && host.isGone) return;
      if (this.#wanted?.has(event.type) ?? true) host.outbox.event("event", { sessionId: harness.session.id, event });
    });
  }

  setHooks(names: readonly HookName[]): void {
    const { hooks } = this;
    for (const [hook, remove] of hooks) if (!names.includes(hook) && hooks.delete(hook)) remove();
    for (const hook of names) if (!hooks.has(hook)) hooks.set(hook, askHostAt(hook, this.host, this.harness));
    if (hooks.has("before_tool")) this.agent.guardAdded();
  }

  /** Stops short of a call that only the host could run. Once its intent was stored, it would be left uncertain. */
  stopBeforeHostTools(): void {
    this.harness.hooks.on("before_tool", ({ toolName }) => {
      if (this.tools.needHost.has(toolName)) this.host.onLost(this.harness.session.id);
    });
  }
}

function askHostAt(hook: HookName, host: Host, { hooks, session }: AgentHarness): () => void {
  const run = (event: object) => host.ask("hook/run", { sessionId: session.id, hook, event } as never);
  return hooks.on(hook, run as never);
}

/** Translates the parameters of `session/open`. */
function agentOptions(host: Host, sessionId: string, params: OpenParams): AgentOptions {
  const { cwd, skillDirs, templates, thinkingLevel, discover, requireApproval, protectPaths, without } = params;
  const { toolExecution, compaction, retry, budget, drive, pauseAt, hostAdapters = [], tempDir, mcp } = params;
  const stopsAfterTurn = (turn: object) => host.ask("host/shouldStopAfterTurn", { sessionId, ...turn } as never);
  return {
    ...{ cwd, skillDirs, templates, thinkingLevel, discover, requireApproval, protectPaths, without },
    ...modelSources(host, sessionId, params),
    defaults: { tools: [], discover: false },
    plainWithoutTools: true,
    tools: params.tools?.filter((name) => name === ASK_USER || BUILTIN_TOOL_NAMES.includes(name)),
    skills: params.skills?.map((skill) => ({ ...skill, path: skill.path ?? skill.name })),
    systemPrompt: params.dynamicSystemPrompt
      ? (run) => host.ask("host/systemPrompt", { sessionId, ...run })
      : params.systemPrompt,
    files: hostAdapters.includes("fileSystem") ? hostFileSystem(host, sessionId, cwd ?? resolve(), tempDir) : undefined,
    shell: hostAdapters.includes("shell") ? hostShell(host, sessionId) : undefined,
    passEnv: params.env,
    sandbox: params.sandbox,
    hasGuard: params.hooks?.includes("before_tool"),
    mcp: { configs: mcp === undefined ? [] : [mcp as string | (McpConfig & typeof mcp)] },
    harness: {
      ...{ toolExecution, compaction, retry, budget, drive, pauseAt },
      approvalTimeoutMs: params.approvalTimeoutMs,
      shouldStopAfterTurn: params.shouldStopAfterTurn ? stopsAfterTurn : undefined,
    },
  };
}

/** The host runs the models named `host/ID` and, if it supplies the model, all of that one's provider. */
function modelSources(host: Host, sessionId: string, params: OpenParams) {
  const isHosted = params.hostAdapters?.includes("model");
  const { model = isHosted ? "model" : undefined } = params;
  const name = isHosted && !model?.includes("/") ? `host/${model}` : model;
  const sent = new SentHistory();
  const fields = Object.entries(params).filter(([key]) => key in modelFields);
  return {
    choice: { ...Object.fromEntries(fields), model: name },
    otherChoices: params.models,
    ownModel(choice: NamedModel) {
      const provider = providerOf(choice.model);
      if (provider !== "host" && !(isHosted && provider === providerOf(name ?? ""))) return undefined;
      return hostModel(host, sessionId, { provider, id: choice.model.trim().slice(provider.length + 1) }, choice, sent);
    },
  };
}
