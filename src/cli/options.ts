import { InvalidArgumentError, Option } from "commander";
import type { Price } from "../adapters/models/catalogue.js";
import type { Requirement } from "../agent/requirements.js";
import { isObject } from "../core/ports/is-object.js";
import { inexactInteger } from "../core/ports/json-text.js";
import type { JsonObject } from "../core/ports/messages.js";
import { THINKING_LEVELS, type ThinkingLevel } from "../core/ports/model.js";
import type { Budget } from "../core/session/records.js";
import { UsageError } from "./errors.js";
import type { UserSettings } from "./settings-file.js";

/** Parses an option that is a whole number above zero. */
export function count(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a whole number above zero.");
  return Number(text);
}

function dollars(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError("It must be a number, such as 0.50.");
  return Number(text);
}

function price(text: string): Price {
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

const jsonObject =
  (flag: string) =>
  (text: string): JsonObject => {
    const value = parseJson(text, flag);
    if (isObject(value)) return value as JsonObject;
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

function requirements(text: string, earlier?: string[]): Requirement[] {
  const names = list(text, earlier);
  if (names.every((name) => ["extensions", "guard", "shell", "files"].includes(name))) return names as Requirement[];
  throw new InvalidArgumentError("The choices are extensions, guard, shell and files.");
}

/** An option, and the type of its value. */
type Typed<Value> = Option & { value?: Value };

/** An option with a value, which by default is any text but none. */
export const valued = <Value = string>(flags: string, help: string, parse?: (text: string, earlier: never) => Value) =>
  new Option(flags, help).argParser((parse ?? filled) as () => unknown) as Typed<Value>;

export const flag = (flags: string, help: string): Typed<boolean> => new Option(flags, help);

/** The options that `equip` reads, besides the store and the session. */
export const AGENT = {
  model: valued("--model <provider/id>", "anthropic/ID, openai/ID or openai-compatible/ID"),
  baseUrl: valued("--base-url <url>", "where the model is served"),
  contextWindow: valued("--context-window <tokens>", "the size of the model's window", count),
  price: valued("--price <in,out>", "dollars for a million tokens: in, out, and optionally cache read, write", price),
  body: valued("--body <json>", "extra fields of each request, such as temperature", jsonObject("--body")),
  providerTool: valued(
    "--provider-tool <json>",
    "a tool that the provider runs, in its own terms (repeatable)",
    (text, earlier: JsonObject[] = []) => [...earlier, jsonObject("--provider-tool")(text)],
  ),
  thinking: new Option("--thinking <level>", "how hard the model thinks").choices(
    THINKING_LEVELS,
  ) as Typed<ThinkingLevel>,
  systemPrompt: valued("--system-prompt <text>", "replaces the default system prompt"),
  cwd: valued("--cwd <dir>", "where the tools work (default: here)"),
  tools: valued("--tools <a,b>", "which of read, write, edit, bash, grep, find, ls and ask_user to offer", list),
  skills: valued("--skills <dir>", "another directory of skills (repeatable)", repeatable),
  extension: valued("--extension <file>", "a JavaScript or TypeScript extension (repeatable)", repeatable),
  extensions: flag("--no-extensions", "go on without an extension that the session ran with"),
  without: valued("--without <what>", "go on without its host's guard, shell or files (repeatable)", requirements),
  mcp: valued("--mcp <file>", "a JSON file of mcpServers (repeatable)", repeatable),
  env: valued("--env <name>", "let commands see this variable, though it looks secret (repeatable)", variable),
  sandbox: flag("--sandbox", "confine commands to the working directory, with no network (Linux)"),
  sandboxNetwork: flag("--sandbox-network", "the same, but with the network"),
  noSandbox: flag("--no-sandbox", "go on without the sandbox of the session or the settings file"),
  yes: flag("-y, --yes", "run write, edit and bash without asking"),
};

/** The options of one prompt. */
export const PROMPT = {
  runId: valued("--run-id <id>", "makes the command safe to repeat on the same session"),
  attach: valued("--attach <file>", "an image, a PDF or a text file (repeatable)", repeatable),
  context: valued("--context <json>", "JSON for the run's tools and hooks, which no model sees", (text) =>
    parseJson(text, "--context"),
  ),
  deferred: flag("--deferred", "use the provider's batch or background API, and suspend"),
  outputSchema: valued("--output-schema <file>", "answer in JSON that fits this JSON Schema"),
};

/** The options that {@link budgetOf} reads. */
export const BUDGET = {
  maxTurns: valued("--max-turns <n>", "suspend the run at this many turns (default: 200)", count),
  maxTokens: valued("--max-tokens <n>", "suspend the run at this many tokens", count),
  maxDollars: valued("--max-dollars <n>", "suspend the run at this cost", dollars),
};

/** The other options that several commands have. */
export const SHARED = {
  store: valued("--store <store>", "sqlite:FILE, jsonl:DIR, postgres://… or memory (default: SQLite in ~/.belay)").env(
    "BELAY_STORE",
  ),
  session: valued("--session <id>", "the session (default: a new one)"),
  continue: flag("-c, --continue", "the newest session that worked in this directory").conflicts("session"),
  lane: valued("--lane <name>", "the lane"),
  json: flag("--json", "print JSON"),
  wait: flag("--wait", "stay through timers, outages and deferred replies"),
  by: valued("--by <name>", "who answers, for the record"),
  args: valued("--args <json>", "all the arguments that the call is to run with instead", jsonObject("--args")),
  reason: valued("--reason <text>", "what to tell the model of a refusal", String),
  call: valued("--call <id>", "answer only this call's open wait"),
  id: valued("--id <id>", "makes the signal safe to repeat"),
};

/** The values of some options. */
export type ValuesOf<Table> = { [Name in keyof Table]?: Table[Name] extends Typed<infer Value> ? Value : never };

/** The values of the options that commands share, and the user's settings file. */
export type Options = ValuesOf<typeof AGENT & typeof PROMPT & typeof BUDGET & typeof SHARED> & { user?: UserSettings };

/** The limits that were given. */
export function budgetOf({ maxTurns, maxTokens, maxDollars }: Options): Budget {
  return { turns: maxTurns, tokens: maxTokens, dollars: maxDollars };
}
