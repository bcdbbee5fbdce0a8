// A durable turn from Python, beside LangGraph for Python. Usage: node run.mjs [TURNS IN A RUN]...
// The server runs on the Node that runs this. CLI names another cli.js, such as the one that install.mjs installs.
import { execFileSync } from "node:child_process";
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
for (const turns of process.argv.length > 2 ? process.argv.slice(2) : ["20"]) {
  const measure = (subject, dir) => {
    const server = JSON.stringify([process.execPath, resolve(process.env.CLI ?? join(here, "../../dist/cli.js"))]);
    const env = { HOME: dir, PATH: process.env.PATH, LANGSMITH_TRACING: "false" };
    return JSON.parse(execFileSync(python, [join(here, "turns.py"), subject, turns, server], { cwd: dir, env }));
  };
  const results = await sideBySide(["belay", ...RIVALS], measure, REPEATS);
  const labels = {
    startMs: "Start, with a run of one turn",
    firstMs: `A turn of the first 200, ${turns} to a run`,
    turnMs: "A turn of the next 200",
  };
  for (const [figure, label] of Object.entries(labels)) {
    const ratio = Math.min(...RIVALS.map((rival) => results[rival][figure])) / results.belay[figure];
    const times = Object.values(results).map((result) => round(result[figure]));
    rows.push([label, ...times, `${ratio.toFixed(1)}x`]);
  }
}
printTable(["ms", "Belay", ...RIVALS, "Ratio to the best"], rows);
