// A durable turn from Python, beside LangGraph for Python. Usage: node run.mjs [TURNS IN A RUN]
// The server runs on the Node that runs this. CLI names another cli.js, such as the one that install.mjs installs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { printTable, round, sideBySide } from "../measure.mjs";

const here = import.meta.dirname;
const python = join(here, ".venv/bin/python");
const RIVALS = ["langgraph", "langgraph-delta", "langgraph-delta-async"];
const REPEATS = Number(process.env.REPEATS ?? 3);

if (!existsSync(python)) {
  execFileSync(process.env.PYTHON ?? "python3", ["-m", "venv", join(here, ".venv")]);
  const install = ["-m", "pip", "install", "--quiet", "-r", "requirements.txt", "-e", "../../clients/python"];
  execFileSync(python, install, { cwd: here, stdio: "inherit" });
}

const rows = [];
const server = JSON.stringify([process.execPath, resolve(process.env.CLI ?? join(here, "../../dist/cli.js"))]);
const turns = process.argv[2] ?? "20";
const provider = spawn(process.execPath, [join(here, "../wire-server.mjs"), turns, "Infinity"]);
const url = `http://127.0.0.1:${Number((await once(provider.stdout, "data"))[0])}`;

/** Adds a row for each figure that has a label. */
async function compare(args, labels) {
  const measure = (subject, dir) => {
    const env = { HOME: dir, PATH: process.env.PATH, LANGSMITH_TRACING: "false" };
    const script = [join(here, "turns.py"), subject, turns, server, ...args];
    return JSON.parse(execFileSync(python, script, { cwd: dir, env }));
  };
  const results = await sideBySide(["belay", ...RIVALS], measure, REPEATS);
  for (const [figure, label] of Object.entries(labels)) {
    const ratio = Math.min(...RIVALS.map((rival) => results[rival][figure])) / results.belay[figure];
    const times = Object.values(results).map((result) => round(result[figure]));
    rows.push([label, ...times, `${ratio.toFixed(1)}x`]);
  }
}

const turnsOf = (shape) => ({ firstMs: `A turn, ${shape}, first batch`, turnMs: "The same, second batch" });
try {
  await compare(["1"], { startMs: "Start, with a run of one turn", ...turnsOf("model in Python, one session") });
  await compare(["50"], turnsOf("model in Python, 50 sessions"));
  await compare(["1", url], turnsOf("Anthropic's SDK, one session"));
  await compare(["50", url], turnsOf("Anthropic's SDK, 50 sessions"));
} finally {
  provider.kill();
}
printTable(["ms", "Belay", ...RIVALS, "Ratio to the best"], rows);
