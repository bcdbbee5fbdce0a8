import {
  AgentHarness,
  type AgentSessionOptions,
  createAgentSession,
  type Lane,
  type Model,
  type ModelRef,
  Session,
  type Storage,
  type Tool,
} from "../entry/index.js";
import { BUILTIN_TOOL_NAMES } from "../entry/tools.js";
import { requireConsent } from "./consent.js";
import { loadExtensions } from "./extensions.js";
import type { Options } from "./options.js";
import {
  extensionName,
  modelOf,
  nameOf,
  resolveSettings,
  type Settings,
  saveSettings,
  usableModel,
} from "./settings.js";
import { openExisting, openStorage } from "./store.js";
import { note } from "./terminal.js";

/** A session's harness, set up from the options and from what the session has stored. */
export interface Agent {
  harness: AgentHarness;
  /** The lanes that have an operation to resume or abort. */
  suspended: Lane[];
  storage: Storage;
  settings: Settings;
  options: Options;
  /** Closes the harness, and then the MCP servers. */
  close(): Promise<void>;
}

/**
 * Opens the session that the options name, or a new one. With `create: false` it must exist.
 * A new session in which nothing has happened by the time it closes is not left behind.
 */
async function openAgent(options: Options, { create = true } = {}): Promise<Agent> {
  const storage = await openStorage(options);
  const existing =
    options.session === undefined
      ? undefined
      : await openExisting(storage, options.session).catch((error) => {
          if (!create || error.code !== "session_not_found") throw error;
        });
  const session = existing ?? (await Session.open(storage, options.session));
  const leave = async (close: () => Promise<void>) => {
    const unused = !existing && (await isUnused(session).catch(() => false));
    await close();
    if (unused) await storage.delete(session.id);
  };
  try {
    const agent = await equip(storage, session, options);
    return { ...agent, close: () => leave(agent.close) };
  } catch (error) {
    await leave(() => session.close()).catch(() => {});
    throw error;
  }
}

/** Whether nothing has been said, queued or run in a session. */
export async function isUnused(session: Session): Promise<boolean> {
  return (await session.records({ limit: 1 })).length === 0 && (await session.entries({ limit: 1 })).length === 0;
}

/** Lends `work` an agent, and closes it afterwards. */
export async function withAgent<T>(options: Options, create: boolean, work: (agent: Agent) => Promise<T>): Promise<T> {
  const agent = await openAgent(options, { create });
  try {
    return await work(agent);
  } finally {
    await agent.close();
  }
}

const NO_MODEL: Model = {
  provider: "none",
  id: "none",
  generate: () => Promise.reject(new Error("There is no model.")),
};

/** Lends `work` a harness that needs no key, tool or directory, and so can start nothing. */
export async function withBareHarness<T>(
  options: Options,
  work: (made: Pick<Agent, "harness" | "suspended">) => Promise<T>,
): Promise<T> {
  const session = await openExisting(await openStorage(options), options.session);
  try {
    const settings = await resolveSettings(session, options);
    // A model is looked up only to cancel a deferred request.
    const models = (ref: ModelRef) => modelOf(settings, nameOf(ref));
    const made = await AgentHarness.create({ session, model: NO_MODEL, models });
    return await work(made).finally(() => made.harness.close());
  } finally {
    await session.close();
  }
}

/** Puts a harness on a session that is open already. If this rejects, the session is the caller's to close. */
export async function equip(
  storage: Storage,
  session: Session,
  options: Options,
  overrides: AgentSessionOptions = {},
): Promise<Agent> {
  const settings = await resolveSettings(session, options);
  checkExtensions(settings, options);
  const model = overrides.model ?? usableModel(settings);
  const extensions = await loadExtensions(options.extension);
  const mcp = await connectServers(options, settings);
  try {
    const { harness, suspended, problems } = await createAgentSession({
      storage,
      session,
      model,
      models: (ref: ModelRef) => usableModel(settings, nameOf(ref)),
      thinkingLevel: settings.thinking,
      systemPrompt: settings.systemPrompt,
      cwd: settings.cwd,
      passEnv: options.env,
      skillDirs: settings.skills,
      tools: [...(settings.tools ?? BUILTIN_TOOL_NAMES), ...mcp.tools],
      extensions: options.yes ? extensions : [requireConsent, ...extensions],
      ...overrides,
    });
    for (const { path, message } of problems) note(`Skipped ${path}: ${message}`, "yellow");
    await saveSettings(session, settings);
    const close = () => harness.close().finally(mcp.close);
    return { harness, suspended, storage, settings, options, close };
  } catch (error) {
    await mcp.close();
    throw error;
  }
}

/** The lane that `--lane` names, which starts empty if it is new. */
export async function laneOf({ harness, options: { lane = "main" } }: Agent): Promise<Lane> {
  return harness.lanes().includes(lane) ? harness.lane(lane) : harness.createLane(lane);
}

/** Makes `--model` and `--thinking` hold on a lane whose branch has made a choice of its own. */
export async function applyChoices({ options, settings }: Agent, lane: Lane): Promise<void> {
  if (!options.model && !options.thinking) return;
  const { model, thinkingLevel } = await lane.snapshot();
  if (options.model && nameOf(model) !== settings.model) await lane.setModel(modelOf(settings));
  if (options.thinking && thinkingLevel !== options.thinking) await lane.setThinkingLevel(options.thinking);
}

/** An extension may be a guard, so a session does not lose one by oversight. */
export function checkExtensions({ extensions = [] }: Settings, options: Options): void {
  const given = (options.extension ?? []).map(extensionName);
  const absent = extensions.find((name) => !given.includes(name));
  if (absent === undefined || options.extensions === false) return;
  throw new Error(
    `This session ran with the extension "${absent}". Give --extension FILE again, or --no-extensions to go on without it.`,
  );
}

export async function connectServers(
  options: Options,
  { cwd }: Settings,
): Promise<{ tools: Tool[]; close(): Promise<unknown> }> {
  const connections: { tools: Tool[]; close(): Promise<void> }[] = [];
  const close = () => Promise.all(connections.map((connection) => connection.close()));
  try {
    for (const file of options.mcp ?? []) {
      const { connectMcp } = await import("../entry/mcp.js");
      const connection = await connectMcp(file, { needsApproval: true, cwd });
      connections.push(connection);
      for (const { server, message } of connection.problems) note(`MCP server ${server}: ${message}`, "yellow");
    }
  } catch (error) {
    await close();
    throw error;
  }
  return { tools: connections.flatMap(({ tools }) => tools), close };
}
