import { expect, test } from "vitest";
import { AgentHarness, memoryStorage, Session } from "../../../src/entry/index.js";
import { scriptedModel } from "../../../src/entry/testing.js";
import { connect, faultyServer } from "../../support/mcp.js";

test("a run goes on after an approved call kills its server, and the host is told that it is uncertain", async () => {
  const { tools } = await connect({ s: { ...faultyServer(), readOnly: ["reply"] } }, { needsApproval: true });
  const model = scriptedModel([
    { toolCalls: [{ name: "s__die", args: {} }] },
    // The schema's pattern for `id` is Python's, and does not compile in JavaScript.
    { toolCalls: [{ name: "s__reply", args: { id: "a", content: [{ type: "text", text: "alive" }] } }] },
    "Done",
  ]);
  const { harness } = await AgentHarness.create({ session: await Session.open(memoryStorage(), "s"), model, tools });
  const results = [];
  harness.hooks.on("after_tool", (event) => void results.push(JSON.stringify(event)));
  const { pending } = await harness.prompt("Go");
  expect(await harness.approve(pending[0].callId)).toMatchObject({
    status: "completed",
    text: "Done",
    uncertain: [{ toolName: "s__die" }],
  });
  expect(results.at(-1)).toContain('"isError":false');
  await harness.close();
});
