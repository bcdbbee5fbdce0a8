// An agent with one skill. The model is scripted, so this needs no key: use getModel(...) for a real one.
// Run: node examples/skill/agent.mjs
import { fileURLToPath } from "node:url";
import { AgentHarness, loadSkills, memoryStorage, Session } from "belay-harness";
import { nodeEnv } from "belay-harness/node";
import { scriptedModel } from "belay-harness/testing";

const env = nodeEnv({ cwd: fileURLToPath(new URL(".", import.meta.url)) });
const { skills, problems } = await loadSkills(env, ["skills"]);
for (const { path, message } of problems) console.error(`${path}: ${message}`);

// At first the model knows only the skill's description, so it asks for the body.
const model = scriptedModel(({ messages }) => {
  const last = messages.at(-1);
  if (last.role === "user") return { toolCalls: [{ name: "load_skill", args: { name: "release-notes" } }] };
  return `A real model would now follow this:\n\n${last.content[0].text}`;
});

const session = await Session.open(memoryStorage(), "release");
const { harness } = await AgentHarness.create({ session, model, skills });
const outcome = await harness.prompt("Write release notes: added --json, removed --legacy, fixed a crash.");
console.log(outcome.text);
await harness.close();
