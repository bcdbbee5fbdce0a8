import type { Extension } from "../core/harness.js";
import type { Settings } from "./settings.js";

/** What a front end can be told to go on without. */
export type Requirement = "extensions" | "guard" | "shell" | "files";

/** An extension. One that was loaded from a file is known by that file's name. */
export type NamedExtension = Extension & { fileName?: string };

type Need = NonNullable<Settings["requires"]>[number];

/** The code that a front end brings to a session, which cannot be stored. */
export interface Supplied {
  extensions: readonly NamedExtension[];
  needs: Set<Need>;
}

const DESCRIPTIONS: Record<Need, string> = {
  guard: "its host's before_tool hook",
  shell: "its host's shell",
  files: "its host's files",
  systemPrompt: "a system prompt that its host makes",
};

/** What a session requires from now on: what it did before, and what is supplied. */
export function requirementsOf(stored: Settings, { extensions, needs }: Supplied, hasNewPrompt: boolean): Settings {
  const functions = extensions.flatMap(({ fileName, name }) => (fileName ? [] : name));
  const kept = (stored.requires ?? []).filter((need) => need !== "systemPrompt" || !hasNewPrompt);
  const requires = [...new Set([...kept, ...needs])];
  return {
    extensions: [...new Set([...(stored.extensions ?? []), ...extensions.flatMap(({ fileName }) => fileName ?? [])])],
    // A program answers for its own code, and may rename or replace it.
    programExtensions: functions.length > 0 ? functions : stored.programExtensions,
    requires: requires.length > 0 ? requires : undefined,
  };
}

/** Names what a session requires and does not get here. Any extension may be a guard, so none is lost by oversight. */
export function missingFrom(
  { extensions: files = [], programExtensions = [], requires = [] }: Settings,
  { extensions, needs }: Supplied,
  without: readonly string[] = [],
): string | undefined {
  const given = extensions.flatMap(({ fileName, name }) => [fileName, name]);
  const absent = [...new Set([...files, ...programExtensions])].filter((name) => !given.includes(name));
  const missing = [
    ...(without.includes("extensions") ? [] : absent).map((name) =>
      name ? `the extension "${name}"` : "an extension that has no name",
    ),
    ...requires.filter((need) => !needs.has(need) && !without.includes(need)).map((need) => DESCRIPTIONS[need] ?? need),
  ];
  if (missing.length === 0) return undefined;
  return `This session ran with ${missing.join(" and ")}, and does not go on without ${missing.length > 1 ? "them" : "it"}.`;
}
