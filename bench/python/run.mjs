// A durable turn from Python, beside LangGraph for Python. Usage: node run.mjs [TURNS]...
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { printTable, round, sideBySide } from "../measure.mjs";

const here = import.meta.dirname;
const python = join(here, ".venv/bin/python");
const RIVALS = ["langgraph", "langgraph-delta", "langgraph-delta-async"];
const TARGET = 2;

if (!existsSync(python)) {
  execFileSync(process.env.PYTHON ?? "python3", ["-m", "venv", join(here, ".venv")]);
  const install = ["-m", "pip", "install", "--quiet", "-r", "requirements.txt", "-e", "../../clients/python"];
  execFileSync(python, install, { cwd: here, stdio: "inherit" });
}

const rows = [];
for (const turns of process.argv.length > 2 ? process.argv.slice(2) : ["20", "200"]) {
  const results = await sideBySide(["belay", ...RIVALS], (subject, dir) => {
    const server = JSON.stringify([process.execPath, join(here, "../../dist/cli.js")]);
    const env = { HOME: dir, PATH: process.env.PATH, LANGSMITH_TRACING: "false" };
    return JSON.parse(execFileSync(python, [join(here, "turns.py"), subject, turns, server], { cwd: dir, env }));
  });
  const ratio = Math.min(...RIVALS.map((rival) => results[rival].turnMs)) / results.belay.turnMs;
  const times = Object.values(results).map(({ turnMs }) => round(turnMs));
  rows.push([turns, ...times, `${ratio.toFixed(1)}x`, `${TARGET}x${ratio < TARGET ? ", missed" : ""}`]);
}
printTable(["Turns in a run", "Belay (ms a turn)", ...RIVALS, "Ratio to the best", "Target"], rows);
