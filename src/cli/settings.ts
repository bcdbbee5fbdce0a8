import { basename, dirname, parse, resolve } from "node:path";
import {
  AgentHarnessError,
  type JsonObject,
  type Model,
  type ModelRef,
  modelFromEnvironment,
  parseModel,
  type Session,
  type ThinkingLevel,
} from "../entry/index.js";
import { UsageError } from "./errors.js";
import type { Options } from "./options.js";

/** What goes wherever the session goes, in a fact. */
interface Portable {
  model?: string;
  /** By model. */
  contextWindows?: Record<string, number>;
  thinking?: ThinkingLevel;
  systemPrompt?: string;
  /** Names, to notice that one is missing. Nothing is ever loaded from them. */
  extensions?: string[];
}

/** What holds only on this machine, in the session's config. */
interface Local {
  /** By provider, so that no server gets another provider's key. Null stands for a URL that held credentials. */
  baseUrls?: Record<string, string | null>;
  cwd?: string;
  tools?: string[];
  skills?: string[];
}

/** The options that are kept with a session. */
export type Settings = Portable & Local;

const FACT = "belay.settings";

export const nameOf = ({ provider, id }: ModelRef) => `${provider}/${id}`;
const providerOf = (model: string) => model.replace(/\/.*/s, "");

/** The settings that a session has stored. */
export async function readSettings(session: Session): Promise<Settings> {
  // A fact may have come from anyone's export, so only these fields are taken from it.
  const { model, contextWindows, thinking, systemPrompt, extensions } = ((await session.getFact(FACT)) ??
    {}) as Portable;
  const { baseUrls, cwd, tools, skills } = ((await session.getConfig()) ?? {}) as Local;
  return { baseUrls, cwd, tools, skills, model, contextWindows, thinking, systemPrompt, extensions };
}

/** The stored settings, with the options laid over them. It stores nothing. */
export async function resolveSettings(session: Session, options: Options): Promise<Settings> {
  const stored = await readSettings(session);
  const given = options.model?.trim().replace(/^[^/]+/, (provider) => provider.toLowerCase());
  const inUse = given ?? (await chosenOnBranch(session, options.lane)) ?? stored.model;
  if (options.baseUrl && !inUse) {
    throw new UsageError("--base-url needs --model too, such as --model openai-compatible/NAME.");
  }
  const fallback = inUse ? undefined : modelFromEnvironment();
  const current = inUse ?? (fallback && nameOf(fallback));
  const set = <T>(map: Record<string, T> | undefined, key: string | undefined, value: T | undefined) =>
    key === undefined || value === undefined ? map : { ...map, [key]: value };
  return {
    model: given ?? stored.model ?? current,
    contextWindows: set(stored.contextWindows, current, options.contextWindow),
    thinking: options.thinking ?? stored.thinking,
    systemPrompt: options.systemPrompt ?? stored.systemPrompt,
    extensions: [...new Set([...(stored.extensions ?? []), ...(options.extension ?? []).map(extensionName)])],
    baseUrls: set(stored.baseUrls, current && providerOf(current), options.baseUrl),
    cwd: resolve(options.cwd ?? stored.cwd ?? "."),
    tools: options.tools ?? stored.tools,
    skills: options.skills?.map((dir) => resolve(dir)) ?? stored.skills,
  };
}

async function chosenOnBranch(session: Session, lane = "main"): Promise<string | undefined> {
  if (!(await session.lanes()).includes(lane)) return undefined;
  const { model } = await session.buildContext((await session.status(lane)).leafId);
  return model && nameOf(model);
}

const isSame = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);

/** Stores the settings that have changed. */
export async function saveSettings(session: Session, settings: Settings): Promise<void> {
  const { baseUrls = {}, cwd, tools, skills, ...portable } = settings;
  const urls = Object.entries(baseUrls).map(([provider, url]) => [provider, url && isPublicUrl(url) ? url : null]);
  const [oldFact, oldConfig] = await Promise.all([session.getFact(FACT), session.getConfig()]);
  // An application may keep fields of its own in the config.
  const local = { ...oldConfig, baseUrls: Object.fromEntries(urls), cwd, tools, skills };
  const [fact, config] = JSON.parse(JSON.stringify([portable, local])) as [JsonObject, JsonObject];
  await Promise.all([
    isSame(fact, oldFact) || session.setFact(FACT, fact),
    isSame(config, oldConfig) || session.setConfig(config),
  ]);
}

/** Whether a URL is free of anything that could be a credential. */
export function isPublicUrl(text: string): boolean {
  const url = URL.parse(text);
  return !!url && !url.username && !url.password && [...url.searchParams.keys()].every((key) => key === "api-version");
}

/** The same wherever the file lies, and whether or not it has been compiled. */
export function extensionName(file: string): string {
  const { name } = parse(file);
  return name === "index" ? basename(dirname(resolve(file))) : name;
}

/** The model of this name, by default the session's, at the server that the settings give for its provider. */
export function modelOf(settings: Settings, name = settings.model): Model {
  if (name === undefined) {
    throw missing(
      "There is no model. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or give --model openai-compatible/NAME --base-url URL.",
    );
  }
  const baseURL = settings.baseUrls?.[providerOf(name)];
  if (baseURL === null) throw missing(`The base URL of ${name} held credentials, so it was not kept. Give --base-url.`);
  return parseModel(name, { baseURL, contextWindow: settings.contextWindows?.[name] });
}

/** Like {@link modelOf}, but it refuses a model without its key before anything is stored. */
export function usableModel(settings: Settings, name = settings.model): Model {
  const model = modelOf(settings, name);
  if (model.unusable) throw missing(`${name}: ${model.unusable}`);
  return model;
}

const missing = (message: string) => new AgentHarnessError("model_missing", message);
