import { type ModelChoice, providerOf } from "./models.js";
import type { Settings } from "./settings.js";

// How defaults join what a front end was asked for, and what a session has stored.

type Choice = Partial<ModelChoice>;

/** A user's own defaults, for where neither the front end nor the session has a say. */
export type UserDefaults = Pick<Choice, "model" | "baseUrl" | "contextWindow"> & Pick<Settings, "thinking" | "sandbox">;

/** An address and its key go only with the default model's provider, and its limits only with that model. */
function defaultsFor(given: Choice, defaults: Choice): Choice {
  const { model, baseUrl, apiKey, headers, contextWindow, price, body, providerTools } = defaults;
  const isSameModel = !given.model || !model || given.model === model;
  const isSameProvider = !given.model || !model || providerOf(given.model) === providerOf(model);
  const server = isSameProvider && given.baseUrl === undefined ? { baseUrl, apiKey, headers } : {};
  return { model, ...server, ...(isSameModel && { contextWindow, price, body, providerTools }) };
}

/** Options with a server's defaults. A model that the front end runs itself takes none of the default model's. */
export function withDefaults<Options extends Choice>(given: Options, defaults: Choice, isOwnModel = false): Options {
  const { model, baseUrl, apiKey, headers, contextWindow, price, body, providerTools, ...general } = defaults;
  return { ...general, ...(!isOwnModel && defaultsFor(given, defaults)), ...given };
}

/** The model that was chosen, with what the user's defaults add. */
export function withUserModel(given: Choice, user: UserDefaults, stored: Settings): Choice {
  const model = given.model ?? stored.model ?? user.model;
  if (!model || !user.model) return given;
  const usual = defaultsFor({ model }, user);
  const baseUrl = stored.baseUrls?.[providerOf(model)] ? undefined : usual.baseUrl;
  const contextWindow = stored.contextWindows?.[model] ? undefined : usual.contextWindow;
  if (stored.model && !baseUrl && !contextWindow) return given;
  return { ...given, model, baseUrl: given.baseUrl ?? baseUrl, contextWindow: given.contextWindow ?? contextWindow };
}

/** The sandbox of a command. Its options cannot name paths, so they take those of the user, or else of the session. */
export function withUserSandbox(given: Settings["sandbox"], user: UserDefaults, stored: Settings): Settings["sandbox"] {
  // Like `--yes`, `--no-sandbox` holds for one command where the user's defaults ask for a sandbox.
  if (!given) return given ?? (stored.sandbox || user.sandbox || stored.sandbox);
  const fieldsOf = (sandbox: Settings["sandbox"]) => (typeof sandbox === "object" ? sandbox : {});
  const readable = fieldsOf(user.sandbox).readable ?? fieldsOf(stored.sandbox).readable;
  return readable ? { ...fieldsOf(given), readable } : given;
}
