// The server that http.mjs times: a pool on SQLite behind the handler. A prompt "N MS BYTES" is answered with N pieces
// of that size, MS apart, each of which starts with the time at which it was due. As a provider does, the model keeps
// its pace however busy this process is.
import { createServer } from "node:http";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { httpHandler } from "../dist/http.js";
import { AgentHarness, ok, startPool, textOf } from "../dist/index.js";

const model = {
  provider: "bench",
  id: "bench",
  contextWindow: 1e9,
  async generate({ messages }, { update }) {
    const [count, ms, bytes] = textOf(messages.at(-1).content).split(" ", 3).map(Number);
    let text = "";
    const start = process.hrtime.bigint();
    for (let piece = 0; piece < count; piece++) {
      const due = start + BigInt(piece * ms * 1e6);
      const earlyMs = Number(due - process.hrtime.bigint()) / 1e6;
      if (earlyMs > 0) await sleep(earlyMs);
      const delta = `@${due} `.padEnd(bytes, "x");
      // A flood is streamed as reasoning that is not kept, so that only the connection could hold it.
      const isFlood = bytes > 10_000;
      if (!isFlood) text += delta;
      update({ type: isFlood ? "thinking_delta" : "text_delta", delta });
      if (ms === 0 && piece % 20 === 19) await nextTurn();
    }
    return ok({ content: [{ type: "text", text: text || "Done." }], stopReason: "stop" });
  },
};

const pool = await startPool({ store: process.argv[2], harness: (session) => AgentHarness.create({ session, model }) });
const server = createServer(
  { keepAliveTimeout: 600_000 },
  getRequestListener(httpHandler({ pool, authorize: () => true })),
);
server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () => process.send({ port: server.address().port }));

process.on("disconnect", () => process.exit());
process.on("message", async ({ sessionId, prompts = 0, weigh }) => {
  for (let left = prompts; left > 0; left--) await (await pool.lane(sessionId).submit("1 0 200")).wait();
  const { user, system } = process.cpuUsage();
  if (weigh) globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  process.send({ cpuMs: (user + system) / 1000, bytes: heapUsed + external });
});
