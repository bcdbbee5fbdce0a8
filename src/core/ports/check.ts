import { AgentHarnessError } from "./errors.js";
import { isObject } from "./is-object.js";

/** Refuses a call with `invalid_argument` unless `condition` holds. */
export function check(condition: unknown, message: string): asserts condition {
  if (!condition) throw new AgentHarnessError("invalid_argument", message);
}

/** Refuses an option that does not exist, since a misspelt limit or guard would silently be none. */
export function checkFields<Options extends object>(what: string, options: Options, names: readonly string[]): Options {
  const known = `It has ${names.join(", ") || "none"}.`;
  check(isObject(options), `${what} takes an object of options. ${known}`);
  for (const [name, value] of Object.entries(options)) {
    check(value === undefined || names.includes(name), `${what} has no field \`${name}\`. ${known}`);
  }
  return options;
}

/** Refuses a value that is given and is none of the choices. */
export function checkChoice(what: string, value: unknown, choices: readonly unknown[]): void {
  check(value === undefined || choices.includes(value), `${what} must be one of ${choices.join(", ")}.`);
}

/** A century. No wait is longer, and every deadline is a date that a store can index. */
export const MAX_WAIT_MS = 100 * 365 * 86_400_000;

/** Refuses a length of time that is given and could not be waited for. */
export function checkDuration(what: string, ms: unknown): void {
  const isValid = ms === undefined || (typeof ms === "number" && ms >= 0 && ms <= MAX_WAIT_MS);
  check(isValid, `${what} must be a number of milliseconds, from 0 to a hundred years, and is ${String(ms)}.`);
}
