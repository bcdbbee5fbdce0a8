import { resolve } from "node:path";
import type { McpConfig } from "../adapters/mcp/options.js";
import { type Agent, type AgentOptions, createAgent } from "../agent/agent.js";
import { bareHarness } from "../agent/bare-harness.js";
import { discard, storageOf } from "../agent/places.js";
import { type Settings, saveSettings } from "../agent/settings.js";
import type { Lane } from "../core/lane/lane.js";
import type { Storage } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import { nameOf } from "../core/setup/models.js";
import { BUILTIN_TOOL_NAMES } from "../tools/index.js";
import { loadExtensions } from "./extensions.js";
import type { Options } from "./options.js";
import { note } from "./terminal.js";

/** A session's agent, with the command's options. */
export interface CommandAgent extends Agent {
  storage: Storage;
  options: Options;
}

/** A harness, and its lanes that have an operation to resume or abort. */
export type Lanes = Pick<Agent, "harness" | "suspended">;

/** The options of a command that are settings of an agent. */
export function settingsOf(options: Options) {
  const { model, baseUrl, contextWindow, price, body, systemPrompt, cwd, tools } = options;
  return {
    choice: { model, baseUrl, contextWindow, price, body, providerTools: options.providerTool },
    ...{ systemPrompt, cwd, tools },
    thinkingLevel: options.thinking,
    sandbox: (options.sandboxNetwork ? { network: true } : options.sandbox) as Settings["sandbox"],
    skillDirs: options.skills?.map((dir) => resolve(dir)),
    without: [...(options.without ?? []), ...(options.extensions === false ? (["extensions"] as const) : [])],
  } satisfies Partial<AgentOptions>;
}

/** Puts the command's agent on a session that is open already. If this rejects, the session is the caller's to close. */
export async function equip(
  storage: Storage,
  session: Session,
  options: Options,
  servers: McpConfig[] = [],
): Promise<CommandAgent> {
  const { user = {} } = options;
  /** A file that is named twice is loaded once. */
  const both = (usual: string[] = [], named: string[] = []) => [
    ...usual.filter((file) => !named.some((other) => resolve(other) === file)),
    ...named,
  ];
  const agent = await createAgent(storage, session, {
    ...settingsOf(options),
    user: options.user,
    defaults: { tools: BUILTIN_TOOL_NAMES, discover: true },
    lane: options.lane,
    passEnv: options.env,
    codeFiles: both(user.extensions, options.extension),
    extensions: await loadExtensions(both(options.extensions === false ? [] : user.extensions, options.extension)),
    mcp: { configs: [...both(user.mcp, options.mcp), ...servers], needsApproval: true },
    askConsent: !options.yes,
    requireKey: true,
    needsKnownAgent: true,
  });
  reportProblems(agent.problems);
  return { ...agent, storage, options };
}

export function reportProblems(problems: Agent["problems"]): void {
  for (const { path, message } of problems) note(`Skipped ${path}: ${message}`, "yellow");
}

/** Whether nothing has been said, queued or run in a session. */
export async function isUnused(session: Session): Promise<boolean> {
  return (await session.records({ limit: 1 })).length === 0 && (await session.entries({ limit: 1 })).length === 0;
}

/**
 * Lends `work` an agent on the session that the options name. A new one in which nothing happens is not left behind.
 * `inherited` is for a new session that is to be set up like another.
 */
export async function withAgent<T>(
  options: Options,
  create: boolean,
  work: (agent: CommandAgent) => Promise<T>,
  inherited: Settings = {},
) {
  const storage = await storageOf(options.store);
  const session = await Session.open(storage, options.session, { create });
  const agent = await saveSettings(session, inherited, {})
    .then(() => equip(storage, session, options))
    .catch(async (error) => {
      await discard(storage, session);
      throw error;
    });
  try {
    return await work(agent);
  } finally {
    const isEmpty = session.isNew && (await isUnused(session).catch(() => false));
    await agent.harness.close();
    if (isEmpty) await storage.delete(session.id);
  }
}

/** Lends `work` a harness that needs no key, tool or directory, and so can start nothing. */
export async function withBareHarness<T>(options: Options, work: (lanes: Lanes) => Promise<T>): Promise<T> {
  const session = await Session.open(await storageOf(options.store), options.session, { create: false });
  try {
    const made = await bareHarness(session, "This command starts nothing.", settingsOf(options).choice);
    return await work(made).finally(() => made.harness.close());
  } finally {
    await session.close();
  }
}

/** Makes `--model` and `--thinking` hold on a lane whose branch has made a choice of its own. */
export async function applyChoices({ options, model, missing }: CommandAgent, lane: Lane): Promise<void> {
  if (missing() || (!options.model && !options.thinking)) return;
  const current = await lane.snapshot();
  if (options.model && nameOf(current.model) !== nameOf(model)) await lane.setModel(model);
  if (options.thinking && current.thinkingLevel !== options.thinking) await lane.setThinkingLevel(options.thinking);
}
