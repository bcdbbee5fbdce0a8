import { note } from "./terminal.js";

/** The exit statuses. */
export const EXIT = { completed: 0, failed: 1, usage: 2, suspended: 3, aborted: 130 } as const;

/** The command was written wrongly. Anything else that is thrown exits with `failed`. */
export class UsageError extends Error {}

/** The library's advice names its own functions. This is the same advice for a command line. */
const ADVICE: [RegExp, string][] = [
  [/Pass it in `models`, or choose another with setModel\./, "Choose another with --model."],
  [/Add it, or abort\./, "Name its --extension, --mcp or --tools again, or abort the run."],
  [/Give the model a price, or budget in tokens\./, "Use --max-tokens instead."],
  [/Close that one, or open it read-only\./, "Wait for that process or stop it. `belay show` works meanwhile."],
  [/Give baseURL or --base-url\./, "Give --base-url."],
  [/,? or (pass |the )?apiKey( that you pass)?/, ""],
];

/** What was thrown, or an outcome's error, as one line. */
export function explain(thrown: unknown): string {
  const message = String((thrown as Partial<Error> | undefined)?.message ?? thrown);
  return ADVICE.reduce((text, [library, ours]) => text.replace(library, ours), message).replace(/\s*\n\s*/g, " ");
}

/** Prints an error, with its stack only if `BELAY_DEBUG` is set, and returns the exit status for it. */
export function reportError(thrown: unknown): number {
  note(`belay: ${explain(thrown)}`);
  if (process.env.BELAY_DEBUG && thrown instanceof Error) note(thrown.stack ?? "");
  const misused = thrown instanceof UsageError || (thrown as { code?: unknown })?.code === "invalid_argument";
  return misused ? EXIT.usage : EXIT.failed;
}
