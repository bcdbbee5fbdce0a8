import { textOf } from "../core/ports/index.js";
import type { HarnessEvent } from "../core/session/events.js";
import { describeCall } from "./describe.js";
import { explain } from "./errors.js";
import { note, oneLine, safe } from "./terminal.js";

/** The line, if any, that an event is worth to someone who watches a run. */
export function progressLine(event: HarnessEvent): string | undefined {
  switch (event.type) {
    case "tool_start":
      return `→ ${describeCall(event)}`;
    case "tool_end":
      return event.isError ? `✗ ${oneLine(`${event.toolName}: ${gist(textOf(event.content))}`, 200)}` : undefined;
    case "retry":
      return `↻ Trying again in ${(event.delayMs / 1000).toFixed(1)} s: ${oneLine(explain(event.error), 200)}`;
    case "message_end": {
      const calls = event.message.content.flatMap((block) =>
        block.type === "providerTool" ? `→ ${safe(block.text)}` : [],
      );
      return calls.join("\n") || undefined;
    }
    case "background_start":
      return `→ In the background: ${describeCall(event, 80)}`;
    case "concession":
      return `! ${oneLine(event.message, 300)}`;
    case "signal_rejected":
      return `! ${oneLine(`The signal ${event.name} did not fit: ${event.message}`, 300)}`;
    case "compaction_start":
      return "Compacting the conversation…";
    case "handler_error":
      return `! ${oneLine(`${event.handler}: ${event.message}`, 300)}`;
    default:
      return undefined;
  }
}

/** A command's error ends with its status, and any other begins with its cause. */
function gist(error: string): string {
  return /\[([^[\]]+)\]$/.exec(error.slice(-200))?.[1] ?? error;
}

/** Shows a run on stderr. */
export class Progress {
  /** The text of the reply that was last shown live. */
  shown = "";
  #midLine = false;
  #liveLane: string | undefined;

  /** Shows this lane's replies as they are written, the answer among them. */
  follow(lane: string | undefined): void {
    this.#liveLane = lane;
    this.shown = "";
  }

  readonly listener = (event: HarnessEvent): void => {
    const live = event.lane === this.#liveLane;
    if (live && event.type === "message_start") this.shown = "";
    if (event.type === "message_update") {
      const { type, delta } = event.assistantMessageEvent;
      if (!live || type !== "text_delta" || !delta) return;
      process.stderr.write(safe(delta));
      this.shown += delta;
      this.#midLine = !delta.endsWith("\n");
    } else if (event.type === "message_end") {
      this.endLine();
      const { content } = event.message;
      const aside = content.some(({ type }) => type === "toolCall") ? textOf(content).trim() : "";
      if (aside && !(live && this.shown)) note(aside);
    }
    const line = progressLine(event);
    if (line === undefined) return;
    this.endLine();
    note(event.lane === "main" ? line : `[${event.lane}] ${line}`, "dim");
  };

  endLine(): void {
    if (this.#midLine) note("");
    this.#midLine = false;
  }
}
