import { check, checkFields } from "../../core/ports/check.js";
import { type Model, messageOf } from "../../core/ports/index.js";
import { type Connection, type Endpoint, type EndpointOptions, resolveEndpoint } from "./endpoint.js";
import { BrokenReply } from "./failure.js";
import { fallback } from "./fallback.js";
import type { ModelLimits, RequestExtras } from "./options.js";
import type { Protocol } from "./protocol.js";
import { protocolModel } from "./protocol-model.js";
import { fetchFor, sendingPieces } from "./transport.js";

/** The environment variable from which each provider takes its key. */
export const PROVIDER_KEY_VARIABLES = {
  anthropic: "ANTHROPIC_API_KEY",
  openai: "OPENAI_API_KEY",
  "openai-compatible": "BELAY_API_KEY",
} as const;

/** `openai` speaks the Responses API, and `openai-compatible` speaks Chat Completions to any server. */
export type Provider = keyof typeof PROVIDER_KEY_VARIABLES;

/** Where a model is served, and what the catalogue may not know about it. */
export interface ModelOptions extends EndpointOptions, ModelLimits, RequestExtras {}

interface ProviderEntry {
  /** Present for a hosted service, which needs a key and takes deferred requests. */
  service?: { baseURL: string; baseURLVariable: string; defaultModel: string };
  load(): Promise<{ connect(id: string, connection: Connection): Protocol }>;
}

const PROVIDERS: Record<Provider, ProviderEntry> = {
  anthropic: {
    service: {
      baseURL: "https://api.anthropic.com",
      baseURLVariable: "ANTHROPIC_BASE_URL",
      defaultModel: "claude-sonnet-4-6",
    },
    load: () => import("./anthropic/connect.js"),
  },
  openai: {
    service: { baseURL: "https://api.openai.com/v1", baseURLVariable: "OPENAI_BASE_URL", defaultModel: "gpt-5.4" },
    load: () => import("./openai/connect.js"),
  },
  "openai-compatible": { load: () => import("./openai-compatible/connect.js") },
};

const PROVIDER_NAMES = Object.keys(PROVIDERS).join(", ");

const OPTIONS = [
  "baseURL",
  "apiKey",
  "headers",
  "fetch",
  "body",
  "providerTools",
  "contextWindow",
  "maxTokens",
  "price",
];

/** A model of one of the three built-in providers. Any id will do, and nothing is loaded or sent until it is used. */
export function getModel(provider: Provider, id: string, options: ModelOptions = {}): Model {
  check(Object.hasOwn(PROVIDERS, provider), `There is no provider "${provider}". Use one of: ${PROVIDER_NAMES}.`);
  check(id?.trim(), `The ${provider} model has no id. Name one, as in anthropic/claude-sonnet-4-6.`);
  // A misspelt `baseURL` would send the key and the prompts to the default address.
  checkFields("A model", options, OPTIONS);
  check(["undefined", "string", "function"].includes(typeof options.apiKey), "apiKey must be a string or a function.");
  check(["undefined", "function"].includes(typeof options.fetch), "fetch must be a function.");
  const { service, load } = PROVIDERS[provider];
  const baseURL = options.baseURL || (service && (process.env[service.baseURLVariable]?.trim() || service.baseURL));
  check(baseURL, `${provider}/${id} needs a base URL, such as http://localhost:8080/v1. Give baseURL or --base-url.`);
  const keyVariable = PROVIDER_KEY_VARIABLES[provider];
  const endpoint = resolveEndpoint({ ...options, baseURL }, keyVariable);
  const hasKey = endpoint.apiKey || typeof options.apiKey === "function";
  const noKey = service && !hasKey && `There is no API key. Set ${keyVariable}.`;
  let last: { apiKey: string | undefined; fetch: typeof fetch; protocol: Protocol } | undefined;
  const { deferred, ...model } = protocolModel({
    ref: { provider, id },
    options,
    endpoint,
    catalogue: service ? { providerId: provider } : { providerApiUrl: endpoint.baseURL },
    async connect(ctx) {
      if (noKey) throw new Error(noKey);
      const apiKey = await currentKey(options, endpoint);
      const fetch = options.fetch ?? (await fetchFor(endpoint.baseURL, ctx?.idleTimeoutMs));
      if (!last || last.apiKey !== apiKey || last.fetch !== fetch) {
        const connection = { ...endpoint, apiKey, fetch: sendingPieces(fetch, !options.fetch) };
        last = { apiKey, fetch, protocol: (await load()).connect(id, connection) };
      }
      return last.protocol;
    },
  });
  return service ? { ...model, deferred, ...(noKey && { unusable: noKey }) } : model;
}

/** Keys that may still be in flight, and so in an error. */
const REMEMBERED_KEYS = 50;

async function currentKey({ apiKey: given }: EndpointOptions, endpoint: Endpoint): Promise<string | undefined> {
  let { apiKey } = endpoint;
  if (typeof given === "function") {
    // A token service can be down for a while, as a provider can.
    const key: unknown = await (async () => given())().catch((thrown) => {
      throw new BrokenReply(`The apiKey function failed: ${messageOf(thrown)}`);
    });
    if (typeof key !== "string" || !key.trim()) throw new Error("The apiKey function returned no key.");
    apiKey = key.trim();
    endpoint.recentKeys = [...new Set([apiKey, ...(endpoint.recentKeys ?? [])])].slice(0, REMEMBERED_KEYS);
  }
  if (/[^ -~]/.test(apiKey ?? "")) {
    const advice = `Check ${endpoint.keyVariable}, or the key that was given.`;
    throw new Error(`The key has a line break or a character that cannot be sent. ${advice}`);
  }
  return apiKey;
}

/**
 * The model that `provider/id` names. The id may hold further slashes. `fallback/a/x,b/y` names a fallback, and
 * `options` are then for its first model alone, since a key or an address belongs to one.
 */
export function parseModel(name: string, options?: ModelOptions): Model {
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(name.trim()) ?? [];
  const advice = `Write PROVIDER/ID, as in anthropic/claude-sonnet-4-6. The providers are ${PROVIDER_NAMES}.`;
  check(provider && id, `"${name}" does not name a model. ${advice}`);
  if (provider.toLowerCase() === "fallback") {
    return fallback(id.split(",").map((member, index) => parseModel(member, index === 0 ? options : undefined)));
  }
  return getModel(provider.toLowerCase() as Provider, id, options);
}

/** The default model of the first provider whose key is in the environment. */
export function modelFromEnvironment(options?: ModelOptions): Model | undefined {
  for (const provider of Object.keys(PROVIDERS) as Provider[]) {
    const { service } = PROVIDERS[provider];
    if (service && process.env[PROVIDER_KEY_VARIABLES[provider]]?.trim()) {
      return getModel(provider, service.defaultModel, options);
    }
  }
  return undefined;
}
