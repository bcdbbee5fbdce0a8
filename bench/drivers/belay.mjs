// Belay with its default durability. Variants: sqlite, jsonl, and sqlite-readonly for a tool that has no effect.
// Those give each conversation a lane of one session. With sqlite-sessions or sqlite-pool, each is a session.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { AgentHarness, Session, startPool } from "belay-harness";
import { PROMPT, SYSTEM, TOOL } from "../script.mjs";

// Every driver's imports come before the clock starts. Belay would load the SQLite driver on first use.
createRequire(import.meta.url)("better-sqlite3");
const { sqliteStorage, jsonlStorage } = await import(
  process.argv[4] === "jsonl" ? "belay-harness/jsonl" : "belay-harness/sqlite"
);
const usage = { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, cost: 0 };
const reply = (block) => ({ ok: true, value: { content: [block], stopReason: "stop", usage } });

export async function open({ script, variant, dir, compaction = false }) {
  const model = {
    provider: "scripted",
    id: "scripted",
    contextWindow: compaction ? 128_000 : 1e9,
    async generate({ step, messages }, ctx) {
      if (step !== "assistant") return reply({ type: "text", text: "The work goes on." });
      const last = messages.at(-1);
      const call = script.next(messages.length, last.role === "toolResult" ? last.content[0].text : undefined);
      if (call) return reply({ type: "toolCall", providerCallId: call.id, name: TOOL.name, args: call.args });
      let text = "";
      for await (const delta of script.chunks()) {
        text += delta;
        ctx.update({ type: "text_delta", delta });
      }
      return reply({ type: "text", text });
    },
  };
  const tool = {
    ...TOOL,
    parameters: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
    readOnly: variant.includes("-readonly"),
    execute: (args) => script.work(args),
  };
  const storage = jsonlStorage?.(dir) ?? sqliteStorage(join(dir, "store.db"));
  const options = { model, tools: [tool], systemPrompt: SYSTEM, compaction, budget: { turns: Infinity } };
  const create = async (session) => (await AgentHarness.create({ session, ...options })).harness;
  const { prompt, close } = await (WAYS[variant] ?? inLanes)(storage, create);

  async function run(index) {
    const outcome = await prompt(index);
    assert.equal(outcome.status, "completed");
    return outcome.text;
  }
  return { run, close };
}

async function inLanes(storage, create) {
  const harness = await create(await Session.open(storage, "bench"));
  const prompt = async (index) => (index === 0 ? harness : await harness.createLane(`lane-${index}`)).prompt(PROMPT);
  return { prompt, close: () => harness.close() };
}

// Opening and closing each session is timed. Creating the store is not, as for the rivals.
const WAYS = {
  async "sqlite-sessions"(storage, create) {
    const first = await Session.open(storage, "first");
    async function prompt(index) {
      const harness = await create(await Session.open(storage, `session-${index}`));
      return harness.prompt(PROMPT).finally(() => harness.close());
    }
    return { prompt, close: () => first.close() };
  },

  async "sqlite-pool"(storage, create) {
    const pool = await startPool({ store: storage, harness: create });
    await (await Session.open(storage, "first")).close();
    const prompt = async (index) => (await pool.lane(`session-${index}`).submit(PROMPT)).wait();
    return { prompt, close: () => pool.close() };
  },
};
