import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { check, checkFields } from "../../../core/ports/check.js";
import type { Model } from "../../../core/ports/index.js";
import { takesBudget } from "../anthropic/request.js";
import { secretValues } from "../endpoint.js";
import { type ModelLimits, withExtras } from "../options.js";
import type { Protocol } from "../protocol.js";
import { protocolModel } from "../protocol-model.js";
import { readParts, toProviderError } from "./reply.js";
import { toCallOptions } from "./request.js";

/** What a Vercel AI SDK provider returns, such as `google("gemini-2.5-pro")`. */
export interface AiSdkLanguageModel {
  /** `v2`, `v3` or `v4`, which are AI SDK 5, 6 and 7. */
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<unknown>;
}

/** What the catalogue may not know about the model, and how to call it. */
export interface AiSdkOptions extends ModelLimits {
  /** Added to every call, such as `temperature`, `providerOptions` or the provider's own `tools`. */
  settings?: Record<string, unknown>;
}

/** Any Vercel AI SDK language model as a Belay model. */
export function aiSdkModel(languageModel: AiSdkLanguageModel, options: AiSdkOptions = {}): Model {
  const version = languageModel?.specificationVersion;
  check(
    ["v2", "v3", "v4"].includes(version) && typeof languageModel.doStream === "function",
    'aiSdkModel needs a language model of AI SDK 5, 6 or 7, such as google("gemini-2.5-pro").',
  );
  checkFields("aiSdkModel", options, ["contextWindow", "maxTokens", "price", "settings"]);
  const [vendor = ""] = languageModel.provider.split(".");
  const { tools: providerTools = [], ...settings } = options.settings ?? {};
  check(Array.isArray(providerTools), 'settings.tools must be a list, such as [{ type: "provider", id, name, args }].');
  const isOpenAi = vendor === "openai" || vendor === "azure";
  const isClaude = languageModel.provider.includes("anthropic") || languageModel.modelId.includes("anthropic.");
  const endpoint = { baseURL: baseURLOf(languageModel), secrets: [] as string[] };
  const protocol: Protocol = {
    rules: {
      callId: /^[\w-]{1,40}$/,
      maxImageLength: 5 * 2 ** 20,
      mediaInResults: false,
      anyFile: true,
      pairedReasoning: isOpenAi,
    },
    maxTokens: 32_000,
    servesOpenModels: !isClaude && !isOpenAi,
    bindsThinking: (form) => isClaude && !takesBudget(languageModel.modelId, form),
    toItems: () => [],
    toFields: (request) => withExtras(toCallOptions(request, { version, isClaude, isOpenAi }), settings),
    async generate(body, _, draft, ctx) {
      try {
        const call = { ...(body as LanguageModelV3CallOptions), abortSignal: ctx.signal };
        const { stream } = await (languageModel as LanguageModelV3).doStream(call);
        await readParts(stream, draft, ctx);
      } catch (thrown) {
        endpoint.secrets = await credentialsOf(languageModel, options);
        throw toProviderError(thrown);
      }
    },
  };
  const { deferred: _, ...model } = protocolModel({
    // The prefix keeps its stored signatures apart from those of a built-in provider of the same name.
    ref: { provider: `ai-sdk:${languageModel.provider}`, id: languageModel.modelId },
    options: { ...options, providerTools },
    endpoint,
    catalogue: { providerId: vendor },
    connect: async () => protocol,
  });
  return model;
}

/** The interface does not show the address, but provider packages keep it in their `config`, under one of three names. */
function baseURLOf(languageModel: AiSdkLanguageModel): string | undefined {
  const { baseURL, baseUrl, url } = Object(Object(languageModel).config);
  try {
    const address = baseURL ?? baseUrl ?? url;
    const found = new URL(
      typeof address === "function" ? address({ path: "", modelId: languageModel.modelId }) : address,
    );
    return found.origin + found.pathname.replace(/\/+$/, "");
  } catch {
    // It has none, or lacks a setting, which its first request will report.
    return undefined;
  }
}

/** The interface does not show keys, but provider packages keep theirs in `config.headers`, and servers echo them. */
async function credentialsOf(languageModel: object, { settings }: AiSdkOptions): Promise<string[]> {
  const headers = (languageModel as { config?: { headers?: unknown } }).config?.headers;
  // Without a key the function throws, and then there is nothing to hide.
  const fields = await (async () => (typeof headers === "function" ? headers() : headers))().catch(() => ({}));
  return secretValues({ ...fields, ...Object(settings?.headers) });
}
