import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Stream } from "node:stream";
import type { Transport } from "@modelcontextprotocol/client";
import { Watchdog } from "../env/watchdog.js";
import type { Address } from "./config.js";
import { type Link, MAX_MESSAGE_BYTES, TOO_LARGE, within } from "./link.js";
import { type loadStdioSdk, sdk } from "./sdk.js";

const GRACE_MS = 1000;
const STDERR_CHARACTERS = 2000;

/** A link to a server that runs as a child process, and inherits only the likes of `PATH` and `HOME`. */
export function stdioLink(
  { getDefaultEnvironment, StdioClientTransport }: Awaited<ReturnType<typeof loadStdioSdk>>,
  address: Extract<Address, { type: "stdio" }>,
  baseDir: string,
): Link {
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
  const diagnosis = () => `${ending}${stderr.trim() && ` Its stderr ends: ${stderr.trim()}`}`.trim();

  if (process.platform === "win32") {
    // Windows has no process groups, and the SDK knows how to start its `.cmd` files.
    const options = { command, args, env, cwd, stderr: "pipe", maxBufferSize: MAX_MESSAGE_BYTES } as const;
    const transport = new StdioClientTransport(options);
    keepTail(transport.stderr);
    const close = async () => {
      const watchdog = new Watchdog();
      watchdog.watch(transport.pid ?? undefined);
      await watchdog.end();
      await transport.close();
    };
    return { transport, diagnosis, close };
  }

  // The SDK's transport signals only the process that it started, which is often a launcher such as npx.
  const watchdog = new Watchdog();
  let child: ChildProcessWithoutNullStreams;
  try {
    child = spawn(command, args, { cwd, env: { ...env, ...watchdog.variable }, detached: true });
  } catch (error) {
    watchdog.dismiss();
    throw error;
  }
  watchdog.watch(child.pid);
  const closed = new Promise<void>((done) => child.once("close", () => done()));
  // A failed start is reported by `start`, and a broken pipe by the exit.
  for (const emitter of [child, child.stdin]) emitter?.on("error", () => {});

  let stopping: Promise<void> | undefined;
  async function stop(): Promise<void> {
    child.stdin.end();
    await within(GRACE_MS, closed);
    await watchdog.end();
    await within(GRACE_MS, closed);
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
      child.stdin.write(sdk.serializeMessage(message));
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
        transport.onmessage?.(sdk.deserializeMessage(line));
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
  return { transport, diagnosis, close };
}
