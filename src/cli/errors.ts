import { note } from "./terminal.js";

/** The exit statuses. */
export const EXIT = { completed: 0, failed: 1, usage: 2, suspended: 3, aborted: 130 } as const;

/** The command was written wrongly. Anything else that is thrown exits with `failed`. */
export class UsageError extends Error {}

/** What can be done about an error at the terminal, by its code. */
const ADVICE: Record<string, string> = {
  model_missing: "Give --model PROVIDER/ID to choose a model, and --base-url URL for its server.",
  tool_missing: "Name its --extension, --mcp or --tools again.",
  requirement_missing:
    "Go on where it ran, or give it: --extension FILE, --system-prompt TEXT. To do without: --no-extensions, --without guard,shell,files.",
  price_unknown: "Use --max-tokens instead.",
  session_locked: "`belay show` works meanwhile.",
};

/** What was thrown, or an outcome's error, as one line. */
export function explain(thrown: unknown): string {
  const { message = String(thrown), code = "" } = (thrown ?? {}) as { message?: string; code?: string };
  const advice = Object.hasOwn(ADVICE, code) ? ` ${ADVICE[code]}` : "";
  return `${message}${advice}`.replace(/\s*\n\s*/g, " ");
}

/** Prints an error, with its stack only if `BELAY_DEBUG` is set, and returns the exit status for it. */
export function reportError(thrown: unknown): number {
  note(`belay: ${explain(thrown)}`);
  if (process.env.BELAY_DEBUG && thrown instanceof Error) note(thrown.stack ?? "");
  const misused = thrown instanceof UsageError || (thrown as { code?: unknown })?.code === "invalid_argument";
  return misused ? EXIT.usage : EXIT.failed;
}
