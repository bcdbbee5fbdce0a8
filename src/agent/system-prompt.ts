import type { HarnessOptions } from "../core/harness.js";
import type { Instructions } from "./resources/index.js";

type SystemPrompt = NonNullable<HarnessOptions["systemPrompt"]>;

/** The system prompt of an agent that works in a directory. It holds nothing that changes, so that caches hit. */
export function defaultSystemPrompt(cwd: string): string {
  return [
    `You are an agent that works in the directory ${cwd}.`,
    "Use your tools to find things out and to get them done. Read a file before you change it, and check your work.",
    "Be brief, and say plainly what you did and what you could not do.",
  ].join("\n");
}

/** A system prompt, followed by the `AGENTS.md` files and then by what may change meanwhile. */
export function withInstructions(
  base: SystemPrompt,
  instructions: readonly Instructions[],
  changing: () => string,
): SystemPrompt {
  const files = instructions.map(({ path, text }) => `\n\nInstructions from ${path}:\n\n${text}`).join("");
  return async (context) => (typeof base === "string" ? base : await base(context)) + files + changing();
}
