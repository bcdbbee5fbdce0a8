// An agent whose stores lie in its working directory: node agent-beside-store.mjs library|tenants.
// Each line of input is a step, and gets a line of output.
import { appendFileSync, copyFileSync, existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { AgentHarness, createAgentSession, Session } from "../../../dist/index.js";
import { nodeEnv } from "../../../dist/node.js";
import { sqliteStorage } from "../../../dist/sqlite.js";
import { scriptedModel } from "../../../dist/testing.js";
import { builtinTools } from "../../../dist/tools.js";

const model = scriptedModel(({ messages }) => {
  const { role, content } = messages.at(-1);
  if (role === "toolResult") return "Done.";
  const [name, text] = content[0].text.split(" ");
  return name === "say" ? text : { toolCalls: [{ name, args: name === "grep" ? { pattern: text } : { order: text } }] };
});

const refund = {
  name: "refund",
  description: "Refund an order",
  parameters: { type: "object" },
  once: ({ order }) => order,
  execute: ({ order }) => appendFileSync("ledger", `${order}\n`),
};

async function open(file) {
  const storage = sqliteStorage(file);
  if (process.argv[2] === "tenants") return (await createAgentSession({ storage, sessionId: "s", model })).harness;
  const session = await Session.open(storage, "s");
  return (await AgentHarness.create({ session, model, tools: [...builtinTools(nodeEnv()), refund] })).harness;
}

const harnesses = new Map();

async function act(file, prompt) {
  if (!harnesses.has(file)) harnesses.set(file, await open(file));
  if (prompt !== "copy") return (await harnesses.get(file).prompt(prompt, { runId: prompt })).status;
  for (const name of [file, `${file}-wal`, `${file}-shm`].filter(existsSync)) copyFileSync(name, `${name}.copy`);
  return "copied";
}

for await (const line of createInterface(process.stdin)) {
  console.log(await act(...JSON.parse(line)).catch((error) => error.code));
}
