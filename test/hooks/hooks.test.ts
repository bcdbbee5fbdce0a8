import { inspect } from "node:util";
import { memoryEnv, protectPaths, requireApproval } from "belay-harness";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, calls, lines, never, rig, spyTool } from "../support/rig.js";

const boom = () => {
  throw new Error("Boom.");
};

async function withHook(name, ...hooks) {
  const pay = spyTool("pay", { execute: () => "secret" });
  const r = rig([call("pay", { order: "1" }), "done", "more"], { tools: [pay] });
  const harness = await r.open();
  for (const hook of hooks) harness.hooks.on(name, hook);
  return { r, pay, harness };
}

test("before_run replaces the prompt, may write to its lane, and refuses by throwing", async () => {
  const add =
    (content) =>
    async ({ prompt }) => {
      await Promise.all([harness.append("seen"), harness.nextRun("n").then(({ id }) => harness.cancelQueued(id))]);
      return { messages: [...prompt, { role: "user", content }] };
    };
  const { r, harness } = await withHook("before_run", add("a"), add("b"));
  await harness.prompt("go");
  expect((await r.transcript()).slice(0, 3)).toEqual(["user: go", "user: a", "user: b"]);
  harness.hooks.on("before_run", boom);
  await expect(harness.prompt("again")).rejects.toMatchObject({ code: "hook_failed" });
  expect((await harness.snapshot()).status).toBe("idle");
});

test("before_tool hooks see each other's arguments", async () => {
  const suffix =
    (text) =>
    ({ args }) => ({ args: { order: args.order + text } });
  const { pay, harness } = await withHook("before_tool", suffix("a"), suffix("b"));
  await harness.prompt("go");
  expect(pay.starts[0].args).toEqual({ order: "1ab" });
});

test.each([
  ["blocks", () => ({ block: { reason: "Not today." } }), /blocked\. Not today/],
  ["throws", boom, /blocked.*Boom/],
  ["misspells its answer", () => ({ blocked: true }), /may return only block/],
  ["is a factory that was not called", requireApproval, /blocked/],
  ["returns a bare value", () => "No.", /must return nothing, or an object/],
  ["gives bad arguments", () => ({ args: { order: 1 } }), /do not fit/],
])("a call does not run when before_tool %s", async (_name, hook, result) => {
  const { r, pay, harness } = await withHook("before_tool", hook);
  await harness.prompt("go");
  expect([pay.starts, (await r.transcript())[2]]).toEqual([[], expect.stringMatching(result)]);
});

test("after_tool patches a result before it is stored, and withholds it by throwing", async () => {
  for (const [hook, result] of [
    [() => ({ content: "***", terminate: true }), /^result: \*\*\*$/],
    [boom, /withheld/],
  ]) {
    const { r, harness } = await withHook("after_tool", hook);
    await harness.prompt("go");
    expect((await r.transcript())[2]).toMatch(result);
    expect(r.requests).toHaveLength(hook === boom ? 2 : 1);
    expect(JSON.stringify([r.events, await harness.session.entries()])).not.toContain("secret");
  }
});

test("transform_context changes requests and summaries but not the store, and cannot unpair a call", async () => {
  const { r, harness } = await withHook("transform_context", ({ messages }) => ({
    messages: messages.filter((message) => message.role !== "toolResult"),
  }));
  await harness.prompt("go");
  expect(await r.transcript()).toContain("result: secret");
  await harness.compact();
  expect(lines(r.requests[1].messages)[2]).toMatch(/^error: This call has no result/);
  expect(JSON.stringify(r.requests)).not.toContain("secret");
});

test.each(["transform_context", "before_request"])(
  "a message that %s gives again is the same object, and one that it changes is not",
  async (name) => {
    let turn = 0;
    const { r, harness } = await withHook(name, (event) => {
      event.messages.unshift({ role: "user", content: "Pinned" }, { role: "user", content: `Turn ${++turn}` });
      return { messages: event.messages };
    });
    await harness.prompt("go");
    const [first, second] = r.requests.map(({ messages }) => messages);
    expect(lines(second).slice(0, 3)).toEqual(["user: Pinned", "user: Turn 2", "user: go"]);
    expect(first.map((message, at) => message === second[at])).toEqual([true, false, true]);
    expect((await r.transcript())[0]).toBe("user: go");
  },
);

test.each([
  ["a hole", (messages) => messages.concat(Array(1)), /list of messages/],
  ["a call with no id", () => [{ role: "assistant", content: [{ type: "toolCall", name: "pay" }] }], /needs a callId/],
])("a history with %s fails the run, and says so", async (_, change, message) => {
  const { harness } = await withHook("transform_context", ({ messages }) => ({ messages: change(messages) }));
  expect((await harness.prompt("go")).error).toMatchObject({
    code: "hook_failed",
    message: expect.stringMatching(message),
  });
});

test("a hook that logs its event sees the messages", async () => {
  const logged = [];
  const { harness } = await withHook("before_request", (event) => void logged.push(inspect(event)));
  await harness.prompt("go");
  expect(logged[0]).toContain("role: 'user'");
});

test.each(["transform_context", "before_request"])("a throw in %s fails the run before any request", async (name) => {
  const { r, harness } = await withHook(name, boom);
  expect([(await harness.prompt("go")).error.code, r.requests]).toEqual(["hook_failed", []]);
});

test("before_request and after_response change a request and a reply", async () => {
  const { r, harness } = await withHook("before_request", ({ model }) => ({ systemPrompt: model.id, maxTokens: 9 }));
  harness.hooks.on("after_response", () => ({ content: "replaced" }));
  expect((await harness.prompt("go")).text).toBe("replaced");
  expect(r.requests).toMatchObject([{ systemPrompt: "scripted", maxTokens: 9 }]);
});

test("before_run_end keeps a run going, and a throw there is only reported", async () => {
  const { r, harness } = await withHook("before_run_end", ({ text }) =>
    text === "done" ? { followUp: "Check." } : boom(),
  );
  expect(await harness.prompt("go")).toMatchObject({ status: "completed", text: "more" });
  expect(r.events).toContainEqual(expect.objectContaining({ type: "handler_error", handler: "before_run_end" }));
});

test("every before_run_end hook's follow-up is sent", async () => {
  const ask =
    (followUp) =>
    ({ text }) =>
      text === "done" ? { followUp } : undefined;
  const { r, harness } = await withHook("before_run_end", ask("A"), ask("B"));
  await harness.prompt("go");
  expect((await r.transcript()).slice(4)).toEqual(["user: A", "user: B", "assistant: more"]);
});

test("a hook that hangs does not hold up an abort, and an extension hears of a resume", async () => {
  const { r, harness } = await withHook("before_tool", never);
  await r.promptUntil("message_end");
  expect((await harness.abort()).status).toBe("aborted");
  await harness.prompt("again", { deferred: true });
  const heard = [];
  await (
    await r.crash({ extensions: [({ hooks }) => hooks.on("before_resume", ({ kind }) => heard.push(kind))] })
  ).resume();
  expect(heard).toEqual(["run"]);
});

test("a hook can be removed, and a misspelt one is refused", async () => {
  const { pay, harness } = await withHook("before_tool");
  harness.hooks.on("before_tool", boom)();
  expect(() => harness.hooks.on("beforeTool", boom)).toThrow(/no hook "beforeTool"/);
  await harness.prompt("go");
  expect(pay.starts).toHaveLength(1);
});

test("requireApproval ignores the case of a name", async () => {
  const { harness } = await withHook("before_tool", requireApproval(["Pay"]));
  expect((await harness.prompt("go")).reason).toBe("approval");
});

test("the ready-made hooks protect paths and ask before effects", async () => {
  const parameters = z.object({ path: z.string() });
  const tools = [spyTool("read", { parameters, readOnly: true }), spyTool("write", { parameters })];
  const r = rig(
    [calls(["read", { path: ".git/x" }], ["write", { path: "a/../.GIT/x" }], ["write", { path: ".github" }])],
    { tools },
  );
  const harness = await r.open();
  harness.hooks.on("before_tool", protectPaths(memoryEnv({ files: { "a/f": "" } }), [".git"]));
  harness.hooks.on("before_tool", requireApproval());
  expect((await harness.prompt("go")).pending).toMatchObject([{ args: { path: ".github" } }]);
  expect((await r.transcript()).slice(2)).toEqual(["result: ok", "error: Not run: it was blocked. .git is protected."]);
});

test.each([false, 0, "", null])("a later hook's ask of %j does not take back an earlier question", async (ask) => {
  const harness = await rig([calls(["pay"])], { tools: [spyTool("pay")] }).open();
  harness.hooks.on("before_tool", requireApproval());
  harness.hooks.on("before_tool", () => ({ ask }));
  expect(await harness.prompt("go")).toMatchObject({ status: "suspended", reason: "approval" });
});
