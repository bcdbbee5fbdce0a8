import { createInterface } from "node:readline";
import { note } from "./terminal.js";

/** Asks until the user gives one of the choices, or its first letter. Undefined if there is nobody to ask, or they leave. */
export async function askOnTerminal<Choice extends string>(
  question: string,
  choices: readonly Choice[],
  signal?: AbortSignal,
): Promise<Choice | undefined> {
  if (!process.stdin.isTTY || !process.stderr.isTTY || process.stdin.readableEnded || signal?.aborted) return undefined;
  const prompt = `${question} ${choices.map((choice) => `[${choice[0]}]${choice.slice(1)}`).join(", ")}: `;
  process.stderr.write(prompt);
  // The terminal stays in its own line mode, where Ctrl-C is a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    for await (const line of lines) {
      const typed = line.trim().toLowerCase();
      const choice = choices.find((candidate) => candidate === typed || candidate[0] === typed);
      if (choice) return choice;
      process.stderr.write(prompt);
    }
    note("");
    return undefined;
  } finally {
    lines.close();
  }
}
