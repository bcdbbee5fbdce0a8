import type { Usage } from "../ports/index.js";

/** The usage of nothing. */
export function noUsage(): Usage {
  return { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };
}

/** All the tokens of a usage, cached or not. */
export function tokensOf(usage: Usage): number {
  return usage.input + usage.output + usage.cacheRead + usage.cacheWrite;
}

/** Adds to a total. One unknown cost makes the whole cost unknown. */
export function addUsage(total: Usage, usage: Usage): void {
  total.input += usage.input;
  total.output += usage.output;
  total.cacheRead += usage.cacheRead;
  total.cacheWrite += usage.cacheWrite;
  total.cost = total.cost === null || usage.cost === null ? null : total.cost + usage.cost;
}
