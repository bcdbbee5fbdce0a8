import { createInterface } from "node:readline";
import { note } from "./terminal.js";

/** Asks until `read` takes a line. Undefined if there is nobody to ask, or they leave. */
export async function readOnTerminal<T>(
  prompt: string,
  read: (line: string) => T | undefined,
  signal?: AbortSignal,
): Promise<T | undefined> {
  if (!process.stdin.isTTY || !process.stderr.isTTY || process.stdin.readableEnded || signal?.aborted) return undefined;
  process.stderr.write(prompt);
  // The terminal stays in its own line mode, where Ctrl-C is a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    for await (const line of lines) {
      const answer = read(line.trim());
      if (answer !== undefined) return answer;
      process.stderr.write(prompt);
    }
    note("");
    return undefined;
  } finally {
    lines.close();
  }
}

/** Asks until the user gives one of the choices, or its first letter. */
export function askOnTerminal<Choice extends string>(
  question: string,
  choices: readonly Choice[],
  signal?: AbortSignal,
) {
  const prompt = `${question} ${choices.map((choice) => `[${choice[0]}]${choice.slice(1)}`).join(", ")}: `;
  const read = (line: string) => choices.find((choice) => [choice, choice[0]].includes(line.toLowerCase()));
  return readOnTerminal(prompt, read, signal);
}
