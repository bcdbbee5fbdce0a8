import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { Writable } from "node:stream";

let write = process.stdout.write.bind(process.stdout);
let flush = () => new Promise<unknown>((flushed) => write("", () => setImmediate(flushed)));
/** Why output was lost. A reader that goes away, as `head` does, is no loss. */
let loss: string | undefined;
const broken = new AbortController();

/** The real stdout, even after {@link reserveStdout}. */
export const stdout: NodeJS.WriteStream = new Proxy(process.stdout, {
  get: (stream, name) => (name === "write" ? write : Reflect.get(stream, name)),
});

/** The real stdout as a stream of its own, which closes when nothing more can be written. */
export function outputStream(): Writable {
  const stream = new Writable({ decodeStrings: false, write: (chunk, _, done) => void write(chunk, () => done()) });
  broken.signal.addEventListener("abort", () => stream.destroy());
  return stream;
}

/** Notes a failure to write, for {@link exit}. */
export function watchOutput(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") loss ??= error.message;
    broken.abort();
  });
}

/**
 * Sends whatever other code prints to stderr. That code can also write to descriptor 1 itself, or hand it to a child.
 * Node cannot duplicate a descriptor, so `cat` holds the real one and passes our output on, while ours is pointed
 * elsewhere. No file may be being opened meanwhile.
 */
export async function reserveStdout(): Promise<void> {
  process.stdout.write = process.stderr.write.bind(process.stderr);
  if (process.stdout.isTTY || process.platform === "win32") return;
  const { spawn } = await import("node:child_process");
  const relay = spawn("/bin/sh", ["-c", "command -p cat"], { stdio: ["pipe", 1, "pipe"], detached: true });
  await once(relay, "spawn");
  closeSync(1);
  // A new descriptor takes the lowest free number. A socket cannot be opened by name.
  try {
    openSync("/dev/stderr", "a");
  } catch {
    openSync(devNull, "w");
  }
  // A reader that goes away ends `cat` without a word.
  relay.stderr?.on("data", (complaint) => (loss ??= String(complaint).trim()));
  const input = (relay.stdin as Writable).on("error", () => broken.abort());
  const closed = once(relay, "close").then(() => broken.abort());
  write = input.write.bind(input) as typeof write;
  flush = () => {
    input.end();
    return closed;
  };
}

/** Ends the process, whatever an extension has left running, once a slow reader has had all the output. */
export async function exit(status: number): Promise<never> {
  await flush();
  const complaint = loss ? `belay: The output could not be written (${loss}).\n` : "";
  await new Promise((flushed) => process.stderr.write(complaint, flushed));
  process.exit(status || (loss ? 1 : 0));
}
