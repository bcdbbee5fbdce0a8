// soak [TURNS] [LANES]: a long conversation and then many lanes, on SQLite. Memory and speed must not follow the history.
import assert from "node:assert/strict";
import { AgentHarness, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { STORES, scratch } from "./stores.js";

const [turns = 100_000, lanes = 10_000] = process.argv.slice(2).map(Number);
const TURNS_PER_RUN = 10;
const MIB = 2 ** 20;
/** A lane that is not in use keeps its name and little more. */
const BYTES_PER_LANE = 1024;

const storage = STORES.sqlite(scratch());
let asked = 0;
const script = ({ step }) =>
  step === "assistant" && ++asked % TURNS_PER_RUN ? { toolCalls: [{ name: "read", args: { asked } }] } : "Done.";
const agent = {
  model: scriptedModel(script, { contextWindow: 32_000 }),
  tools: [{ name: "read", description: "", parameters: {}, readOnly: true, execute: () => `${asked} `.repeat(60) }],
};
const open = async (id) => (await AgentHarness.create({ ...agent, session: await Session.open(storage, id) })).harness;
const cpuMs = () => Object.values(process.cpuUsage()).reduce((sum, micros) => sum + micros / 1000, 0);

/** Does `work` for each unit, and measures after each tenth. Gives the growth of the heap from the first to the last. */
async function soak(what, units, step, work) {
  const heaps = [];
  for (let tenth = 0, done = 0; tenth < 10; tenth++) {
    const started = cpuMs();
    for (; done < (units * (tenth + 1)) / 10; done += step) await work(done);
    const each = ((cpuMs() - started) * 10) / units;
    globalThis.gc();
    const { heapUsed, rss } = process.memoryUsage();
    heaps.push(heapUsed);
    const memory = `heap ${(heapUsed / MIB).toFixed(1)} MiB, resident ${Math.round(rss / MIB)} MiB`;
    console.log(`${done} ${what}: ${memory}, ${each.toFixed(2)} CPU ms each`);
  }
  return heaps.at(-1) - heaps[0];
}

async function run(lane, runId) {
  assert.equal((await lane.prompt("Go on.", { runId })).status, "completed");
}

async function reopen(harness) {
  await harness.close();
  const started = cpuMs();
  const again = await open(harness.session.id);
  await again.snapshot();
  console.log(`Reopened in ${Math.round(cpuMs() - started)} CPU ms.`);
  await again.close();
}

const long = await open("long");
const growth = await soak("turns", turns, TURNS_PER_RUN, (done) => run(long, String(done)));
assert.ok(growth < 2 * MIB, `The heap grew by ${growth} bytes.`);
await reopen(long);

const wide = await open("wide");
const spread = await soak("lanes", lanes, 1, async (done) => {
  asked = TURNS_PER_RUN - 2;
  await run(await wide.createLane(`lane ${done}`), "first");
});
console.log(`A lane at rest takes ${Math.round(spread / (lanes * 0.9))} bytes.`);
assert.ok(spread < MIB + lanes * BYTES_PER_LANE, `The heap grew by ${spread} bytes.`);
await reopen(wide);
