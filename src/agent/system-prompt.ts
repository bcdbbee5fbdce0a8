import type { HarnessOptions } from "../core/harness.js";
import type { Instructions } from "./resources/index.js";
import type { Settings } from "./settings.js";

type SystemPrompt = NonNullable<HarnessOptions["systemPrompt"]>;

/** The system prompt of an agent that works in a directory. It holds nothing that changes, so that caches hit. */
export function defaultSystemPrompt(cwd: string, sandbox: Settings["sandbox"] = false): string {
  const offline = typeof sandbox === "object" && sandbox.network ? "" : ", and have no network";
  return [
    `You are an agent that works in the directory ${cwd}.`,
    ...(sandbox
      ? [`Commands run in a sandbox. They can write only there and in /tmp, cannot change .git${offline}.`]
      : []),
    "Use your tools to find things out and to get them done. Read a file before you change it, and check your work.",
    "Be brief, and say plainly what you did and what you could not do.",
  ].join("\n");
}

/** A system prompt, followed by the `AGENTS.md` files and then by what may change meanwhile. */
export function withInstructions(
  base: SystemPrompt,
  instructions: readonly Instructions[],
  changing: readonly (() => string)[],
): SystemPrompt {
  const files = instructions.map(({ path, text }) => `\n\nInstructions from ${path}:\n\n${text}`).join("");
  // The harness commits before it calls a function, which would cost every turn a third commit.
  if (typeof base === "string" && changing.length === 0) return base + files;
  return async (context) =>
    (typeof base === "string" ? base : await base(context)) + files + changing.map((part) => part()).join("");
}
