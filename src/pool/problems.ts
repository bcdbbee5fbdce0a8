import { messageOf, type Storage } from "../core/ports/index.js";

/** Something that went wrong in a pool, and will be tried again or was given up on. */
export interface Problem {
  message: string;
  session?: string;
}

const REPEAT_MS = 10_000;

/** While the store is down every poll fails, so a problem is not reported again at once. */
export function reporter(onProblem: (problem: Problem) => void = toStderr) {
  const recent = new Set<string>();
  return (message: string, session?: string): void => {
    const key = JSON.stringify([message, session]);
    if (recent.has(key)) return;
    recent.add(key);
    setTimeout(() => recent.delete(key), REPEAT_MS).unref();
    (async () => onProblem({ message, session }))().catch(() => {});
  };
}

/** The message of anything thrown, fit for a log or an outcome. The application's own errors may quote the store's URL. */
export function describeError(thrown: unknown, { secrets = [] }: Storage): string {
  return secrets.reduce((text, secret) => text.replaceAll(secret, "***"), messageOf(thrown));
}

function toStderr(problem: Problem): void {
  console.error(`belay pool: ${JSON.stringify(problem)}`);
}
