// One long run through a provider's wire format, to a server in another process. Only Belay stores anything.
// Usage: node wire.mjs belay|ai-sdk PROVIDER TURNS DIR
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { findPackageJSON } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";

const [subject, provider, turns, dir] = process.argv.slice(2);
const server = spawn(process.execPath, [join(import.meta.dirname, "wire-server.mjs"), turns]);
const [port] = await once(server.stdout, "data");
const endpoint = { baseURL: `http://127.0.0.1:${Number(port)}/v1`, apiKey: "none" };
const id = provider === "anthropic" ? "claude-sonnet-4-6" : "gpt-5.4";
const [description, schema] = ["Returns 1 KB of text.", z.object({ n: z.number() })];
const execute = ({ n }) => Buffer.alloc(1024, `${n} lorem ipsum `).toString("latin1");

// Each loads its provider's package before the clock starts.
const subjects = {
  async belay() {
    const { AgentHarness, Session, getModel } = await import("belay-harness");
    const { sqliteStorage } = await import("belay-harness/sqlite");
    const model = getModel(provider, id, { ...endpoint, contextWindow: 10_000_000 });
    // Another rival installs an older SDK at the top of node_modules, so this finds the copy that Belay loads.
    const sdk = findPackageJSON(
      provider === "anthropic" ? "@anthropic-ai/sdk" : "openai",
      import.meta.resolve("belay-harness"),
    );
    await Promise.all([model.describe(), import(new URL("index.mjs", pathToFileURL(sdk)))]);
    const session = await Session.open(sqliteStorage(join(dir, "wire.db")), "s");
    const tools = [{ name: "work", description, parameters: schema, execute }];
    const { harness } = await AgentHarness.create({ session, model, tools, budget: { turns: 2 * turns } });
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
    const tools = { work: { description, inputSchema: schema, execute } };
    return () => streamText({ model, tools, prompt: "go", stopWhen: stepCountIs(2 * turns) }).text;
  },
};

try {
  const run = await subjects[subject]();
  const [start, cpu] = [performance.now(), process.cpuUsage()];
  const text = await run();
  const [ms, { user, system }] = [performance.now() - start, process.cpuUsage(cpu)];
  assert.ok(Number(/^done (\d+)/.exec(text)[1]) > turns * 1024, "the server must get the whole history");
  console.log(JSON.stringify({ ms, cpuMs: (user + system) / 1000, rssMb: process.resourceUsage().maxRSS / 1024 }));
} finally {
  server.kill();
}
process.exit();
