import { type Entry, type LaneStatus, textOf } from "../entry/index.js";
import { counted, describeCall } from "./describe.js";
import { nameOf } from "./settings.js";
import { coloursOf, oneLine, safe } from "./terminal.js";

const { bold, cyan, dim, red } = coloursOf(process.stdout);

/** A prompt with a skill's name in place of its instructions, which are for the model. */
export function brief(prompt: string): string {
  return prompt.replace(/^<skill name="([^"]*)".*\n<\/skill>\s*/s, "/$1 ");
}

/** An entry as safe lines for a person to read. A tool's result is cut to one line. */
export function entryLines(entry: Entry): string[] {
  const aside = (text: string) => [dim(`[${oneLine(text, 200)}]`)];
  switch (entry.type) {
    case "message":
      break;
    case "model_change":
      return aside(`model: ${nameOf(entry.model)}`);
    case "thinking_level_change":
      return aside(`thinking: ${entry.thinkingLevel}`);
    case "active_tools_change":
      return aside(`tools: ${entry.activeTools?.join(", ") ?? "all"}`);
    case "compaction":
      return aside(`compacted from ${counted(entry.tokensBefore, "token")}: ${entry.summary}`);
    case "branch_summary":
      return aside(`from another branch: ${entry.summary}`);
    case "custom":
      return aside(`${entry.customType}: ${JSON.stringify(entry.data)}`);
  }
  const { message } = entry;
  if (message.role === "assistant") {
    if (message.stopReason === "aborted") return aside("aborted");
    return message.content.flatMap((block) => {
      if (block.type === "toolCall") return dim(`→ ${describeCall({ toolName: block.name, args: block.args })}`);
      return block.type === "text" ? safe(block.text.trim()) : [];
    });
  }
  const text = textOf(message.content) + (message.content.some(({ type }) => type === "image") ? " [image]" : "");
  if (message.role === "user") return [`\n${cyan("›")} ${bold(safe(brief(text)).replaceAll("\n", "\n  "))}\n`];
  return [message.isError ? red(`  ✗ ${oneLine(text, 200)}`) : dim(`  ${oneLine(text)}`)];
}

/** What an open operation waits for, as safe lines. */
export function waitingLines({ lane, operation }: LaneStatus): string[] {
  if (!operation) return [];
  const { reason, pending = [], calls, turns, kind } = operation;
  const running = calls.find(({ replay }) => replay);
  const lines = pending.map((call) => `waits for approval of ${call.callId}: ${describeCall(call, 80)}`);
  if (reason === "budget") lines.push(`waits for a higher budget, after ${counted(turns, "turn")}`);
  else if (reason === "deferred") lines.push("waits for the provider's deferred reply");
  else if (reason !== "approval") {
    lines.push(`${kind} at work, or cut off${running ? `, in: ${describeCall(running, 60)}` : ""}`);
  }
  return lines.map((line) => (lane === "main" ? line : `[${oneLine(lane, 40)}] ${line}`));
}
