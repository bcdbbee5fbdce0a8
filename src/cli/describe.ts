import type { Usage } from "../core/ports/index.js";
import type { CallInfo } from "../core/session/records.js";
import { tokensOf } from "../core/values/usage.js";
import { oneLine } from "./terminal.js";

/** The argument that says the most about a call of each built-in tool. */
const SUBJECT = new Map([
  ...["read", "write", "edit", "ls"].map((tool) => [tool, "path"] as const),
  ...["grep", "find"].map((tool) => [tool, "pattern"] as const),
  ["bash", "command"],
]);

/** A call, as one safe line. */
export function describeCall({ toolName, args }: Omit<CallInfo, "callId">, width?: number): string {
  const subject = args[SUBJECT.get(toolName) ?? ""];
  const all = Object.keys(args).length > 0 ? JSON.stringify(args) : "";
  return oneLine(`${toolName} ${typeof subject === "string" ? subject : all}`, width);
}

/** A number with its noun. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Tokens and, if it is known, their cost. */
export function describeUsage(usage: Usage): string {
  const { cost } = usage;
  const tokens = counted(tokensOf(usage), "token");
  return cost ? `${tokens}, $${cost.toFixed(cost < 1 ? 4 : 2)}` : tokens;
}

/** A time on this machine's clock, to the minute or the second. */
export function localTime(time: number, seconds = false): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  if (Number.isNaN(shifted.getTime())) return "the far future";
  return shifted
    .toISOString()
    .slice(0, seconds ? -5 : -8)
    .replace("T", " ");
}
