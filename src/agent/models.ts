import { type ModelOptions, modelFromEnvironment, parseModel } from "../adapters/models/get-model.js";
import { check } from "../core/ports/check.js";
import { AgentHarnessError, type Model, type ModelRef, messageOf } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import { nameOf } from "../core/setup/models.js";
import type { ModelExtras, Settings } from "./settings.js";

/** A model by its name, `PROVIDER/ID`, and how to reach it. */
export interface ModelChoice extends Pick<ModelOptions, "headers" | "contextWindow" | "maxTokens" | keyof ModelExtras> {
  model: string;
  baseUrl?: string;
  apiKey?: string;
}

/** What a front end says about models. */
export interface ModelSources {
  /** A model that is ready. It wins over `choice`. */
  model?: Model;
  /** Without a name, it describes the model that `lane` uses. */
  choice?: Partial<ModelChoice>;
  lane?: string;
  /** How to reach other models that the session has stored. */
  otherChoices?: readonly ModelChoice[];
  /** Makes the models that the front end runs itself. */
  ownModel?(choice: ModelChoice): Model | undefined;
}

/** The provider of a name such as `anthropic/claude-sonnet-4-6`. For a fallback, that of its first model, which gets its options. */
export const providerOf = (name: string) =>
  name
    .trim()
    .replace(/^fallback\//i, "")
    .replace(/\/.*/s, "")
    .toLowerCase();

/** Whether a URL is free of anything that could be a credential. */
export function isPublicUrl(text: string): boolean {
  const url = URL.parse(text);
  return !!url && !url.username && !url.password && [...url.searchParams.keys()].every((key) => key === "api-version");
}

const missing = (message: string) => new AgentHarnessError("model_missing", message);

/** Makes a session's models from their names. */
export class NamedModels {
  constructor(
    private readonly stored: Settings,
    private readonly choices: readonly ModelChoice[] = [],
    private readonly ownModel?: ModelSources["ownModel"],
  ) {}

  /** Its address and key default to its provider's, and its limits to those of its name. */
  get(given: string | ModelChoice): Model {
    const asked = typeof given === "string" ? { model: given } : given;
    const provider = providerOf(asked.model);
    const storedUrl = this.stored.baseUrls?.[provider];
    const namesake = this.choices.find(({ model }) => model === asked.model);
    const kin = this.choices.find(({ model }) => providerOf(model) === provider);
    const layers: (ModelChoice | undefined)[] = [kin, namesake, asked];
    const reach = layers.reduce<ModelChoice>(inherit, { model: asked.model, baseUrl: storedUrl ?? undefined });
    const kept = {
      contextWindow: this.stored.contextWindows?.[asked.model],
      ...this.stored.modelExtras?.[asked.model],
    };
    const { contextWindow, maxTokens, price, body, providerTools } = {
      ...kept,
      ...defined(namesake),
      ...defined(asked),
    };
    const own = this.ownModel?.({ ...reach, contextWindow });
    if (own) return own;
    const { baseUrl: baseURL, apiKey, headers } = reach;
    if (storedUrl === null && !baseURL) {
      throw missing(`The base URL of ${asked.model} was not kept, since it held credentials or was set in code.`);
    }
    if (body === null || providerTools === null) {
      throw missing(
        `The body or the provider's tools of ${asked.model} held credentials, and were not kept. Give them.`,
      );
    }
    return parseModel(asked.model, { baseURL, apiKey, headers, contextWindow, maxTokens, price, body, providerTools });
  }

  /** A model that the session chose earlier. */
  readonly find = (ref: ModelRef): Model => {
    try {
      return this.get(nameOf(ref));
    } catch (error) {
      throw missing(`This session uses the model ${nameOf(ref)}. ${messageOf(error)}`);
    }
  };
}

/** The fields that have a value. */
export function defined<T extends object>(fields: T | undefined): Partial<T> {
  return Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<T>;
}

const CREDENTIAL_FIELD = /"(?:[^"]*[_-])?(?:api_?key|token|secret|password|authorization|headers)":/i;

/** JSON as a session may keep it: null if a field's name says that it holds a credential. */
const keepable = <T>(value: T) => (CREDENTIAL_FIELD.test(JSON.stringify(value) ?? "") ? null : value);

/** A key goes only to the server that it was given for. */
function inherit(base: ModelChoice, own: ModelChoice | undefined): ModelChoice {
  if (own?.baseUrl !== undefined && own.baseUrl !== base.baseUrl) return own;
  return { ...base, ...own, baseUrl: base.baseUrl };
}

/** Refuses a model that lacks its key. */
export function usable(model: Model): Model {
  if (model.unusable) throw missing(`${nameOf(model)}: ${model.unusable}`);
  return model;
}

/** A session's own model, the way to its others, and what the session is to keep of them. */
export async function resolveModels(session: Session, stored: Settings, sources: ModelSources) {
  const { model: ready, choice = {}, lane = "main", otherChoices = [], ownModel } = sources;
  if (ready) return { model: ready, models: new NamedModels(stored), kept: keptOfReady(ready, stored) };

  const named = choice.model?.trim().replace(/^[^/]+/, providerOf);
  const isDescribed = Object.keys(defined(choice)).length > 0;
  const inUse = named ?? (isDescribed ? await chosenOnBranch(session, lane) : undefined) ?? stored.model;
  const advice = "such as openai-compatible/NAME.";
  check(inUse || !(choice.baseUrl ?? choice.apiKey), `A base URL or a key needs a model too, ${advice}`);
  const fallback = inUse ? undefined : modelFromEnvironment();
  const current = inUse ?? (fallback ? nameOf(fallback) : await chosenOnBranch(session, lane));
  if (!current) throw missing("There is no model. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name one.");

  const models = new NamedModels(stored, [{ ...choice, model: current }, ...otherChoices], ownModel);
  for (const other of otherChoices) models.get(other);
  const model = models.get(named ?? stored.model ?? current);
  const { baseUrl, contextWindow, price, body, providerTools } = choice;
  const extras = defined({ price, body: keepable(body), providerTools: keepable(providerTools) });
  const kept: Settings = {
    model: nameOf(model),
    contextWindows: contextWindow ? { ...stored.contextWindows, [current]: contextWindow } : stored.contextWindows,
    modelExtras:
      Object.keys(extras).length > 0
        ? { ...stored.modelExtras, [current]: { ...stored.modelExtras?.[current], ...extras } }
        : stored.modelExtras,
    baseUrls: { ...stored.baseUrls, ...(baseUrl && { [providerOf(current)]: isPublicUrl(baseUrl) ? baseUrl : null }) },
  };
  // Only the front end that runs a model itself could use its name.
  return { model, models, kept: model.server ? kept : {} };
}

/** A built-in model is kept by its name. If that leads to another server, the next front end must be given the right one. */
function keptOfReady(model: Model, stored: Settings): Settings {
  if (!model.server) return {};
  const kept = { model: nameOf(model) };
  try {
    if (new NamedModels(stored).get(kept.model).server === model.server) return kept;
  } catch {
    // The name alone leads nowhere.
  }
  return { ...kept, baseUrls: { ...stored.baseUrls, [providerOf(kept.model)]: null } };
}

async function chosenOnBranch(session: Session, lane: string): Promise<string | undefined> {
  if (!(await session.lanes()).includes(lane)) return undefined;
  const { model } = await session.buildContext((await session.status(lane)).leafId);
  return model && nameOf(model);
}
