import { subagent } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { call, calls, lines, never, rig, spyTool } from "../support/rig.js";

const usage = { input: 10, cost: 0 };

function family(tool, { parent = [call("helper", { task: "refund it" }), "all done"], ...options } = {}) {
  const asked = [];
  const script = scriptedModel(
    [
      { ...call(tool.name), usage },
      { text: "child done", usage },
    ],
    { id: "child" },
  );
  const model = { ...script, generate: (request, ctx) => asked.push(request) && script.generate(request, ctx) };
  const helper = subagent({ name: "helper", description: "Helps", systemPrompt: "Be a child.", tools: [tool], model });
  return { r: rig(parent, { tools: [helper], ...options }), asked };
}

test("a child works on its own lane with its own tools, under the parent's hooks and on its bill", async () => {
  const { r, asked } = family(spyTool("pay"));
  const harness = await r.open();
  const hooked = [];
  harness.hooks.on("before_tool", ({ toolName }) => void hooked.push(toolName));
  expect(await harness.prompt("go")).toMatchObject({ text: "all done", usage: { input: 20 } });
  expect((await r.transcript())[2]).toBe("result: child done");
  expect([asked[0].systemPrompt, lines(asked[0].messages), hooked]).toEqual([
    "Be a child.",
    ["user: refund it"],
    ["helper", "pay"],
  ]);
});

test("after a crash the child resumes, and its uncertain call is in the parent's outcome", async () => {
  const pay = spyTool("pay", { execute: never });
  const { r, asked } = family(pay);
  await r.open();
  await r.promptUntil("tool_start");
  await expect.poll(() => pay.starts).toHaveLength(1);
  await r.crash();
  expect(r.suspended.map((lane) => lane.name)).toEqual(["main"]);
  expect(await r.harness.resume()).toMatchObject({ text: "all done", uncertain: [{ toolName: "pay" }] });
  expect([asked.length, pay.starts.length, r.harness.lanes().length]).toEqual([2, 1, 2]);
});

test("the children's requests for approval are the parent's", async () => {
  const pay = spyTool("pay", { needsApproval: true });
  const { r } = family(pay, { parent: [calls(["helper", { task: "a" }], ["helper", { task: "b" }]), "all done"] });
  const { pending } = await (await r.open()).prompt("go");
  expect(pending.map((one) => one.toolName)).toEqual(["pay", "pay"]);
  expect((await (await r.crash()).approve(pending[1].callId)).pending).toEqual([pending[0]]);
  expect((await (await r.crash()).deny(pending[0].callId)).text).toBe("all done");
  expect(pay.starts).toHaveLength(1);
});

test("a parent no longer waits for the approval of a child that was aborted by itself", async () => {
  const pay = spyTool("pay", { needsApproval: true });
  const { r } = family(pay);
  const harness = await r.open();
  await harness.prompt("go");
  await harness.lane(harness.lanes().find((name) => name !== "main")).abort();
  await r.crash();
  expect((await r.harness.snapshot()).operation.pending).toBeUndefined();
  expect((await r.harness.resume()).text).toBe("all done");
  expect(pay.starts).toEqual([]);
});

test.each(["running", "crashed"])("an abort reaches a child that is %s", async (when) => {
  const pay = spyTool("pay", {
    execute: (_args, { signal }) => new Promise((_, no) => signal.addEventListener("abort", no)),
  });
  const { r } = family(pay);
  await r.open();
  await r.promptUntil("tool_start");
  await expect.poll(() => pay.starts).toHaveLength(1);
  if (when === "crashed") await r.crash();
  expect(await r.harness.abort()).toMatchObject({ status: "aborted", uncertain: [{ toolName: "pay" }] });
  expect(await r.harness.session.lanes({ open: true })).toEqual([]);
});

test("the parent's budget stops the child, and lifting it lets the child go on", async () => {
  const { r, asked } = family(spyTool("pay"), { budget: { turns: 2 } });
  expect([(await (await r.open()).prompt("go")).reason, asked.length]).toEqual(["budget", 1]);
  expect([(await (await r.crash()).resume({ budget: { turns: 4 } })).text, asked.length]).toEqual(["all done", 2]);
});

test("manual drive steps through the child too", async () => {
  const harness = await family(spyTool("pay"), { drive: "manual" }).r.open();
  await harness.prompt("go");
  const actions = [];
  for (let action = await harness.peekAction(); action; action = await harness.peekAction()) {
    actions.push(action.toolName ?? action.model.id);
    await harness.executeAction();
  }
  expect(actions).toEqual(["scripted", "helper", "child", "pay", "child", "scripted"]);
});
