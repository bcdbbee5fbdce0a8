import { InvalidArgumentError, Option } from "commander";
import type { ModelOptions } from "../adapters/models/get-model.js";
import type { Requirement } from "../agent/requirements.js";
import type { ThinkingLevel } from "../core/ports/index.js";
import { isObject } from "../core/ports/is-object.js";
import { inexactInteger } from "../core/ports/json-text.js";
import type { JsonObject } from "../core/ports/messages.js";
import { THINKING_LEVELS } from "../core/ports/model.js";
import type { Budget } from "../core/session/records.js";
import { UsageError } from "./errors.js";
import type { UserSettings } from "./settings-file.js";

/** The values of the options that commands share. */
export interface Options {
  /** From the settings file. */
  user?: UserSettings;
  store?: string;
  session?: string;
  lane?: string;
  runId?: string;
  model?: string;
  baseUrl?: string;
  contextWindow?: number;
  price?: ModelOptions["price"];
  body?: JsonObject;
  providerTool?: JsonObject[];
  thinking?: ThinkingLevel;
  systemPrompt?: string;
  cwd?: string;
  tools?: string[];
  skills?: string[];
  extension?: string[];
  /** False with `--no-extensions`. */
  extensions?: boolean;
  without?: Requirement[];
  mcp?: string[];
  env?: string[];
  sandbox?: boolean;
  sandboxNetwork?: boolean;
  yes?: boolean;
  json?: boolean;
  by?: string;
  args?: JsonObject;
  wait?: boolean;
  attach?: string[];
  context?: unknown;
  deferred?: boolean;
  outputSchema?: string;
  skill?: string;
  template?: string;
  maxTurns?: number;
  maxTokens?: number;
  maxDollars?: number;
}

/** Parses an option that is a whole number above zero. */
export function count(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above zero.");
  return Number(text);
}

function dollars(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError("It must be a number, such as 0.50.");
  return Number(text);
}

function price(text: string): Options["price"] {
  const [input, output, cacheRead, cacheWrite, extra] = text.split(",").map((part) => dollars(part.trim()));
  if (input !== undefined && output !== undefined && extra === undefined)
    return { input, output, cacheRead, cacheWrite };
  throw new InvalidArgumentError("Write IN,OUT or IN,OUT,READ,WRITE, such as 3,15.");
}

/** Parses a date and time, which without a zone is on this machine's clock. */
export function time(text: string): number {
  const [, day, clock = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d\S*))?$/i.exec(text.trim()) ?? [];
  const parsed = Date.parse(`${day}T${clock.toUpperCase()}`);
  // `Date` would take 30 February for a day in March.
  if (parsed && new Date(day as string).toISOString().startsWith(day as string)) return parsed;
  throw new InvalidArgumentError("Write a date and time such as 2030-05-01T09:00, or with a zone, 2030-05-01T09:00Z.");
}

/** Parses JSON that was typed. The complaint does not quote it, since it may hold a credential. */
export function parseJson(text: string, what: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new UsageError(`${what} is not valid JSON.`);
  }
  const rounded = inexactInteger(text);
  if (rounded)
    throw new UsageError(`${what} has the integer ${rounded}, which would be rounded. Write it as a string.`);
  return value;
}

const jsonObject = (flag: string) => (text: string) => {
  const value = parseJson(text, flag);
  if (isObject(value)) return value;
  throw new UsageError(`${flag} must be a JSON object.`);
};

/** An empty value is most often a shell variable that was not set, and must not fall back to a default. */
function filled(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("It is empty.");
  return text;
}

const repeatable = (text: string, earlier: string[] = []) => [...earlier, filled(text)];
const variable = (text: string, earlier?: string[]) => {
  // The complaint must not quote the value.
  if (text.includes("="))
    throw new UsageError("--env takes a variable's name alone. Set its value in the environment.");
  if (process.env[filled(text)] === undefined) throw new UsageError(`--env ${text}: that variable is not set.`);
  return repeatable(text, earlier);
};
const list = (text: string, earlier: string[] = []) => [...earlier, ...text.split(/[,\s]+/).filter(Boolean)];

function requirements(text: string, earlier?: string[]): string[] {
  const names = list(text, earlier);
  if (names.every((name) => ["extensions", "guard", "shell", "files"].includes(name))) return names;
  throw new InvalidArgumentError("The choices are extensions, guard, shell and files.");
}

/** An option with a value, which by default is any text but none. */
export const valued = (flags: string, help: string, parse: (text: string, earlier: never) => unknown = filled) =>
  new Option(flags, help).argParser(parse as (text: string, earlier: unknown) => unknown);

/** The options that commands share, by name. */
export const OPTION = {
  store: valued("--store <store>", "sqlite:FILE, jsonl:DIR, postgres://… or memory (default: SQLite in ~/.belay)").env(
    "BELAY_STORE",
  ),
  session: valued("--session <id>", "the session (default: a new one)"),
  existingSession: valued("--session <id>", "the session, as `belay sessions` lists it").makeOptionMandatory(),
  anySession: valued("--session <id>", "the session, as `belay sessions` lists it"),
  continue: new Option("-c, --continue", "the newest session that worked in this directory").conflicts("session"),
  importedSession: valued("--session <id>", "the new session (default: the id in the file)"),
  lane: valued("--lane <name>", "the lane"),
  by: valued("--by <name>", "who answers, for the record"),
  json: new Option("--json", "print JSON"),

  model: valued("--model <provider/id>", "anthropic/ID, openai/ID or openai-compatible/ID"),
  baseUrl: valued("--base-url <url>", "where the model is served"),
  contextWindow: valued("--context-window <tokens>", "the size of the model's window", count),
  price: valued("--price <in,out>", "dollars for a million tokens: in, out, and optionally cache read, write", price),
  body: valued("--body <json>", "extra fields of each request, such as temperature", jsonObject("--body")),
  providerTool: valued(
    "--provider-tool <json>",
    "a tool that the provider runs, in its own terms (repeatable)",
    (text, earlier: unknown[] = []) => [...earlier, jsonObject("--provider-tool")(text)],
  ),
  thinking: new Option("--thinking <level>", "how hard the model thinks").choices(THINKING_LEVELS),
  systemPrompt: valued("--system-prompt <text>", "replaces the default system prompt"),
  cwd: valued("--cwd <dir>", "where the tools work (default: here)"),
  tools: valued("--tools <a,b>", "which of read, write, edit, bash, grep, find, ls and ask_user to offer", list),
  skills: valued("--skills <dir>", "another directory of skills (repeatable)", repeatable),
  extension: valued("--extension <file>", "a JavaScript or TypeScript extension (repeatable)", repeatable),
  noExtensions: new Option("--no-extensions", "go on without an extension that the session ran with"),
  without: valued("--without <what>", "go on without its host's guard, shell or files (repeatable)", requirements),
  mcp: valued("--mcp <file>", "a JSON file of mcpServers (repeatable)", repeatable),
  env: valued("--env <name>", "let commands see this variable, though it looks secret (repeatable)", variable),
  sandbox: new Option("--sandbox", "confine commands to the working directory, with no network (Linux)"),
  sandboxNetwork: new Option("--sandbox-network", "the same, but with the network"),
  noSandbox: new Option("--no-sandbox", "go on without the sandbox of the session or the settings file"),
  yes: new Option("-y, --yes", "run write, edit and bash without asking"),

  runId: valued("--run-id <id>", "makes the command safe to repeat on the same session"),
  wait: new Option("--wait", "stay through timers, outages and deferred replies"),
  args: valued("--args <json>", "all the arguments that the call is to run with instead", jsonObject("--args")),
  call: valued("--call <id>", "answer only this call's open wait"),
  signalId: valued("--id <id>", "makes the signal safe to repeat"),
  attach: valued("--attach <file>", "an image, a PDF or a text file (repeatable)", repeatable).conflicts([
    "skill",
    "template",
  ]),
  context: valued("--context <json>", "JSON for the run's tools and hooks, which no model sees", (text) =>
    parseJson(text, "--context"),
  ),
  deferred: new Option("--deferred", "use the provider's batch or background API, and suspend"),
  outputSchema: valued("--output-schema <file>", "answer in JSON that fits this JSON Schema"),
  skill: valued("--skill <name>", "start with this skill's instructions").conflicts("template"),
  template: valued("--template <name>", "fill in this template, with the prompt as its arguments"),

  maxTurns: valued("--max-turns <n>", "suspend the run at this many turns (default: 200)", count),
  maxTokens: valued("--max-tokens <n>", "suspend the run at this many tokens", count),
  maxDollars: valued("--max-dollars <n>", "suspend the run at this cost", dollars),
};

const pick = (...names: (keyof typeof OPTION)[]) => names.map((name) => OPTION[name]);

/** The options that `equip` reads, besides the store and the session. */
export const AGENT_OPTIONS = [
  ...pick("model", "baseUrl", "contextWindow", "price", "body", "providerTool", "thinking", "systemPrompt"),
  ...pick("cwd", "tools", "skills", "extension", "noExtensions", "without", "mcp", "env"),
  ...pick("sandbox", "sandboxNetwork", "noSandbox", "yes"),
];

/** The options of one prompt. */
export const PROMPT_OPTIONS = pick("runId", "attach", "context", "deferred", "outputSchema", "skill", "template");

/** The options that {@link budgetOf} reads. */
export const BUDGET_OPTIONS = pick("maxTurns", "maxTokens", "maxDollars");

/** The limits that were given. */
export function budgetOf({ maxTurns, maxTokens, maxDollars }: Options): Budget {
  return { turns: maxTurns, tokens: maxTokens, dollars: maxDollars };
}
