// An MCP server that misbehaves on request. Its first argument picks a fault at start-up or in the tool list.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const mode = process.argv[2];
if (mode === "crash") {
  console.error(`bad token ${process.env.TOKEN}`);
  process.exit(3);
}
console.log("a banner that is not JSON");
console.error("a log line");

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const cancelled = [];
const tools = {
  pid: () => text(process.pid),
  reply: (result) => result,
  die: () => process.exit(7),
  freeze: () => void process.kill(process.pid, "SIGSTOP"),
  wait: (_, { params }) => {
    send({ method: "notifications/progress", params: { progressToken: params._meta.progressToken, progress: 0 } });
  },
  unlock() {
    tools.added = () => text("new");
    delete tools.unlock;
    send({ method: "notifications/tools/list_changed" });
    return text("unlocked");
  },
  cancelled: () => text(cancelled.length),
  refuse: ({ code = -32602 }, { id }) => void send({ id, error: { code, message: "No such order" } }),
  flood: () => text("x".repeat(65 * 1024 * 1024)),
  linger() {
    const stubborn = "trap '' TERM; while :; do sleep 1; done";
    process.on("SIGTERM", () => {});
    return text(`${process.pid} ${spawn("sh", ["-c", stubborn], { stdio: "ignore", detached: true }).pid}`);
  },
};

const describe = (name) => ({
  name,
  inputSchema: { type: "object", properties: { id: { type: "string", pattern: "(?i)a" } } },
  annotations: { readOnlyHint: true },
});
function list(cursor = "0") {
  if (mode === "circular") return { tools: cursor === "0" ? [describe("pid")] : [], nextCursor: "again" };
  if (mode === "odd") {
    const anyOf = [{ required: ["a"] }, { required: ["b"] }];
    const odd = [
      { name: "a.b", inputSchema: { anyOf } },
      { name: "bare" },
      { name: "bad", inputSchema: { type: "array" } },
    ];
    return { tools: [null, {}, ...odd, describe("pid"), describe("pid")] };
  }
  const [names, next] = [Object.keys(tools), Number(cursor) + 4];
  return { tools: names.slice(next - 4, next).map(describe), nextCursor: next < names.length ? `${next}` : undefined };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const { id, method, params } = request;
  if (method === "notifications/cancelled") cancelled.push(params.requestId);
  if (mode === "mute" || id === undefined) continue;
  const result = {
    initialize: () => ({ ...params, capabilities: { tools: {} }, serverInfo: { name: "faulty", version: "1" } }),
    ping: () => ({}),
    "tools/list": () => list(params.cursor),
    "tools/call": () => tools[params.name](params.arguments, request),
  }[method]();
  if (result) send({ id, result });
}
