import type { ModelOptions } from "../adapters/models/get-model.js";
import type { JsonObject, ThinkingLevel } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { toJson } from "../core/values/json.js";

/** What is kept of a model besides its server and its window. */
export interface ModelExtras {
  price?: ModelOptions["price"];
  body?: ModelOptions["body"] | null;
  providerTools?: ModelOptions["providerTools"] | null;
}

/** What a session keeps of its agent, so that any front end can go on with what another began. */
export interface Settings {
  model?: string;
  /** By model. */
  contextWindows?: Record<string, number>;
  thinking?: ThinkingLevel;
  systemPrompt?: string;
  requireApproval?: boolean | readonly string[];
  protectPaths?: readonly string[];
  /** The names of extension files, to notice that one is missing. Nothing is ever loaded from them. */
  extensions?: string[];
  /** The names of the functions that a program gave as extensions. */
  programExtensions?: string[];
  /** What else a program supplied that no setting can stand for. */
  requires?: ("guard" | "shell" | "files" | "systemPrompt")[];
  /** By provider, so that no server gets another provider's key. Null stands for a URL that could not be kept. */
  baseUrls?: Record<string, string | null>;
  /** By model. Null stands for a value that held credentials. */
  modelExtras?: Record<string, ModelExtras>;
  cwd?: string;
  /** The built-in tools that are offered. */
  tools?: readonly string[];
  skills?: readonly string[];
  discover?: boolean;
  sandbox?: boolean | { network?: boolean; readable?: string[] };
}

const FACT = "belay.settings";

/** These hold only on this machine. They are in the session's config, which an export drops. */
const LOCAL: (keyof Settings)[] = ["baseUrls", "modelExtras", "cwd", "tools", "skills", "discover", "sandbox"];

/** These go wherever the session goes, in a fact. That may come from anyone's export, so none of them grants anything. */
const PORTABLE: (keyof Settings)[] = [
  ...(["model", "contextWindows", "thinking", "systemPrompt", "requireApproval", "protectPaths"] as const),
  ...(["extensions", "programExtensions", "requires"] as const),
];

/** The first release's command line stored no `tools` when it offered all that there were. */
const FIRST_RELEASE_DEFAULTS = { tools: ["read", "write", "edit", "bash", "grep", "find", "ls"], discover: true };

function pick(from: unknown, names: (keyof Settings)[]): JsonObject {
  return toJson(Object.fromEntries(names.map((name) => [name, (from as Settings | undefined)?.[name]]))) as JsonObject;
}

/** The settings that a session has stored. */
export async function readSettings(session: Session): Promise<Settings> {
  const [fact, config] = await Promise.all([session.getFact(FACT), session.getConfig()]);
  const implied = config?.baseUrls && !config.tools ? FIRST_RELEASE_DEFAULTS : {};
  return { ...implied, ...pick(config, LOCAL), ...pick(fact, PORTABLE) };
}

/** Stores what differs from `stored`. Unless a local setting does, that is in the log before this returns its promise. */
export async function saveSettings(session: Session, settings: Settings, stored: Settings): Promise<void> {
  const differs = (names: (keyof Settings)[]) =>
    JSON.stringify(pick(settings, names)) !== JSON.stringify(pick(stored, names));
  // An application may keep fields of its own in the config.
  const config = differs(LOCAL) && { ...(await session.getConfig()), ...pick(settings, LOCAL) };
  await Promise.all([
    differs(PORTABLE) && session.setFact(FACT, pick(settings, PORTABLE)),
    config && session.setConfig(config),
  ]);
}
