// Hosts of `belay rpc`. The host supplies the model and a tool with effects, so a turn is two round trips and a sync.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { CLI, contextOf, providerServer, sessionOf, storeFile } from "./inputs.mjs";

/** Opens the session "s", and lends `work` a function that calls a method on it. `answers` serves the server's calls. */
async function withServer(dir, params, answers, work) {
  const args = [CLI, "rpc", "--framing", "lines", "--store", `sqlite:${storeFile(dir)}`];
  const child = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const waiting = [];
  createInterface({ input: child.stdout }).on("line", (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    assert.ifError(error);
    if (!method) waiting[id](result);
    else if (id !== undefined) send({ id, result: answers[method](params) });
  });
  const call = (method, more) =>
    new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params: { sessionId: "s", ...more } }));
  await call("session/open", params);
  const result = await work(call);
  child.stdin.end();
  await once(child, "exit");
  return result;
}

export default {
  "RPC: a turn with a host's tool and model (turns)": {
    sizes: [20, 200],
    measure({ size, dir, time }) {
      let calls = 0;
      const answers = {
        "model/generate": () => (calls < size ? { toolCalls: [{ name: "work", args: {} }] } : { text: "done" }),
        "tool/execute": () => ({ content: `${++calls}` }),
      };
      const hostTools = [{ name: "work", description: "", parameters: { type: "object" } }];
      return withServer(
        dir,
        { hostAdapters: ["model"], hostTools, budget: { turns: size + 1 } },
        answers,
        async (call) => {
          await call("lane/navigateTree", { entryId: null });
          return time(async () => assert.equal((await call("lane/prompt", { prompt: "go" })).text, "done"), size);
        },
      );
    },
  },
  "RPC: a turn through Chat Completions (tokens)": {
    sizes: [1500, 150_000],
    prepare: contextOf,
    async measure({ dir, time }) {
      const { baseURL, close } = await providerServer(() => "ok");
      const params = { model: "openai-compatible/m", baseUrl: baseURL, contextWindow: 1e6 };
      return withServer(dir, params, {}, async (call) => {
        const turn = async () => assert.equal((await call("lane/prompt", { prompt: "go" })).text, "ok");
        await turn();
        return time(async () => {
          for (let n = 0; n < 20; n++) await turn();
        }, 20);
      }).finally(close);
    },
  },
  "RPC: `session/getBranch` (entries)": {
    sizes: [100, 10_000],
    prepare: sessionOf,
    measure: ({ size, dir, time }) =>
      withServer(dir, { readOnly: true }, {}, (call) =>
        time(async () => assert.equal((await call("session/getBranch")).length, size)),
      ),
  },
  "Python: a turn with a host's tool and model (turns)": {
    sizes: [20, 200],
    async measure({ size, dir }) {
      // The environment that clients/python/check.sh makes.
      const python = join(import.meta.dirname, "../../clients/python/.venv/bin/python");
      const args = [join(import.meta.dirname, "host.py"), `${size}`, storeFile(dir), process.execPath, CLI];
      return Number((await promisify(execFile)(python, args)).stdout);
    },
  },
};
