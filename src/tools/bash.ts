import { type ExecutionEnv, type Tool, type ToolContext, toolResult } from "../core/ports/index.js";
import { nothingHappened } from "./change-file.js";
import { parameters } from "./file-tool.js";
import { fitOutput } from "./output.js";
import { terminalText } from "./terminal-text.js";

const DEFAULT_TIMEOUT_SECONDS = 600;
/** Failures and summaries come last, so most of the room goes to the end. */
const END_BYTES = 39_000;
/** How many characters are kept from each end of the output. */
const KEPT = 4_000_000;
const PROGRESS_MS = 100;
const PROGRESS_CHARACTERS = 4000;

/** Runs a command. */
export function bash(env: ExecutionEnv): Tool<{ command: string; timeout?: number }> {
  return {
    name: "bash",
    description:
      "Run a shell command in the working directory, and get its output and errors together. Each call is a new " +
      "shell with empty input. Output over 50 KB is cut and saved to a file. To leave a server running, end the " +
      "command with `> file 2>&1 &`.",
    parameters: parameters(
      { command: { type: "string" } },
      { timeout: { type: "number", exclusiveMinimum: 0, description: `Seconds. Default: ${DEFAULT_TIMEOUT_SECONDS}` } },
    ),
    executionMode: "sequential",
    repeatKey: ({ command }) => command.trim(),
    async execute({ command, timeout = DEFAULT_TIMEOUT_SECONDS }, ctx) {
      if (ctx.signal.aborted) nothingHappened(ctx.signal.reason);
      const output = keepEnds();
      const progress = throttleProgress(ctx);
      const result = await env.exec(command, {
        timeoutMs: Math.ceil(timeout * 1000),
        signal: ctx.signal,
        onOutput(text) {
          output.add(text);
          progress.add(text);
        },
      });
      progress.flush();
      if (!result.ok && result.error.code === "spawn_failed") nothingHappened(result.error);
      if (!result.ok && result.error.code !== "timeout") throw result.error;

      const { text, dropped } = output.finish();
      const shown = await fitOutput(env, terminalText(text), END_BYTES);
      const notes = dropped > 0 ? [`[${dropped} characters in the middle of the output were not saved.]`] : [];
      const failed = !result.ok || result.value.exitCode !== 0;
      if (!result.ok) notes.push(`[Timed out after ${timeout} s and killed. It may have done part of its work.]`);
      else if (failed) notes.push(`[Exit status ${result.value.exitCode}.]`);
      const content = [shown, ...notes].filter(Boolean).join("\n") || "[No output.]";
      return failed ? toolResult({ content, isError: true, uncertain: !result.ok }) : content;
    },
  };
}

/** The start and the end of a stream of any length. The end lives in two generations, so nothing is copied. */
function keepEnds() {
  let start = "";
  let older = "";
  let newer = "";
  let length = 0;
  return {
    add(text: string): void {
      length += text.length;
      const room = KEPT - start.length;
      start += text.slice(0, room);
      newer += text.slice(room);
      if (newer.length >= KEPT) [older, newer] = [newer, ""];
    },
    finish(): { text: string; dropped: number } {
      const end = (older + newer).slice(-KEPT);
      const dropped = length - start.length - end.length;
      return { text: start + (dropped > 0 ? `\n[${dropped} characters dropped.]\n` : "") + end, dropped };
    },
  };
}

/** Reports the output since the last report: the first at once, and then a few times a second. */
function throttleProgress(ctx: ToolContext) {
  let unsent = "";
  let timer: ReturnType<typeof setTimeout> | undefined;
  function send(): void {
    timer = unsent ? setTimeout(send, PROGRESS_MS) : undefined;
    if (unsent) ctx.update({ output: unsent.toWellFormed() });
    unsent = "";
  }
  return {
    add(text: string): void {
      unsent = (unsent + text.slice(-PROGRESS_CHARACTERS)).slice(-PROGRESS_CHARACTERS);
      if (timer === undefined) send();
    },
    flush(): void {
      clearTimeout(timer);
      send();
      clearTimeout(timer);
    },
  };
}
