import { AgentHarnessError, type Model, type ModelRef, modelFromEnvironment, parseModel } from "../entry/index.js";
import { invalidArgument } from "./errors.js";
import type { Host } from "./host/host.js";
import { hostModel } from "./host/model.js";
import type { ModelChoice, OpenParams } from "./protocol/declarations.js";

/** The provider of a name such as `anthropic/claude-sonnet-4-6`. */
export const providerOf = (name: string) => name.trim().replace(/\/.*/s, "").toLowerCase();

/** Makes a session's models from the names that its host gives. */
export class SessionModels {
  readonly main: Model;
  readonly #choices: ModelChoice[];
  /** The provider, besides `host`, whose models the host runs. */
  readonly #hosted: string | undefined;

  constructor(
    private readonly host: Host,
    private readonly sessionId: string,
    params: OpenParams,
  ) {
    const isHosted = params.hostAdapters?.includes("model");
    if (!isHosted && params.model === undefined && (params.baseUrl ?? params.apiKey) !== undefined) {
      throw invalidArgument("`baseUrl` and `apiKey` need a `model` too, such as openai-compatible/NAME.");
    }
    const model = params.model ?? (isHosted ? "host/model" : nameFromEnvironment());
    const choice = { ...params, model: isHosted && !model.includes("/") ? `host/${model}` : model };
    this.#hosted = isHosted ? providerOf(choice.model) : undefined;
    this.#choices = [choice, ...(params.models ?? [])];
    this.main = this.get(choice);
    for (const other of params.models ?? []) this.get(other);
  }

  get(given: string | ModelChoice): Model {
    const asked = typeof given === "string" ? { model: given } : given;
    const provider = providerOf(asked.model);
    const namesake = this.#choices.find(({ model }) => model === asked.model);
    const kin = this.#choices.find(({ model }) => providerOf(model) === provider);
    const { contextWindow, maxTokens, price } = { ...namesake, ...asked };
    if (provider === "host" || provider === this.#hosted) {
      const { priced, deferrable } = { ...kin, ...namesake, ...asked };
      const ref = { provider, id: asked.model.trim().slice(provider.length + 1) };
      return hostModel(this.host, this.sessionId, ref, { ...asked, contextWindow, priced, deferrable });
    }
    const { baseUrl, apiKey, headers } = inherit(namesake ? inherit(kin, namesake) : kin, asked);
    return parseModel(asked.model, { baseURL: baseUrl, apiKey, headers, contextWindow, maxTokens, price });
  }

  /** A model that the session stored, if it can be reached. */
  readonly find = ({ provider, id }: ModelRef): Model | undefined => {
    try {
      return this.get(`${provider}/${id}`);
    } catch {
      return undefined;
    }
  };
}

/** A key goes only to the server that it was given for. */
function inherit(base: ModelChoice | undefined, own: ModelChoice): ModelChoice {
  return own.baseUrl === undefined || own.baseUrl === base?.baseUrl ? { ...base, ...own } : own;
}

function nameFromEnvironment(): string {
  const model = modelFromEnvironment();
  if (model) return `${model.provider}/${model.id}`;
  const advice = 'Give `model`, put "model" in `hostAdapters`, or set ANTHROPIC_API_KEY or OPENAI_API_KEY.';
  throw new AgentHarnessError("model_missing", `There is no model. ${advice}`);
}
