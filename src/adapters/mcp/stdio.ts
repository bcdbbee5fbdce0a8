import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Stream } from "node:stream";
import { getDefaultEnvironment, StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { deserializeMessage, serializeMessage } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { Address } from "./config.js";
import { type Link, MAX_MESSAGE_BYTES, TOO_LARGE, within } from "./link.js";

const GRACE_MS = 1000;
const STDERR_CHARACTERS = 2000;
/** Ends the process group `$0` once its own stdin closes, which happens however this process dies. */
const WATCHDOG = 'read _; sleep 1; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"';

/** A link to a server that runs as a child process, and inherits only the likes of `PATH` and `HOME`. */
export function stdioLink(address: Extract<Address, { type: "stdio" }>, baseDir: string): Link {
  const { command, args } = address;
  const cwd = resolve(baseDir, address.cwd ?? ".");
  if (!existsSync(cwd)) throw new Error(`Its working directory ${cwd} does not exist.`);
  const env = { ...getDefaultEnvironment(), ...address.env };
  let stderr = "";
  let ending = "";
  const keepTail = (stream: Stream | null) =>
    stream?.on("data", (chunk) => {
      stderr = (stderr + chunk).slice(-STDERR_CHARACTERS);
    });
  const lastWords = () => `${ending}${stderr.trim() && ` Its stderr ends: ${stderr.trim()}`}`.trim();

  if (process.platform === "win32") {
    // Windows has no process groups, and the SDK knows how to start its `.cmd` files.
    const options = { command, args, env, cwd, stderr: "pipe", maxBufferSize: MAX_MESSAGE_BYTES } as const;
    const transport = new StdioClientTransport(options);
    keepTail(transport.stderr);
    return { transport, lastWords, close: () => transport.close() };
  }

  // The SDK's transport signals only the process that it started, which is often a launcher such as npx.
  const child = spawn(command, args, { cwd, env, detached: true });
  const closed = new Promise<void>((done) => child.once("close", () => done()));
  const watchdog =
    child.pid === undefined
      ? undefined
      : spawn("/bin/sh", ["-c", WATCHDOG, String(child.pid)], {
          env: getDefaultEnvironment(),
          detached: true,
          stdio: ["pipe", "ignore", "ignore"],
        });
  // A failed start is reported by `start` and a broken pipe by the exit; an image without a shell has no watchdog.
  for (const emitter of [child, child.stdin, watchdog]) emitter?.on("error", () => {});

  let stopping: Promise<void> | undefined;
  async function stop(): Promise<void> {
    child.stdin.end();
    for (const signal of ["SIGTERM", "SIGKILL"] as const) {
      await within(GRACE_MS, closed);
      if (!signalGroup(child, signal)) break;
    }
    await within(GRACE_MS, closed);
    watchdog?.kill("SIGKILL");
    for (const pipe of child.stdio) pipe?.destroy();
    transport.onclose?.();
  }
  const close = () => (stopping ??= stop());

  const spawned = once(child, "spawn").then(
    () => undefined,
    (error) =>
      new Error(`"${command}" could not be started (${error.code}). Check "command"; its arguments go in "args".`),
  );
  const transport: Transport = {
    async start() {
      const failure = await spawned;
      if (failure) throw failure;
    },
    async send(message) {
      child.stdin.write(serializeMessage(message));
    },
    close,
  };

  keepTail(child.stderr);
  child.once("exit", (code, signal) => {
    if (!stopping) ending = signal ? `It was killed by ${signal}.` : `It exited with status ${code}.`;
    void close();
  });
  let partial: Buffer[] = [];
  let size = 0;
  child.stdout.on("data", (chunk: Buffer) => {
    let from = 0;
    for (let end = chunk.indexOf("\n"); end >= 0; from = end + 1, end = chunk.indexOf("\n", from)) {
      const line = Buffer.concat([...partial, chunk.subarray(from, end)]).toString();
      [partial, size] = [[], 0];
      try {
        transport.onmessage?.(deserializeMessage(line));
      } catch {
        // Many servers log to stdout.
      }
    }
    partial.push(chunk.subarray(from));
    size += chunk.length - from;
    if (size > MAX_MESSAGE_BYTES) {
      [partial, ending] = [[], TOO_LARGE];
      child.stdout.destroy();
      void close();
    }
  });
  return { transport, lastWords, close };
}

/** Whether any process was left to signal. */
function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): boolean {
  try {
    return pid !== undefined && process.kill(-pid, signal);
  } catch {
    return false;
  }
}
