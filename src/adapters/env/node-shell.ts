import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { basename, delimiter, isAbsolute, join } from "node:path";
import type { Readable } from "node:stream";
import { type ExecOptions, ExecutionError, err, messageOf, ok, type Result } from "../../core/ports/index.js";
import { untilCutOff } from "./errors.js";
import { Watchdog } from "./watchdog.js";

const WINDOWS = process.platform === "win32";
/** How long to wait for the last output if its end is not marked. */
const DRAIN_MS = WINDOWS ? 200 : 5000;

/** Node's "pipes" are sockets, and Linux cannot open a socket as /dev/stdout or /dev/stderr. `cat` adds a real one. */
const RELAY = "exec > >(trap '' TERM; exec cat 3<&- 2>/dev/null)";

/** Once the shell has exited we send a marker. Its echo shows where the output ends, even if a job holds the pipe open. */
const ECHO_MARKER = `( trap '' TERM; { read -r marker <&3 && printf %s "$marker"; } 2>/dev/null & )
exec 3<&-`;

/** A program to start in a session of its own, with empty input, and with pipes as its descriptors 1 and 3. */
export interface Program {
  file: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

export interface StartedProgram {
  pid?: number;
  output: Readable;
  /** Undefined if its sandbox ended first. */
  exited: Promise<number | undefined>;
  /** Sends the last text to descriptor 3. */
  echo(text: string): void;
  /** From now on, nothing that the program left running keeps this process alive. */
  release(): void;
}

interface Launch {
  cwd: string;
  env: NodeJS.ProcessEnv;
  shell?: string;
  start?(program: Program, cwd: string): Promise<StartedProgram>;
}

/** Runs a command in a session of its own. If it is cut off, or this process dies first, all that it started is ended. */
export async function runCommand(
  command: string,
  { cwd, env, shell = defaultShell(), start = startHere }: Launch,
  options: ExecOptions,
): Promise<Result<{ exitCode: number }, ExecutionError>> {
  let watchdog: Watchdog | undefined;
  let child: StartedProgram;
  try {
    watchdog = new Watchdog();
    const setUp = WINDOWS ? [] : [watchdog.shellLine, basename(shell) === "bash" ? RELAY : "", ECHO_MARKER];
    const args = ["-c", [...setUp, 'exec "$0" -c "$1" 2>&1'].join("\n"), shell, command];
    child = await start({ file: shell, args, env: { ...env, ...watchdog.variable } }, cwd);
    watchdog.watch(child.pid);
  } catch (cause) {
    watchdog?.dismiss();
    const message = `Could not start ${shell} in ${cwd}: ${whyNoStart(cause, cwd)}`;
    return err(new ExecutionError("spawn_failed", message, { cause }));
  }
  return supervise(child, watchdog, options);
}

async function startHere({ file, args, env }: Program, cwd: string): Promise<StartedProgram> {
  const child = spawn(file, args, {
    ...{ cwd, env, detached: !WINDOWS, windowsHide: true },
    stdio: ["ignore", "pipe", "ignore", WINDOWS ? "ignore" : "pipe"],
  });
  if (child.pid === undefined) await once(child, "spawn");
  const output = child.stdout as Socket;
  const echo = (child.stdio[3] as Socket | null)?.on("error", () => {});
  return {
    pid: child.pid,
    output,
    exited: new Promise((resolve) =>
      child.once("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal as NodeJS.Signals])),
    ),
    echo: (text) => void (echo?.writable && echo.end(text)),
    release() {
      output.unref();
      echo?.destroy();
    },
  };
}

async function supervise(child: StartedProgram, watchdog: Watchdog, options: ExecOptions) {
  const finishOutput = followOutput(child, options.onOutput);
  const result = await untilCutOff(options, async () => {
    const exitCode = await child.exited;
    if (exitCode !== undefined) return ok({ exitCode });
    return err(new ExecutionError("exec_failed", "The sandbox ended while the command ran."));
  });
  if (result.ok) watchdog.dismiss();
  else {
    // The echo ignores SIGTERM, and would hold up the end.
    child.echo("");
    await watchdog.end();
  }
  await finishOutput();
  return result;
}

/** Passes a command's output on. Returns a function that waits for what has been printed so far, and then stops. */
function followOutput({ output, echo, release }: StartedProgram, onOutput: ExecOptions["onOutput"]) {
  const marker = crypto.randomUUID();
  let held = "";
  let reachEnd: (() => void) | undefined;

  function receive(text: string): void {
    if (!reachEnd) return void onOutput?.(text);
    // The marker may be split between two chunks, so the end of each is held back.
    const all = held + text;
    const end = all.indexOf(marker);
    const ready = all.slice(0, end >= 0 ? end : -marker.length);
    held = end >= 0 ? "" : all.slice(ready.length);
    if (ready) onOutput?.(ready);
    if (end >= 0) reachEnd();
  }
  output
    .setEncoding("utf8")
    .on("data", receive)
    .on("error", () => {});

  return () =>
    new Promise<void>((resolve) => {
      const stop = () => {
        clearTimeout(timer);
        if (held) onOutput?.(held);
        // What background jobs print from now on is discarded: closing the pipe would kill them.
        output.off("data", receive).off("close", stop).resume();
        release();
        resolve();
      };
      const timer = setTimeout(stop, output.closed ? 0 : DRAIN_MS);
      reachEnd = stop;
      output.once("close", stop);
      echo(`${marker}\n`);
    });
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
