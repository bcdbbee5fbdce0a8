// For queued.mjs. An agent loop as a DBOS workflow, with a step for each request and each call of the tool.
import { setTimeout as sleep } from "node:timers/promises";
import { DBOS } from "@dbos-inc/dbos-sdk";

export async function open({ url, counts }) {
  async function model(messages, last) {
    counts.modelCalls++;
    const turn = (messages.length + 1) / 2;
    if (turn > last) return { role: "assistant", text: "Done" };
    return { role: "assistant", call: { id: `call-${turn}`, name: "act", args: { turn } } };
  }
  async function act(call) {
    counts.toolCalls++;
    return { role: "tool", id: call.id, text: "x".repeat(200) };
  }
  async function loop(turns) {
    const messages = [{ role: "user", text: `${turns}` }];
    for (;;) {
      const reply = await DBOS.runStep(() => model(messages, turns), { name: "model" });
      if (!reply.call) return reply.text;
      messages.push(reply, await DBOS.runStep(() => act(reply.call), { name: "act" }));
    }
  }
  const agent = DBOS.registerWorkflow(loop, { name: "agent" });
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: url,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: "error",
  });
  await DBOS.launch();
  // Its default of a second would be most of the time measured.
  await DBOS.registerQueue("agents", { minPollingIntervalMs: 200 });

  return {
    async runAll(ids, turns) {
      const start = (workflowID) => DBOS.startWorkflow(agent, { workflowID, queueName: "agents" })(turns);
      const handles = await Promise.all(ids.map(start));
      // Each handle polls for itself, which would load the server. So none does until the last answer was asked for.
      while (counts.modelCalls < ids.length * (turns + 1)) await sleep(10);
      return Promise.all(handles.map((handle) => handle.getResult({ pollingIntervalMs: 20 })));
    },
    close: () => DBOS.shutdown(),
  };
}
