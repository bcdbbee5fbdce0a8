import type { Usage } from "../../../core/ports/index.js";
import { tokensOf } from "../../../core/values/usage.js";
import { el } from "./element.js";
import { count, dollars } from "./format.js";
import type { SessionData } from "./session-data.js";

/** Draws the session's tokens and cost: every reply, failed attempt and summary, once. */
export function totalsTable({ entries, activities }: SessionData): HTMLElement {
  const usages: Usage[] = [];
  for (const entry of entries) {
    const usage = entry.type === "message" && entry.message.role === "assistant" && entry.message.usage;
    if (usage) usages.push(usage);
  }
  for (const { kind, usage, replied } of activities) if (kind === "step" && usage && !replied) usages.push(usage);

  const sum = (pick: (usage: Usage) => number) => usages.reduce((total, usage) => total + pick(usage), 0);
  const priced = usages.filter(({ cost }) => cost !== null).length;
  const cost = dollars(sum((usage) => usage.cost ?? 0));
  const lines = {
    Input: count(sum((usage) => usage.input)),
    Output: count(sum((usage) => usage.output)),
    "Cache read": count(sum((usage) => usage.cacheRead)),
    "Cache write": count(sum((usage) => usage.cacheWrite)),
    Tokens: count(sum(tokensOf)),
    Cost: priced === 0 ? "unknown" : priced < usages.length ? `at least ${cost}` : cost,
  };
  return el("dl", "", ...Object.entries(lines).flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]));
}
