// Times the HTTP handler over loopback, with the server in a process of its own. Build first.
// node bench/http.mjs [streams] [requests] [sizes]
import { fork } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { inScratch, printTable, round } from "./measure.mjs";

const STREAMS = Number(process.env.STREAMS ?? 1000);
const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))];
const spread = (values) => `${round(percentile(values, 0.5))} / ${round(percentile(values, 0.99))} ms`;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, place) => make(place)));

function withServer(work) {
  return inScratch(async (dir) => {
    const execArgv = [...process.execArgv, "--expose-gc"];
    const child = fork(join(import.meta.dirname, "http-server.mjs"), [`sqlite:${dir}/agent.db`], { execArgv });
    const [{ port }] = await once(child, "message");
    const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
    async function open(path, body) {
      const sent = request({ host: "127.0.0.1", port, path, agent, method: body ? "POST" : "GET" });
      const [response] = await once(sent.end(body && JSON.stringify(body)), "response");
      if (response.statusCode >= 300) throw new Error(`${path} gave ${response.statusCode}.`);
      return response.setEncoding("utf8").on("error", () => {});
    }
    const server = {
      open,
      fetch: async (path, body) => (await (await open(path, body)).toArray()).join(""),
      /** Has the server run `prompts` itself, if any, and gives its CPU time and, with `weigh`, its live memory. */
      ask: async (what = {}) => child.send(what) && (await once(child, "message"))[0],
    };
    try {
      return await work(server);
    } finally {
      agent.destroy();
      child.disconnect();
      await once(child, "exit");
    }
  });
}

const said = (id, text) => ({
  id,
  messages: [{ id: crypto.randomUUID(), role: "user", parts: [{ type: "text", text }] }],
});

/** Notes how long each piece of text was on its way, until the stream has had `count` of them. */
function lagsOf(response, count, lags) {
  let rest = "";
  return new Promise((resolve, reject) => {
    response.on("end", () => reject(new Error(`A stream ended ${count} pieces short.`)));
    response.on("data", (text) => {
      const now = process.hrtime.bigint();
      const lines = (rest + text).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((line) => line.includes('"text-delta"') || line.includes('"text_delta"'))) {
        for (const [, written] of line.matchAll(/@(\d+) /g)) {
          lags.push(Number(now - BigInt(written)) / 1e6);
          if (--count === 0) resolve();
        }
      }
    });
  });
}

async function streams() {
  const PIECES = 250;
  const prompt = `${PIECES} 20 20`;
  const row = (name, start) =>
    withServer(async (server) => {
      await times(50, (place) => server.fetch("/chat", said(`warm-${place}`, "5 1 20")));
      // As behind a proxy, the connections are there already.
      await times(STREAMS, () => server.fetch("/pending"));
      const before = await server.ask({ weigh: true });
      const [waits, lags, ends] = [[], [], []];
      const open = async (path, body) => {
        const began = performance.now();
        const response = await server.open(path, body);
        waits.push(performance.now() - began);
        ends.push(lagsOf(response, PIECES, lags));
      };
      await start(open, server);
      const { bytes } = await server.ask({ weigh: true });
      await Promise.all(ends);
      const { cpuMs } = await server.ask();
      const memory = `${round((bytes - before.bytes) / STREAMS / 1000)} KB`;
      return [name, spread(waits), spread(lags), `${round((cpuMs - before.cpuMs) / STREAMS)} ms`, memory];
    });
  printTable(
    [`${STREAMS} streams, opened at once`, "To open, p50 / p99", "A piece's delay", "Server CPU each", "Memory each"],
    [
      await row("`POST /chat`, each with its own run", (open) =>
        times(STREAMS, (n) => open("/chat", said(`s${n}`, prompt))),
      ),
      await row("`/events`, all on one run", async (open, server) => {
        await times(STREAMS, () => open("/sessions/s/events"));
        await server.fetch("/sessions/s/prompt", { prompt });
      }),
    ],
  );
}

async function timed(server, count, work) {
  const before = await server.ask();
  const began = performance.now();
  await work(count);
  const ms = (performance.now() - began) / count;
  return `${round(ms)} (${round(((await server.ask()).cpuMs - before.cpuMs) / count)})`;
}

const repeated = (work) => async (count) => {
  for (let place = 0; place < count; place++) await work(place);
};

async function requests() {
  const rows = await withServer(async (server) => {
    const lengths = [10, 100, 1000];
    await repeated((place) => server.fetch("/chat", said(`warm-${place}`, "1 0 200")))(200);
    const cases = {
      "`GET /chat/:id`": (id) => repeated(() => server.fetch(`/chat/${id}`)),
      "`GET /chat/:id?limit=10`": (id) => repeated(() => server.fetch(`/chat/${id}?limit=10`)),
      "A prompt on the pool, with no HTTP": (sessionId) => (prompts) => server.ask({ sessionId, prompts }),
      "`POST /sessions/:id/prompt?wait`": (id) =>
        repeated(() => server.fetch(`/sessions/${id}/prompt?wait`, { prompt: "1 0 200" })),
      "`POST /chat`, to its end": (id) => repeated(() => server.fetch("/chat", said(id, "1 0 200"))),
    };
    for (const prompts of lengths) await server.ask({ sessionId: `s${prompts}`, prompts });
    const rows = [];
    for (const [name, work] of Object.entries(cases)) {
      rows.push([name]);
      for (const length of lengths) rows.at(-1).push(await timed(server, 20, work(`s${length}`)));
    }
    return rows;
  });
  printTable(["Milliseconds (server CPU), in a session of", "10 prompts", "100", "1,000"], rows);
}

async function sizes() {
  const rows = await withServer(async (server) => {
    const once = (path, body) => timed(server, 1, () => server.fetch(path, body));
    const row = async (name, work) => [name, await work(1), await work(10)];
    await once("/chat", said("warm", "10000 0 20"));
    return [
      await row("A reply of 10,000 pieces, ms (server CPU)", (scale) =>
        once("/chat", said(`a${scale}`, `${10_000 * scale} 0 20`)),
      ),
      await row("A request with 2 MB of history, ms (server CPU)", (scale) => {
        const body = said(`b${scale}`, "1 0 20");
        const old = { id: "old", role: "assistant", parts: [{ type: "text", text: "word ".repeat(400) }] };
        return once("/chat", { ...body, messages: [...Array(1000 * scale).fill(old), ...body.messages] });
      }),
      await row("Memory kept for a reader that takes none of 20 MB, MB", async (scale) => {
        const before = await server.ask({ weigh: true });
        const stalled = (await server.open(`/sessions/c${scale}/events`)).pause();
        await server.fetch(`/sessions/c${scale}/prompt?wait`, { prompt: `${1000 * scale} 0 20000` });
        const { bytes } = await server.ask({ weigh: true });
        stalled.destroy();
        return round(Math.max(0, bytes - before.bytes) / 1e6);
      }),
    ];
  });
  printTable(["", "As stated", "Ten times that"], rows);
}

const TABLES = { streams, requests, sizes };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TABLES)) await TABLES[name]();
