import { type ContentBlock, textOf } from "../core/ports/index.js";
import type { Entry } from "../core/session/entries.js";
import { nameOf } from "../core/setup/models.js";
import type { LaneStatus } from "../core/state/status.js";
import type { QueuedPrompt } from "../pool/queued-prompts.js";
import { counted, describeCall, localTime } from "./describe.js";
import { coloursOf, oneLine, safe } from "./terminal.js";
import { waitOf } from "./waits.js";

const { bold, cyan, dim, red } = coloursOf(process.stdout);

/** A prompt with a skill's name in place of its instructions, which are for the model. */
export function brief(prompt: string): string {
  return prompt.replace(/^<skill name="([^"]*)".*\n<\/skill>\s*/s, "/$1 ");
}

function attachmentLabel(block: ContentBlock): string {
  return block.type === "text" ? "" : ` [${block.type === "file" ? (block.name ?? "file") : "image"}]`;
}

/** An entry as safe lines for a person to read. A tool's result is cut to one line. */
export function entryLines(entry: Entry, drawReply = safe): string[] {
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
      if (block.type === "providerTool") return dim(`→ ${safe(block.text)}`);
      return block.type === "text" ? drawReply(block.text.trim()) : [];
    });
  }
  if (message.role === "user" && message.resultOf) {
    // The first block only tells the model where the rest is from.
    return [dim(oneLine(`← ${message.resultOf.toolName}: ${textOf(message.content.slice(1))}`, 200))];
  }
  const text = textOf(message.content) + message.content.map(attachmentLabel).join("");
  if (message.role === "user") return [`\n${cyan("›")} ${bold(safe(brief(text)).replaceAll("\n", "\n  "))}\n`];
  return [message.isError ? red(`  ✗ ${oneLine(text, 200)}`) : dim(`  ${oneLine(text)}`)];
}

/** What an open operation waits for, as safe lines. */
export function waitingLines({ lane, operation }: LaneStatus): string[] {
  if (!operation) return [];
  const wait = waitOf(operation);
  const running = operation.calls.find(({ replay }) => replay);
  const lines = wait?.lines ?? [
    `${operation.kind} at work, or cut off${running ? `, in: ${describeCall(running, 60)}` : ""}`,
  ];
  const label = operation.ownerLane === undefined ? lane : "background";
  return lines.map((line) => (lane === "main" ? line : `[${oneLine(label, 40)}] ${line}`));
}

/** A prompt that waits in a pool, as a safe line. */
export function queuedLine({ lane, runId, text, at }: QueuedPrompt): string {
  const when = at === undefined ? "queued" : `scheduled for ${localTime(at, true)}`;
  return oneLine(`${lane === "main" ? "" : `[${lane}] `}run ${runId}, ${when}${text && `: ${brief(text)}`}`, 200);
}
