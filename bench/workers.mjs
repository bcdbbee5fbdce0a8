// A pool of 1 and 2 workers on a throwaway PostgreSQL, with a model that takes 200 ms. Prints the table of
// docs/scaling.md. Build first: npm run build && node bench/workers.mjs
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness } from "../dist/index.js";
import { scriptedModel } from "../dist/testing.js";
import { connectPool, startWorker } from "../dist/worker.js";
import { printTable, round } from "./measure.mjs";

// The package's own copies, whatever is installed in this folder.
const require = createRequire(new URL("../package.json", import.meta.url));
const MODEL_MS = 200;
const CONCURRENCY = 200;
const CASES = [
  { workers: 1, turns: 25, prompts: 200 },
  { workers: 2, turns: 25, prompts: 400 },
  { workers: 1, turns: 1, prompts: 2000 },
];

/** Each turn but the last calls a tool that has an effect. The prompt says how many turns to take. */
async function work(store) {
  const counts = { appends: 0, statements: 0 };
  const { prototype } = require("pg").Client;
  const { query } = prototype;
  prototype.query = function (statement, ...rest) {
    counts.statements++;
    if (statement.name?.startsWith("belay_append")) counts.appends++;
    return query.call(this, statement, ...rest);
  };
  const model = scriptedModel(async ({ messages }) => {
    await sleep(MODEL_MS);
    const turn = (messages.length + 1) / 2;
    return turn < Number(messages[0].content[0].text) ? { toolCalls: [{ name: "act", args: { turn } }] } : "Done";
  });
  const tools = [{ name: "act", description: "Act", parameters: { type: "object" }, execute: () => "x".repeat(200) }];
  const harness = (session) => AgentHarness.create({ session, model, tools });
  await startWorker({ store, harness, concurrency: CONCURRENCY });
  process.on("disconnect", () => process.exit());
  process.on("message", () => {
    const { user, system } = process.cpuUsage();
    process.send({ ...counts, cpuMs: (user + system) / 1000 });
  });
  process.send("ready");
}

async function totals(children) {
  const each = await Promise.all(children.map((child) => child.send("count") && once(child, "message")));
  const sum = (name) => each.reduce((total, [counts]) => total + counts[name], 0);
  return { appends: sum("appends"), statements: sum("statements"), cpuMs: sum("cpuMs") };
}

/** The CPU time of a process and its children, living or not, where Linux tells it. */
function treeCpuMs(pid) {
  const list = `/proc/${pid}/task/${pid}/children`;
  if (!existsSync(list)) return Number.NaN;
  const ticks = [pid, ...readFileSync(list, "utf8").split(" ").filter(Boolean)].flatMap((each) => {
    try {
      return readFileSync(`/proc/${each}/stat`, "utf8").replace(/.*\) /, "").split(" ").slice(11, 15).map(Number);
    } catch {
      return [];
    }
  });
  return ticks.reduce((sum, count) => sum + count * 10, 0);
}

async function measure(postgres, serverPid, { workers, turns, prompts }) {
  const store = await postgres.createDatabase();
  const pool = await connectPool(store);
  const children = Array.from({ length: workers }, () => fork(import.meta.filename, [store]));
  try {
    await Promise.all(children.map((child) => once(child, "message")));
    const run = (name, count) =>
      Promise.all(
        Array.from({ length: count }, async (_, at) => {
          const outcome = await (await pool.lane(`${name}-${at}`).submit(`${turns}`)).wait();
          if (outcome.status !== "completed") throw new Error(JSON.stringify(outcome));
        }),
      );
    await run("warm-up", 10 * workers);
    const [before, serverBefore, start] = [await totals(children), treeCpuMs(serverPid), performance.now()];
    await run("session", prompts);
    const seconds = (performance.now() - start) / 1000;
    const [after, serverAfter] = [await totals(children), treeCpuMs(serverPid)];
    const all = prompts * turns;
    const perTurn = (name) => (after[name] - before[name]) / all;
    const ceiling = (workers * CONCURRENCY * 1000) / MODEL_MS;
    const costs = [perTurn("appends"), perTurn("statements"), perTurn("cpuMs"), (serverAfter - serverBefore) / all];
    return [workers, turns, all / seconds, ceiling, ...costs].map(round);
  } finally {
    await Promise.all([pool.close(), ...children.map((child) => child.kill() && once(child, "exit"))]);
  }
}

if (process.send) await work(process.argv[2]);
else {
  const { sql, startPostgres } = await require("jiti")
    .createJiti(import.meta.url)
    .import("../test/support/postgres.ts");
  const postgres = await startPostgres();
  try {
    const [{ pid }] = await sql(postgres.url, "SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1) AS pid");
    const rows = [];
    for (const each of CASES) rows.push(await measure(postgres, pid, each));
    const costs = [
      "Commits of appends a turn",
      "All statements a turn",
      "Worker CPU ms a turn",
      "Server CPU ms a turn",
    ];
    printTable(["Workers", "Turns a prompt", "Turns a second", "The model's ceiling", ...costs], rows);
  } finally {
    await postgres.stop();
  }
}
