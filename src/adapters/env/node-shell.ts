import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { basename, delimiter, isAbsolute, join } from "node:path";
import { type ExecOptions, ExecutionError, err, messageOf, ok, type Result } from "../../core/ports/index.js";
import { abortedError, onCutOff } from "./errors.js";

const WINDOWS = process.platform === "win32";
/** How long a command has between SIGTERM and SIGKILL. */
const GRACE_SECONDS = 1;
/** How long to wait for the last output if the watchdog is gone, or there is none. */
const DRAIN_MS = WINDOWS ? 200 : 5000;

/** Node's "pipes" are sockets, and Linux cannot open a socket as /dev/stdout or /dev/stderr. `cat` adds a real one. */
const RELAY = "exec > >(trap '' TERM; exec cat 3<&- 2>/dev/null)";

/**
 * Waits in the command's process group for a line from us. Once the shell has exited we send a marker, and its echo
 * shows where the output ends, even if a background job holds the pipe open. If the line closes instead, because we
 * gave up on the command or were killed, the watchdog ends the group.
 */
const WATCHDOG = `( trap '' TERM; {
  if read -r marker <&3; then printf %s "$marker"
  else exec >/dev/null; kill -TERM 0; sleep ${GRACE_SECONDS}; kill -KILL 0; fi
} 2>/dev/null & )
exec 3<&-`;

interface Launch {
  cwd: string;
  env: Record<string, string>;
  shell?: string;
}

/** Runs a command in a process group of its own, which does not outlive this process while the command runs. */
export async function runCommand(
  command: string,
  { cwd, env, shell = defaultShell() }: Launch,
  options: ExecOptions,
): Promise<Result<{ exitCode: number }, ExecutionError>> {
  const { spawn } = await import("node:child_process");
  if (options.signal?.aborted) return err(abortedError());
  const setUp = WINDOWS ? [] : [basename(shell) === "bash" ? RELAY : "", WATCHDOG];
  const script = [...setUp, 'exec "$0" -c "$1" 2>&1'].join("\n");
  let child: ChildProcess;
  try {
    child = spawn(shell, ["-c", script, shell, command], {
      cwd,
      env,
      detached: !WINDOWS,
      windowsHide: true,
      stdio: ["ignore", "pipe", "ignore", WINDOWS ? "ignore" : "pipe"],
    });
    if (child.pid === undefined) await once(child, "spawn");
  } catch (cause) {
    const message = `Could not start ${shell} in ${cwd}: ${whyNoStart(cause, cwd)}`;
    return err(new ExecutionError("spawn_failed", message, { cause }));
  }
  return supervise(child, options, () => {
    if (WINDOWS) spawn("taskkill", ["/T", "/F", "/PID", `${child.pid}`], { stdio: "ignore" }).on("error", () => {});
    else killGroup(child.pid as number);
  });
}

function supervise(child: ChildProcess, options: ExecOptions, kill: () => void) {
  const output = child.stdout as Socket;
  const watchdog = child.stdio[3] as Socket | null;
  const marker = crypto.randomUUID();
  watchdog?.on("error", () => {});

  return new Promise<Result<{ exitCode: number }, ExecutionError>>((resolve) => {
    let result: Result<{ exitCode: number }, ExecutionError> | undefined;
    let lastOutput = "";
    let timer: NodeJS.Timeout | undefined;

    const unwatch = onCutOff(options, (error) => {
      unwatch();
      result = err(error);
      watchdog?.destroy();
      finishWithin(watchdog ? GRACE_SECONDS * 1000 : 0);
    });

    child.once("exit", (code, signal) => {
      if (result) return;
      unwatch();
      result = ok({ exitCode: code ?? 128 + constants.signals[signal as NodeJS.Signals] });
      watchdog?.end(`${marker}\n`);
      finishWithin(DRAIN_MS);
    });

    output.setEncoding("utf8").on("data", receive);
    output.on("error", () => {}).once("close", finish);

    function receive(text: string) {
      if (!result?.ok) return options.onOutput?.(text);
      // The marker may be split between two chunks, so the end of each is held back.
      const held = lastOutput + text;
      const end = held.indexOf(marker);
      const ready = end >= 0 ? held.slice(0, end) : held.slice(0, held.length - partOfMarker(held, marker));
      lastOutput = end >= 0 ? "" : held.slice(ready.length);
      if (ready) options.onOutput?.(ready);
      if (end >= 0) finish();
    }

    function finishWithin(ms: number) {
      if (output.closed) finish();
      else timer = setTimeout(finish, ms);
    }

    function finish() {
      if (!result) return;
      clearTimeout(timer);
      if (!result.ok) kill();
      if (lastOutput) options.onOutput?.(lastOutput);
      // What background jobs print from now on is discarded: closing the pipe would kill them.
      output.off("data", receive).off("close", finish).resume().unref();
      watchdog?.destroy();
      resolve(result);
    }
  });
}

/** How many characters at the end of `text` could be the start of `marker`. */
function partOfMarker(text: string, marker: string): number {
  let length = marker.length - 1;
  while (!text.endsWith(marker.slice(0, length))) length--;
  return length;
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // The group has ended already.
  }
}

function defaultShell(): string {
  // On Windows the `bash` on the PATH is often WSL's, which sees other paths.
  const gitBash = WINDOWS ? [join(process.env.ProgramFiles ?? "", "Git", "bin")] : [];
  const directories = [...gitBash, ...(process.env.PATH ?? "").split(delimiter)].filter((path) => isAbsolute(path));
  return directories.map((path) => join(path, WINDOWS ? "bash.exe" : "bash")).find(existsSync) ?? "sh";
}

function whyNoStart(cause: unknown, cwd: string): string {
  if (!existsSync(cwd)) return "the directory does not exist.";
  const { code } = cause as NodeJS.ErrnoException;
  if (code === "E2BIG") return "the command is too long. Write it to a file and run that.";
  if (code === "ERR_INVALID_ARG_VALUE") return "the command or its environment holds a NUL character.";
  return code === "ENOENT" ? "there is no such shell. Install it, or name another." : messageOf(cause);
}
