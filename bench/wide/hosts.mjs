// Hosts of `belay rpc`. The host supplies the model and a tool with effects, so a turn is two round trips and a sync.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { CLI, contextOf, providerServer, sessionOf, storeFile, times } from "./inputs.mjs";

/** Lends `work` a function that calls a method of a server. `answers` serves the server's calls. */
async function withServer(dir, answers, work) {
  const args = [CLI, "rpc", "--framing", "lines", "--store", `sqlite:${storeFile(dir)}`];
  const child = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] });
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const waiting = [];
  const call = (method, params) => new Promise((resolve) => send({ id: waiting.push(resolve) - 1, method, params }));
  createInterface({ input: child.stdout }).on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (error?.data?.code !== "call_stopped") assert.ifError(error);
    if (!method) waiting[id](result);
    else if (id !== undefined) send({ id, result: await answers[method](params, call) });
  });
  const result = await work(call);
  child.stdin.end();
  await once(child, "exit");
  return result;
}

/** The same, for calls on the session "s". */
const withSession = (dir, params, answers, work) =>
  withServer(dir, answers, async (call) => {
    const onSession = (method, more) => call(method, { sessionId: "s", ...more });
    await onSession("session/open", params);
    return work(onSession);
  });

const WORK = { name: "work", description: "", parameters: { type: "object" } };

const PARCEL = {
  "pool/agent": () => ({ hostAdapters: ["model"], hostTools: [{ ...WORK, replay: "steps" }] }),
  "model/generate": ({ request }) =>
    request.messages.at(-1).role === "user" ? { toolCalls: [{ name: "work", args: {} }] } : { text: "done" },
  async "tool/execute"({ executionId }, call) {
    async function step(name) {
      const { status, stepId } = await call("tool/step", { executionId, name });
      if (status === "run") await call("tool/stepResult", { executionId, stepId, result: name });
    }
    await step("label");
    if (await call("tool/waitFor", { executionId, name: "parcel" })) await step("refund");
    return "paid";
  },
};

/** A case of host.py, in the environment that clients/python/check.sh makes. */
const python = (name, sizes) => ({
  sizes,
  async measure({ size, dir }) {
    const program = join(import.meta.dirname, "../../clients/python/.venv/bin/python");
    const args = [join(import.meta.dirname, "host.py"), name, `${size}`, storeFile(dir), process.execPath, CLI];
    return Number((await promisify(execFile)(program, args)).stdout);
  },
});

export default {
  "RPC: a turn with a host's tool and model (turns)": {
    sizes: [20, 200],
    measure({ size, dir, time }) {
      let calls = 0;
      const answers = {
        "model/generate": () => (calls < size ? { toolCalls: [{ name: "work", args: {} }] } : { text: "done" }),
        "tool/execute": () => ({ content: `${++calls}` }),
      };
      return withSession(
        dir,
        { hostAdapters: ["model"], hostTools: [WORK], budget: { turns: size + 1 } },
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
      return withSession(dir, params, {}, async (call) => {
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
      withSession(dir, { readOnly: true }, {}, (call) =>
        time(async () => assert.equal((await call("session/getBranch")).length, size)),
      ),
  },
  "RPC: a pool's run with two steps and a signal (at once)": {
    sizes: [10, 1000],
    measure: ({ size, dir, time }) =>
      withServer(dir, PARCEL, async (call) => {
        async function run(sessionId) {
          const { runId } = await call("pool/submit", { sessionId, prompt: "go" });
          assert.equal((await call("pool/wait", { sessionId, runId })).reason, "signal");
          await call("pool/signal", { sessionId, name: "parcel" });
          assert.equal((await call("pool/wait", { sessionId, runId })).text, "done");
        }
        await call("pool/start", {});
        return time(() => times(size, run), size);
      }),
  },
  "Python: a turn with a host's tool and model (turns)": python("turns", [20, 200]),
  "Python: a pool's run with two steps and a signal (at once)": python("parcels", [10, 1000]),
};
