import type { Instructions } from "./resources/index.js";

/** The system prompt of an agent that works in a directory. It holds nothing that changes, so that caches hit. */
export function defaultSystemPrompt(cwd: string): string {
  return [
    `You are an agent that works in the directory ${cwd}.`,
    "Use your tools to find things out and to get them done. Read a file before you change it, and check your work.",
    "Be brief, and say plainly what you did and what you could not do.",
  ].join("\n");
}

/** The `AGENTS.md` files, as they follow the system prompt. */
export function instructionsText(instructions: readonly Instructions[]): string {
  return instructions.map(({ path, text }) => `\n\nInstructions from ${path}:\n\n${text}`).join("");
}
