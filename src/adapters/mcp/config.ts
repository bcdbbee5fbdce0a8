import { readFile } from "node:fs/promises";
import { z } from "zod";
import { AgentHarnessError, messageOf } from "../../core/ports/index.js";
import { isObject } from "../../core/ports/is-object.js";

/** Where a server is. */
export type Address =
  | { type: "stdio"; command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { type: "http" | "sse"; url: URL; headers: Record<string, string> };

/** One server's entry, checked and with its variables filled in. */
export interface Server {
  address: Address;
  timeoutMs?: number;
  readOnly: true | string[];
  autoApprove: true | string[];
  disabledTools: string[];
  enabledTools: true | string[];
  /** Takes the entry's secrets out of an error message, which may be stored or shown to a model. */
  redact(text: string): string;
}

const text = z.union([z.string(), z.number(), z.boolean()], "expected a string").transform(String);
const names = z.array(z.string());
const selection = z.union([z.boolean(), names], "expected true or a list of tool names").transform((on) => on || []);
const TIME = "expected seconds, or milliseconds if above 3600";
/** Some programs count seconds and others milliseconds, and no call may take more than 3600 seconds. */
const toMs = (timeout: number) => (timeout > 3600 ? timeout : timeout * 1000);
const entrySchema = z.object({
  type: z
    .string()
    .transform((type) => type.toLowerCase().replace(/^streamable[-_]?/, ""))
    .pipe(z.enum(["stdio", "http", "sse"]))
    .optional(),
  command: z.string().optional(),
  args: z.array(text).default([]),
  env: z.record(z.string(), text).default({}),
  cwd: z.string().optional(),
  url: z.string().optional(),
  headers: z.record(z.string(), text).default({}),
  disabled: z.boolean().default(false),
  enabled: z.boolean().default(true),
  timeout: text.pipe(z.coerce.number<string>(TIME).positive(TIME)).transform(toMs).optional(),
  readOnly: selection.default([]),
  autoApprove: selection.default([]),
  disabledTools: names.default([]),
  enabledTools: names.default(["*"]).transform((list) => list.includes("*") || list),
});

/** Each field by its name in lower case, and by what other programs' files call it. */
const FIELDS = new Map([
  ...Object.keys(entrySchema.shape).map((field) => [field.toLowerCase(), field] as const),
  ["transport", "type"],
  ["serverurl", "url"],
  ["httpurl", "url"],
  ["alwaysallow", "autoApprove"],
  ["excludetools", "disabledTools"],
  ["includetools", "enabledTools"],
  ["allowedtools", "enabledTools"],
  ["tools", "enabledTools"],
]);
/** Other programs have fields of their own, but to ignore one like this would offer tools that were meant to be off. */
const RESTRICTION = /tools$|disab|exclu|deny|block/i;
const VARIABLE = /\$\{(?:env:)?(\w+|input:[\w-]+)(?::-([^}]*))?\}/g;
const SECRET_NAME = /auth|key|token|secret|pass|cookie/i;
/** Anything shorter is as likely to be a port or a word. */
const MIN_SECRET_LENGTH = 8;

/** The names and unchecked entries of the servers in a configuration, or in the file at a path. */
export async function readEntries(source: unknown): Promise<[string, unknown][]> {
  const config = typeof source === "string" ? await readJson(source) : source;
  const servers = isObject(config) ? (config.mcpServers ?? config.servers) : undefined;
  if (!isObject(servers)) {
    const what = typeof source === "string" ? `The MCP file ${source}` : "The MCP configuration";
    const shape = '{ "mcpServers": { "NAME": { "command": "…" } } }';
    throw new AgentHarnessError("invalid_argument", `${what} has no "mcpServers" object. Write it as ${shape}.`);
  }
  return Object.entries(servers);
}

async function readJson(file: string): Promise<unknown> {
  const refusal = (cause: string) => new AgentHarnessError("invalid_argument", `The MCP file ${file} ${cause}`);
  const bytes = await readFile(file).catch((error) => {
    throw refusal(`could not be read (${messageOf(error)}). Check its path.`);
  });
  let json = "";
  try {
    json = plainJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    return JSON.parse(json);
  } catch (error) {
    // The parser's own message quotes the file, which holds secrets.
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const where = position ? ` at line ${json.slice(0, Number(position)).split("\n").length}` : "";
    throw refusal(`is not valid JSON${where}. Save it as UTF-8, with plain quotes, and \\\\ for each backslash.`);
  }
}

/** Blanks out the comments and trailing commas that editors allow in such files. Every position stays as it was. */
function plainJson(json: string): string {
  const blank = (match: string) => (match.startsWith('"') ? match : match.replace(/./g, " "));
  return json
    .replace(/"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?\*\//g, blank)
    .replace(/"(?:[^"\\\n]|\\.)*"|,(?=\s*[\]}])/g, blank);
}

/** Checks one server's entry and fills in its variables, unless it is switched off. Throws, saying what to mend. */
export function parseServer(raw: unknown, variables: Record<string, string | undefined>): Server | undefined {
  if (!isObject(raw)) throw new Error('Its entry is not an object. Give it a "command" or a "url".');
  const fieldOf = (key: string) => FIELDS.get(key.toLowerCase().replace(/[-_\s]/g, ""));
  const given = Object.entries(raw).filter(([, value]) => value !== null);
  const fields = Object.fromEntries(given.map(([key, value]) => [fieldOf(key), value]));
  if (fields.disabled === true || fields.enabled === false) return undefined;
  const [unknown] = given.find(([key]) => !fieldOf(key) && RESTRICTION.test(key)) ?? [];
  if (unknown)
    throw new Error(`Its entry has no field "${unknown}". Use "disabled", "disabledTools" or "enabledTools".`);
  const parsed = entrySchema.safeParse(fields);
  if (!parsed.success) {
    const issues = parsed.error.issues.map(({ path, message }) => `"${path.join(".")}": ${message}`);
    throw new Error(`Mend its entry. ${issues.join("; ")}.`);
  }
  const { command, url, cwd, timeout, readOnly, autoApprove, disabledTools, enabledTools, ...entry } = parsed.data;

  const secrets = new Map<string, string>();
  const expand = (template: string) =>
    template.replace(VARIABLE, (whole, name: string, fallback?: string) => {
      const value = variables[name];
      if (value) secrets.set(value, whole);
      const result = value || (fallback ?? value);
      if (result === undefined) throw new Error(`Its entry uses ${whole}, which is not set in the environment.`);
      return result;
    });
  const expandAll = (record: Record<string, string>) => {
    const expanded = Object.entries(record).map(([name, value]) => [name, expand(value)] as const);
    for (const [name, value] of expanded)
      if (SECRET_NAME.test(name)) secrets.set(value.replace(/^\w+ /, ""), "[hidden]");
    return Object.fromEntries(expanded);
  };

  if (command && url && !entry.type) throw new Error('Its entry has both a "command" and a "url". Remove one.');
  const type = entry.type ?? (url ? "http" : "stdio");
  let address: Address;
  if (type === "stdio") {
    if (!command) throw new Error('Its entry names no server. Give it a "command", or a "url" with the type "http".');
    const args = entry.args.map(expand);
    address = { type, command: expand(command), args, env: expandAll(entry.env), cwd: cwd && expand(cwd) };
  } else {
    address = { type, url: httpUrl(expand(url ?? "")), headers: expandAll(entry.headers) };
    for (const [name, value] of address.url.searchParams) if (SECRET_NAME.test(name)) secrets.set(value, "[hidden]");
  }

  const hidden = [...secrets].filter(([secret]) => secret.length >= MIN_SECRET_LENGTH);
  hidden.sort(([a], [b]) => b.length - a.length);
  const redact = (message: string) => hidden.reduce((rest, [secret, mask]) => rest.split(secret).join(mask), message);
  return { address, timeoutMs: timeout, readOnly, autoApprove, disabledTools, enabledTools, redact };
}

function httpUrl(href: string): URL {
  if (!/^https?:\/\//i.test(href) || !URL.canParse(href)) {
    throw new Error('Its "url" is not a URL that starts with http:// or https://.');
  }
  const url = new URL(href);
  if (url.username || url.password) throw new Error('Its "url" holds credentials. Move them to "headers".');
  return url;
}
