import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { PROVIDER_KEY_VARIABLES } from "../adapters/models/get-model.js";
import type { UserDefaults } from "../agent/defaults.js";
import { providerOf } from "../agent/models.js";
import { isObject } from "../core/ports/is-object.js";
import { THINKING_LEVELS, type ThinkingLevel } from "../core/ports/model.js";
import { explain, UsageError } from "./errors.js";

/** The user's own defaults for the commands that they run at a terminal. */
export interface UserSettings extends UserDefaults {
  mcp?: string[];
  extensions?: string[];
}

const isText = (value: unknown): value is string => typeof value === "string" && value.trim() !== "";
const FILES = [
  (value: unknown) => Array.isArray(value) && value.every(isText),
  'a list of files, such as ["a.js"]',
] as const;

function isSandbox(value: unknown): boolean {
  if (!isObject(value)) return typeof value === "boolean";
  const { network = false, readable = [], ...others } = value;
  return typeof network === "boolean" && FILES[0](readable) && Object.keys(others).length === 0;
}

const PROVIDERS = Object.keys(PROVIDER_KEY_VARIABLES);

/** Each key's check, and what it wants. */
const KEYS: Record<keyof UserSettings, readonly [(value: unknown) => boolean, string]> = {
  model: [
    (value) => isText(value) && /^[^/]+\/./.test(value) && PROVIDERS.includes(providerOf(value)),
    `PROVIDER/ID, such as "anthropic/claude-sonnet-4-6". The providers are ${PROVIDERS.join(", ")}`,
  ],
  baseUrl: [(value) => isText(value) && /^https?:$/.test(URL.parse(value)?.protocol ?? ""), "an http or https URL"],
  contextWindow: [(value) => Number.isSafeInteger(value) && (value as number) > 0, "a whole number above zero"],
  thinking: [(value) => THINKING_LEVELS.includes(value as ThinkingLevel), `one of ${THINKING_LEVELS.join(", ")}`],
  sandbox: [isSandbox, 'true, false or an object such as { "network": true, "readable": ["~/sdk"] }'],
  mcp: FILES,
  extensions: FILES,
};

const plain = (key: string) => key.toLowerCase().replace(/[-_]/g, "");

/** Reads the settings file, which is JSON that may have comments. No complaint quotes a value, which may be a secret. */
export function readUserSettings(file: string): UserSettings {
  const text = readText(file);
  const refuse = (offset: number, problem: string) =>
    new UsageError(`${file}, line ${text.slice(0, offset).split("\n").length}: ${problem}`);
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (errors[0]) throw refuse(errors[0].offset, `this is not valid JSON (${printParseErrorCode(errors[0].error)}).`);
  if (tree && tree.type !== "object")
    throw refuse(tree.offset, 'write one object, such as { "model": "PROVIDER/ID" }.');

  const settings: Record<string, unknown> = {};
  const offsets = new Map<string, number>();
  for (const { offset, children } of tree?.children ?? []) {
    const [name, written] = (children as Node[]).map(getNodeValue);
    const key = (Object.keys(KEYS) as (keyof UserSettings)[]).find((known) => plain(known) === plain(name));
    if (!key)
      throw refuse(offset, `there is no key ${JSON.stringify(name)}. The keys are ${Object.keys(KEYS).join(", ")}.`);
    if (offsets.has(key)) throw refuse(offset, `"${key}" is there twice.`);
    offsets.set(key, offset);
    const value = key === "thinking" && isText(written) ? written.trim().toLowerCase() : written;
    if (value === null) continue;
    if (!KEYS[key][0](value)) throw refuse(offset, `"${key}" must be ${KEYS[key][1]}.`);
    const pathOf = (given: string, index: number) => {
      const path = resolve(dirname(file), given.replace(/^~(?=[/\\])/, homedir));
      if (existsSync(path)) return path;
      throw refuse(children?.[1]?.children?.[index]?.offset ?? offset, `"${key}" names ${path}, which does not exist.`);
    };
    settings[key] = Array.isArray(value) ? value.map(pathOf) : value;
  }
  const orphan = ["baseUrl", "contextWindow"].find((key) => key in settings && !settings.model);
  if (orphan) throw refuse(offsets.get(orphan) ?? 0, `"${orphan}" needs "model" too.`);
  return settings;
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    // PowerShell writes UTF-16.
    return new TextDecoder(bytes[0] === 0xff ? "utf-16le" : "utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    throw new UsageError(`${file} cannot be read as text in UTF-8: ${explain(error)}`);
  }
}
