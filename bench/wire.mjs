// Runs through a provider's wire format, to a server in another process. Only Belay stores anything.
// One run has a harness and one tool. Several run at once, as in a service: in a pool, with twelve tools.
// Usage: node wire.mjs belay|ai-sdk PROVIDER TURNS RUNS DIR
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { findPackageJSON } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";

const [subject, provider, turns, runs, dir] = process.argv.slice(2);
const isService = runs > 1;
const server = spawn(process.execPath, [join(import.meta.dirname, "wire-server.mjs"), turns, runs]);
const [port] = await once(server.stdout, "data");
const endpoint = { baseURL: `http://127.0.0.1:${Number(port)}/v1`, apiKey: "none" };
const id = provider === "anthropic" ? "claude-sonnet-4-6" : "gpt-5.4";
const execute = ({ n }) => `~${Buffer.alloc(1023, `${n} lorem ipsum `).toString("latin1")}`;
const fields = () => ({ note: z.string().max(200).optional(), mode: z.enum(["fast", "safe"]).default("safe") });
const tools = Array.from({ length: isService ? 12 : 1 }, (_, at) => ({
  name: at === 0 ? "work" : `other_${at}`,
  description: "Returns 1 KB of text.",
  parameters: z.object({ n: z.number(), ...(isService && fields()) }),
  execute,
}));

// Each loads its provider's package before the clock starts.
const subjects = {
  async belay() {
    const { AgentHarness, Session, getModel, startPool } = await import("belay-harness");
    const { sqliteStorage } = await import("belay-harness/sqlite");
    const model = getModel(provider, id, { ...endpoint, contextWindow: 10_000_000 });
    // Another rival installs an older SDK at the top of node_modules, so this finds the copy that Belay loads.
    const sdk = findPackageJSON(
      provider === "anthropic" ? "@anthropic-ai/sdk" : "openai",
      import.meta.resolve("belay-harness"),
    );
    await Promise.all([model.describe(), import(new URL("index.mjs", pathToFileURL(sdk)))]);
    const store = sqliteStorage(join(dir, "wire.db"));
    const create = (session) => AgentHarness.create({ session, model, tools, budget: { turns: 2 * turns } });
    if (isService) {
      const pool = await startPool({ store, harness: create });
      return async (at) => (await (await pool.lane(`s${at}`).submit("go")).wait()).text;
    }
    const { harness } = await create(await Session.open(store, "s"));
    return async () => (await harness.prompt("go")).text;
  },
  async "ai-sdk"() {
    const { streamText, stepCountIs } = await import("ai");
    const openai = async () => (await import("@ai-sdk/openai")).createOpenAI(endpoint);
    const model = await {
      anthropic: async () => (await import("@ai-sdk/anthropic")).createAnthropic(endpoint)(id),
      openai: async () => (await openai()).responses(id),
      "openai-compatible": async () => (await openai()).chat(id),
    }[provider]();
    const named = tools.map(({ name, parameters, ...tool }) => [name, { ...tool, inputSchema: parameters }]);
    return () =>
      streamText({ model, tools: Object.fromEntries(named), prompt: "go", stopWhen: stepCountIs(2 * turns) }).text;
  },
};

try {
  const run = await subjects[subject]();
  const [start, cpu] = [performance.now(), process.cpuUsage()];
  const texts = await Promise.all(Array.from({ length: runs }, (_, at) => run(at)));
  const [ms, { user, system }] = [performance.now() - start, process.cpuUsage(cpu)];
  for (const text of texts)
    assert.ok(Number(/^done (\d+)/.exec(text)[1]) > turns * 1024, "the server must get the whole history");
  console.log(JSON.stringify({ ms, cpuMs: (user + system) / 1000, rssMb: process.resourceUsage().maxRSS / 1024 }));
} finally {
  server.kill();
}
process.exit();
