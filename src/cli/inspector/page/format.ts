import type { Usage } from "../../../core/ports/index.js";
import { tokensOf } from "../../../core/values/usage.js";

const numbers = new Intl.NumberFormat("en");

export const count = (value: number) => numbers.format(value);
export const dollars = (cost: number) => `$${cost.toFixed(cost >= 1 ? 2 : 4)}`;

export function usageText(usage: Usage | undefined): string {
  if (!usage || tokensOf(usage) === 0) return "";
  return `${count(tokensOf(usage))} tokens${usage.cost === null ? "" : ` · ${dollars(usage.cost)}`}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, ms)} ms`;
  if (ms < 120_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 7_200_000 ? `${Math.round(ms / 60_000)} min` : `${count(Math.round(ms / 3_600_000))} h`;
}
