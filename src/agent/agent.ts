import { resolve } from "node:path";
import { AgentHarness, type HarnessOptions } from "../core/harness.js";
import type { Storage, Tool } from "../core/ports/index.js";
import { internalsOf, type Session } from "../core/session.js";
import { recoverLane } from "../core/state/checkpoint.js";
import { type UserDefaults, withUserModel, withUserSandbox } from "./defaults.js";
import { guardsOf, NEEDS_CONSENT, requireConsent } from "./guards.js";
import { connectServers, type McpServers, type McpSources } from "./mcp.js";
import { type ModelSources, type NamedModels, resolveModels, usable } from "./models.js";
import { missingFrom, type NamedExtension, type Requirement, requirementsOf, type Supplied } from "./requirements.js";
import { readSettings, type Settings, saveSettings } from "./settings.js";
import { defaultSystemPrompt, withInstructions } from "./system-prompt.js";
import { openWorkplace, type WorkplaceOptions } from "./workplace.js";

/** What a front end asks of a session's agent. A setting that it leaves out is the session's, and one that it gives is kept. */
export interface AgentOptions
  extends ModelSources,
    WorkplaceOptions,
    Pick<Settings, "cwd" | "tools" | "discover" | "sandbox" | "requireApproval" | "protectPaths">,
    Pick<HarnessOptions, "thinkingLevel" | "systemPrompt" | "skills" | "templates" | "models"> {
  skillDirs?: readonly string[];
  /** For a session that has not stored them. */
  defaults: { tools: readonly string[]; discover: boolean };
  user?: UserDefaults;
  /** Gives no default system prompt to an agent without built-in tools, to which a directory means nothing. */
  plainWithoutTools?: boolean;
  /** Whether `write`, `edit` and `bash` wait for approval. Default: only if the session, and not `tools`, named them. */
  askConsent?: boolean;
  /** Refuses a model that lacks its key now, before any setting is kept. */
  requireKey?: boolean;
  ownTools?: readonly Tool[];
  /** Servers to start for this session, and servers that the front end shares among its sessions. */
  mcp?: McpSources;
  sharedMcp?: McpServers;
  extensions?: readonly NamedExtension[];
  /** Whether the front end adds a `before_tool` hook of its own. */
  hasGuard?: boolean;
  /** Refuses to go on with a run that a program's own harness began, whose tools and guards are unknown. */
  needsKnownAgent?: boolean;
  without?: readonly Requirement[];
  /** The front end's own changes to the harness. */
  beforeExtensions?(harness: AgentHarness, parts: AgentParts): void;
  afterExtensions?(): void;
  /** The harness's other options. */
  harness?: Partial<HarnessOptions>;
}

/** What a harness is made from. */
export interface AgentParts {
  settings: Settings;
  models: NamedModels;
  workplace: Awaited<ReturnType<typeof openWorkplace>>;
}

/** A session's agent. */
export type Agent = Awaited<ReturnType<typeof createAgent>>;

const FOREIGN_RUN = "This session's open run was started by a program's own harness, and does not go on without it.";

/**
 * Makes the harness of an open session. If something that the session requires is missing, the harness can only deny,
 * abort and settle. If this rejects, the session is the caller's to close.
 */
export async function createAgent(storage: Storage, session: Session, options: AgentOptions) {
  let stored = await readSettings(session);
  const choice = withUserModel(options.choice ?? {}, options.user ?? {}, stored);
  const { model, models, kept } = await resolveModels(session, stored, { ...options, choice });
  if (options.requireKey) usable(model);
  const supplied = suppliedBy(options);
  const settings = { ...stored, ...kept, ...givenSettings(stored, options, supplied) };
  const isForeign =
    options.needsKnownAgent && !options.without?.includes("guard") && (await hasForeignRun(session, stored));
  const missing = () => (isForeign ? FOREIGN_RUN : missingFrom(settings, supplied, options.without));
  const save = async () => {
    if (missing()) return;
    await saveSettings(session, settings, stored);
    stored = { ...settings };
  };

  const keys = [options.choice, ...(options.otherChoices ?? [])].flatMap((choice) => choice?.apiKey || []);
  // Paths in a front end's own files mean nothing on this machine, and are not kept.
  const place = options.files ? { ...settings, cwd: options.files.cwd, skills: options.skillDirs } : settings;
  const secrets = [...(options.secrets ?? []), ...keys];
  const mcpFiles = (options.mcp?.configs ?? []).filter((config) => typeof config === "string");
  const codeFiles = [...(options.codeFiles ?? []), ...mcpFiles];
  const workplace = await openWorkplace(place, { ...options, secrets, codeFiles }, storage);
  const { env, instructions } = workplace;
  const builtin = workplace.tools(settings.tools);
  const isPlain = options.plainWithoutTools && builtin.length === 0;
  const prompt =
    options.systemPrompt ?? settings.systemPrompt ?? (isPlain ? "" : defaultSystemPrompt(env.cwd, settings.sandbox));
  const unnamed = options.tools ? [] : NEEDS_CONSENT.filter((name) => settings.tools?.includes(name));
  const consent = options.askConsent === undefined ? unnamed : options.askConsent ? NEEDS_CONSENT : [];

  const mcp = await connectServers({ cwd: options.files ? undefined : settings.cwd, ...options.mcp });
  const servers = options.sharedMcp ? [options.sharedMcp, mcp] : [mcp];
  const serverInstructions = servers.flatMap((some) => some.instructions);
  try {
    const { harness, suspended } = await AgentHarness.create({
      ...options.harness,
      ...{ session, model, missing, thinkingLevel: settings.thinking },
      models: options.models ?? (options.model ? undefined : models.find),
      tools: [...builtin, ...(options.ownTools ?? [])],
      systemPrompt: withInstructions(prompt, instructions, serverInstructions),
      skills: ownFirst(options.skills, workplace.skills),
      templates: ownFirst(options.templates, workplace.templates),
      extensions: [
        requireConsent(consent),
        ...servers.map(({ offerTo }) => offerTo),
        (made) => options.beforeExtensions?.(made, { settings, models, workplace }),
        ...supplied.extensions,
        () => options.afterExtensions?.(),
        // Guards come last, so that they judge the arguments as every hook has left them.
        guardsOf(settings, env),
      ],
    });
    await save();
    // A listener costs a copy of every event.
    if (options.mcp?.configs?.length) harness.subscribe(({ type }) => type === "close" && mcp.close());
    return {
      ...{ harness, suspended, settings, model, models, workplace, missing },
      problems: [...workplace.problems, ...mcp.problems],
      /** Notes that the front end has added a `before_tool` hook, which the session requires from now on. */
      guardAdded(): void {
        supplied.needs.add("guard");
        Object.assign(settings, requirementsOf(settings, supplied, false));
        // A write that fails also fails every later call on the harness.
        save().catch(() => {});
      },
    };
  } catch (error) {
    await mcp.close();
    throw error;
  }
}

/** Whether a program's own harness left an operation open. The first release marked none, but then kept no settings. */
async function hasForeignRun(session: Session, { cwd, tools }: Settings): Promise<boolean> {
  for (const lane of session.isNew ? [] : await session.lanes({ open: true })) {
    const state = await recoverLane(internalsOf(session).log, lane);
    if (state?.operation?.intent.isByOwnHarness || !(cwd || tools)) return true;
  }
  return false;
}

function suppliedBy({ extensions = [], hasGuard, shell, files, systemPrompt }: AgentOptions): Supplied {
  const present = { guard: hasGuard, shell, files, systemPrompt: typeof systemPrompt === "function" };
  const needs = (["guard", "shell", "files", "systemPrompt"] as const).filter((need) => present[need]);
  return { extensions, needs: new Set(needs) };
}

function givenSettings(stored: Settings, options: AgentOptions, supplied: Supplied): Settings {
  const text = typeof options.systemPrompt === "string" ? options.systemPrompt : undefined;
  const { user, sandbox } = options;
  const cwd = resolve(options.cwd ?? stored.cwd ?? ".");
  return {
    ...requirementsOf(stored, supplied, text !== undefined),
    ...(!options.files && { cwd, skills: options.skillDirs?.map((dir) => resolve(cwd, dir)) ?? stored.skills }),
    thinking: options.thinkingLevel ?? stored.thinking ?? user?.thinking,
    systemPrompt: text ?? stored.systemPrompt,
    tools: options.tools ?? stored.tools ?? options.defaults.tools,
    discover: options.discover ?? stored.discover ?? options.defaults.discover,
    sandbox: user ? withUserSandbox(sandbox, user, stored) : (sandbox ?? stored.sandbox),
    requireApproval: options.requireApproval ?? stored.requireApproval,
    protectPaths: options.protectPaths ?? stored.protectPaths,
  };
}

function ownFirst<T extends { name: string }>(own: readonly T[] = [], others: readonly T[]): T[] {
  return [...own, ...others.filter((other) => !own.some(({ name }) => name === other.name))];
}
