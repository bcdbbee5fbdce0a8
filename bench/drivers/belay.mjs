// Belay with its default durability. Variants: sqlite, jsonl, and sqlite-readonly for a tool that has no effect.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { join } from "node:path";
import { AgentHarness, Session } from "belay-harness";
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
  const session = await Session.open(jsonlStorage?.(dir) ?? sqliteStorage(join(dir, "store.db")), "bench");
  const options = {
    session,
    model,
    tools: [tool],
    systemPrompt: SYSTEM,
    compaction,
    budget: { turns: script.turns + 1 },
  };
  const { harness } = await AgentHarness.create(options);

  async function run(index) {
    const outcome = await (index === 0 ? harness : await harness.createLane(`lane-${index}`)).prompt(PROMPT);
    assert.equal(outcome.status, "completed");
    return outcome.text;
  }
  return { run, close: () => harness.close() };
}
