// kill [TIMES] [STORE]: sends SIGKILL to a working process at random moments, and audits what it leaves.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Session, textOf } from "belay-harness";
import { auditLog, readLog } from "../../test/reliability/audit.js";
import { STORES, scratch } from "./stores.js";

const times = Number(process.argv[2] ?? 1000);
const KILLS_PER_SESSION = 50;

function start(...args) {
  const victim = fileURLToPath(new URL("victim.mjs", import.meta.url));
  const child = spawn(process.execPath, [victim, ...args], { stdio: ["ignore", "pipe", "inherit"] });
  return { child, ended: once(child, "close") };
}

async function killOnce(store, dir, id, count) {
  const { child, ended } = start(store, dir, id, `process ${count}`);
  // It prints a line before it opens the store, one after, and one for each request. Counting those, and not time,
  // spreads the kills alike on any machine. One in ten dies while it opens the store, and perhaps mends it.
  let lines = count % 10 === 0 ? 1 : 2 + Math.floor(Math.random() * 12);
  await new Promise((resolve) =>
    createInterface(child.stdout)
      .on("line", () => --lines || resolve())
      .on("close", resolve),
  );
  try {
    if (count % 10 === 5) await assert.rejects(Session.open(STORES[store](dir), id), { code: "session_locked" });
    await sleep(Math.random() * (count % 10 === 0 ? 30 : 4));
  } finally {
    child.kill("SIGKILL");
  }
  assert.deepEqual(await ended, [null, "SIGKILL"], "The process ended by itself.");
}

async function audit(store, dir, id, totals) {
  assert.deepEqual(await start(store, dir, id).ended, [0, null], "The open runs could not be finished.");
  const log = await readLog(STORES[store](dir), id);
  const lines = readFileSync(join(dir, `${id}.ledger`), "utf8").split("\n");
  const facts = lines.flatMap((line) => {
    try {
      return JSON.parse(line);
    } catch {
      return [];
    }
  });
  const noted = (kind) => facts.flatMap((fact) => fact[kind] ?? []);

  const starts = noted("started");
  auditLog(log, starts);
  assert.equal(new Set(starts.map(({ callId }) => callId)).size, starts.length, "A call started twice.");
  const said = log.flatMap(({ message }) => (message?.role === "user" ? textOf(message.content) : []));
  const kept = new Set([...said, ...log.map((item) => item.id)]);
  assert.equal(new Set(said).size, said.length, "Input was doubled.");
  for (const what of [...noted("input"), ...noted("entry")]) assert.ok(kept.has(what), `${what} was lost.`);
  const outcomes = new Map(log.flatMap(({ outcome }) => (outcome ? [[outcome.runId, outcome]] : [])));
  for (const outcome of noted("outcome")) assert.deepEqual(outcome, outcomes.get(outcome.runId));
  for (const { status } of outcomes.values()) assert.equal(status, "completed");

  totals.runs += outcomes.size;
  totals.inputs += noted("input").length;
  totals.calls += starts.length;
  totals.uncertain += log.filter(({ type }) => type === "tool_uncertain").length;
}

for (const store of process.argv[3] ? [process.argv[3]] : Object.keys(STORES)) {
  const dir = scratch();
  const totals = { runs: 0, inputs: 0, calls: 0, uncertain: 0 };
  for (let count = 1; count <= times; count++) {
    const id = `session-${Math.ceil(count / KILLS_PER_SESSION)}`;
    await killOnce(store, dir, id, count);
    if (count % KILLS_PER_SESSION !== 0 && count !== times) continue;
    await audit(store, dir, id, totals);
    console.log(
      `${store}: ${count} kills, ${totals.runs} runs, ${totals.inputs} acknowledged inputs and none lost,`,
      `${totals.calls} calls and none started twice, ${totals.uncertain} reported uncertain.`,
    );
  }
}
