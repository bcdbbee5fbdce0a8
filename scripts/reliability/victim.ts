// The process that `kill` kills: victim STORE DIR SESSION NAME. It works on two lanes for ever, and notes in a ledger
// each effect that it has and each acknowledgement that it gets. Without a NAME it only finishes what is open.
import { openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { AgentHarness, Session } from "belay-harness/core";
import { scriptedModel } from "../../src/testing/scripted-model.js";
import { STORES } from "./stores.js";

const [store, dir, id, name] = process.argv.slice(2);
const ledger = openSync(join(dir, `${id}.ledger`), "a");
// It starts with a newline, so that a line which a kill cut short spoils no other.
const note = (fact) => writeSync(ledger, `\n${JSON.stringify(fact)}`);
const yieldToOthers = () => new Promise((resolve) => setImmediate(resolve));

const parameters = { "~standard": { validate: (value) => ({ value }), jsonSchema: { input: () => ({}) } } };
const tool = (toolName, options) => ({
  name: toolName,
  description: "",
  parameters,
  ...options,
  async execute(_args, { callId }) {
    if (!options.readOnly) note({ started: { toolName, callId } });
    await yieldToOthers();
    // Now and then a write long enough to be torn.
    return "ok ".repeat(Math.random() < 0.05 ? 40_000 : 1);
  },
});
const tools = [tool("read", { readOnly: true }), tool("send", {}), tool("drop", { needsApproval: true })];
const model = scriptedModel(({ step, messages }) => {
  writeSync(1, "asked\n");
  if (step !== "assistant" || messages.at(-1).role !== "user") return "Done.";
  const chosen = tools.filter(() => Math.random() < 0.7);
  return { text: "Working.", toolCalls: chosen.map((one) => ({ name: one.name, args: { n: Math.random() } })) };
});

async function seeThrough(lane, running) {
  let outcome = await running;
  while (outcome.pending) outcome = await lane.approve(outcome.pending[0].callId);
  note({ outcome });
}

writeSync(1, "opening\n");
const session = await Session.open(STORES[store](dir), id);
const { harness, suspended } = await AgentHarness.create({ session, model, tools, retry: { maxAttempts: 1000 } });
harness.subscribe(({ type, runId, entry }) => {
  if (type === "run_start") note({ input: runId });
  if (type === "entry_added") note({ entry: entry.id });
});
writeSync(1, "open\n");
if (!harness.lanes().includes("side")) await harness.createLane("side");
await Promise.all(
  [harness.lane("main"), harness.lane("side")].map(async (lane) => {
    if (suspended.some((other) => other.name === lane.name)) await seeThrough(lane, lane.resume());
    for (let count = 0; name; count++) {
      const text = `${name} ${lane.name} ${count}`;
      const running = lane.prompt(text, { runId: text });
      const queued = lane.followUp(`after ${text}`).then(() => note({ input: `after ${text}` }));
      await Promise.all([seeThrough(lane, running), queued]);
    }
  }),
);
await harness.close();
