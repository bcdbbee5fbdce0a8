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

test("a tool that a call brings is in the next request, under the entry's rules, and one that went is not", async () => {
  const { mcp } = await connect({ s: { ...faultyServer(), autoApprove: ["unlock"] } }, { needsApproval: true });
  const model = scriptedModel([{ toolCalls: [{ name: "s__unlock" }] }, { toolCalls: [{ name: "s__added" }] }]);
  const session = await Session.open(memoryStorage(), "s");
  const { harness } = await AgentHarness.create({ session, model, tools: mcp.tools });
  mcp.subscribe(() => harness.setTools(mcp.tools));
  expect(await harness.prompt("Go")).toMatchObject({ status: "suspended", pending: [{ toolName: "s__added" }] });
  expect(harness.getTools().map(({ name }) => name)).not.toContain("s__unlock");
  await harness.close();
});
