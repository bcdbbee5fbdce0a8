// For queued.mjs. The worker and its client share this process, as DBOS's do, and every option has its default.
import { AgentHarness, startPool } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";

export async function open({ url, counts }) {
  const model = scriptedModel(({ messages }) => {
    counts.modelCalls++;
    const turn = (messages.length + 1) / 2;
    return turn > Number(messages[0].content[0].text) ? "Done" : { toolCalls: [{ name: "act", args: { turn } }] };
  });
  function execute() {
    counts.toolCalls++;
    return "x".repeat(200);
  }
  const tools = [{ name: "act", description: "Act", parameters: { type: "object" }, execute }];
  const harness = (session) => AgentHarness.create({ session, model, tools, budget: { turns: 1000 } });
  const pool = await startPool({ store: url, harness });
  const run = async (id, turns) => (await (await pool.lane(id).submit(`${turns}`)).wait()).text;
  return { runAll: (ids, turns) => Promise.all(ids.map((id) => run(id, turns))), close: () => pool.close() };
}
