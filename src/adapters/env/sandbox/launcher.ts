/** What the launcher is told: to start a program, or to send the last text to its descriptor 3. */
export type Order = { id: number } & ({ file: string; args: string[]; env: NodeJS.ProcessEnv } | { echo: string });

/** What it says, a line at a time. Without an `id`: that it is `ready`, or has been `idle` and has no job left. */
export interface Report {
  id?: number;
  type: "ready" | "idle" | "started" | "failed" | "output" | "end" | "exit";
  value?: unknown;
}

/**
 * The first program in a sandbox, which starts the commands there, so that they share their processes, loopback and
 * /tmp. It is source text, so that it needs no file and survives any bundler.
 */
export const LAUNCHER = String.raw`
const { spawn } = require("node:child_process");
const { readdirSync } = require("node:fs");
const { signals } = require("node:os").constants;
// So that "pkill node" spares it.
process.title = "belay-sandbox";
const say = (type, id, value) => process.stdout.write(JSON.stringify({ type, id, value }) + "\n");
const echoes = new Map();

function start({ id, file, args, env }) {
  const child = spawn(file, args, { env, detached: true, stdio: ["ignore", "pipe", "ignore", "pipe"] });
  child.on("error", ({ code }) => say("failed", id, code));
  if (child.pid === undefined) return;
  say("started", id);
  echoes.set(id, child.stdio[3].on("error", () => {}).on("close", () => echoes.delete(id)).resume());
  child.stdout.setEncoding("utf8").on("data", (text) => say("output", id, text)).on("close", () => say("end", id));
  child.on("exit", (code, signal) => say("exit", id, code ?? 128 + signals[signal]));
}

const idle = setInterval(() => readdirSync("/proc").filter(Number).length <= 2 && say("idle"), 600000);
require("node:readline").createInterface({ input: process.stdin }).on("close", process.exit).on("line", (line) => {
  const order = JSON.parse(line);
  idle.refresh();
  try {
    if (order.file) start(order);
    else echoes.get(order.id)?.end(order.echo);
  } catch ({ code }) {
    say("failed", order.id, code);
  }
});
say("ready");`;
