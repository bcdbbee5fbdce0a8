// An agent as a subprocess, one JSON message a line, with a loopback server as its model. Variants: belay, pi.
// Measures spawn to the first reply, and then a prompt to the end of its answer of `size` deltas.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chatServer } from "../loopback.mjs";
import { PROMPT, Script } from "../script.mjs";

const beside = (name, file) => fileURLToPath(new URL(file, import.meta.resolve(name)));

const agents = {
  // Its first reply is to opening a session, which is the state in which pi gives its own.
  belay: (baseUrl) => ({
    args: [beside("belay-harness", "cli.js"), "rpc", "--framing", "lines"],
    first: {
      jsonrpc: "2.0",
      id: "first",
      method: "session/open",
      params: { sessionId: "s", model: "openai-compatible/scripted", baseUrl },
    },
    isReady: (message) => message.result.sessionId === "s",
    prompt: { jsonrpc: "2.0", id: "prompt", method: "lane/prompt", params: { sessionId: "s", prompt: PROMPT } },
    isLast: (message) => message.id === "prompt",
    update: (message) => message.params?.event.assistantMessageEvent,
  }),
  pi(baseUrl, dir) {
    const providers = { mock: { baseUrl, api: "openai-completions", apiKey: "none", models: [{ id: "scripted" }] } };
    writeFileSync(join(dir, "models.json"), JSON.stringify({ providers }));
    writeFileSync(join(dir, "settings.json"), JSON.stringify({ compaction: { enabled: false } }));
    return {
      args: [
        beside("@earendil-works/pi-coding-agent", "bundle/cli.js"),
        "--mode",
        "rpc",
        "--provider",
        "mock",
        "--model",
        "scripted",
      ],
      env: { PI_CODING_AGENT_DIR: dir, PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1" },
      first: { id: "first", type: "get_state" },
      isReady: (message) => message.data.model.baseUrl === baseUrl,
      prompt: { type: "prompt", message: PROMPT },
      isLast: (message) => message.type === "agent_settled",
      update: (message) => message.assistantMessageEvent,
    };
  },
};

export async function measure({ variant, size, dir }) {
  const script = new Script({ deltas: size });
  const server = await chatServer(script);
  const agent = agents[variant](server.baseUrl, dir);
  let start = performance.now();
  const env = { ...process.env, ...agent.env };
  const child = spawn(process.execPath, agent.args, { cwd: dir, env, stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let [text, bytes] = ["", 0];

  async function send(request, isLast) {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    for (;;) {
      const { value, done } = await lines.next();
      assert.ok(!done, "The agent exited early.");
      const message = JSON.parse(value);
      bytes += Buffer.byteLength(value) + 1;
      if (agent.update(message)?.type === "text_delta") text += agent.update(message).delta;
      if (isLast(message)) return message;
    }
  }

  try {
    assert.ok(agent.isReady(await send(agent.first, (message) => message.id === "first")));
    const readyMs = performance.now() - start;
    [start, bytes] = [performance.now(), 0];
    await send(agent.prompt, agent.isLast);
    const streamMs = performance.now() - start;
    assert.equal(text, script.answer);
    return { readyMs, streamMs, streamMb: bytes / 1e6 };
  } finally {
    child.stdin.end();
    await exited;
    server.close();
  }
}
