import { memoryStorage, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { call, calls, latch, lines, never, rig, spyTool } from "../support/rig.js";

const echo = ({ messages }) => `re ${lines(messages).at(-1)}`;

describe("lanes", () => {
  test("share their prefix, run side by side, and take any name", async () => {
    const r = rig(echo);
    const harness = await r.open();
    await harness.prompt("root");
    const { leafId } = await harness.snapshot();
    const names = ["a/b", "a", "%002f", "\ud800", "\0\n", "é".repeat(5000)];
    const lanes = await Promise.all(names.map((name) => harness.createLane(name, leafId)));
    await Promise.all(lanes.map((lane, index) => lane.prompt(`q${index}`)));
    expect((await r.crash()).lanes().sort()).toEqual(["main", ...names].sort());
    for (const [index, name] of names.entries()) {
      expect((await r.transcript(name)).slice(1)).toEqual([
        "assistant: re user: root",
        `user: q${index}`,
        `assistant: re user: q${index}`,
      ]);
    }
    expect(await r.harness.session.entries()).toHaveLength(2 + 2 * names.length);
  });

  test("are refused when missing, taken, or rooted nowhere", async () => {
    const harness = await rig([]).open();
    expect(() => harness.lane("x")).toThrow(/no lane "x"/);
    await expect(harness.createLane("main")).rejects.toMatchObject({ code: "lane_exists" });
    await expect(harness.createLane("x", "nope")).rejects.toMatchObject({ code: "entry_not_found" });
  });

  test("come back whole after they were unloaded", async () => {
    const r = rig(echo);
    const harness = await r.open();
    await harness.prompt("one");
    await harness.nextRun("queued");
    await Promise.all(Array.from({ length: 600 }, async (_, n) => (await harness.createLane(`l${n}`)).prompt("hi")));
    await harness.prompt("two");
    expect(lines(r.requests.at(-1).messages)).toEqual([
      "user: one",
      "assistant: re user: one",
      "user: queued",
      "user: two",
    ]);
  });
});

describe("queues", () => {
  test("deliver writes, then steering before the next request, and follow-ups one by one, across a crash", async () => {
    const look = spyTool("look", { readOnly: true, execute: (_args, _ctx, n) => (n === 1 ? never() : "ok") });
    const r = rig([call("look"), "a", "b", "c"], { tools: [look] });
    const first = await r.open();
    await r.promptUntil("tool_start");
    await Promise.all([
      first.followUp("f1"),
      first.steer("s1"),
      first.followUp("f2"),
      first.steer("s2"),
      first.append("note"),
    ]);
    const { id } = await first.steer("withdrawn");
    expect([await first.cancelQueued(id), await first.cancelQueued(id)]).toEqual([true, false]);
    await (await r.crash()).resume();
    const branch = await r.harness.session.getBranch();
    expect(branch.slice(2).map((entry) => (entry.message ? lines([entry.message])[0] : entry.type))).toEqual([
      "result: ok",
      "custom",
      "user: s1",
      "user: s2",
      "assistant: a",
      "user: f1",
      "assistant: b",
      "user: f2",
      "assistant: c",
    ]);
  });

  test("take an id once, even after its run has ended", async () => {
    const r = rig(echo);
    const harness = await r.open();
    await Promise.all([
      harness.prompt("go"),
      harness.followUp("more", { id: "m" }),
      harness.followUp("more", { id: "m" }),
    ]);
    expect(await (await r.crash()).followUp("more", { id: "m" })).toEqual({ id: "m" });
    await expect(r.harness.followUp("other", { id: "m" })).rejects.toMatchObject({ code: "id_conflict" });
    await expect(r.harness.steer("late")).rejects.toMatchObject({ code: "lane_idle" });
    expect((await r.transcript()).filter((line) => line === "user: more")).toHaveLength(1);
  });
});

test("a change of model, thinking and tools in mid-run holds from the next request, and after a restart", async () => {
  const seen = [];
  const other = scriptedModel((request) => `other ${seen.push(request)}`, { provider: "elsewhere" });
  const change = () =>
    Promise.all([r.harness.setModel(other), r.harness.setThinkingLevel("high"), r.harness.setActiveTools(["b"])]);
  const r = rig([call("a")], { tools: [spyTool("a", { execute: change }), spyTool("b")] });
  expect((await (await r.open()).prompt("go")).text).toBe("other 1");
  expect((await (await r.crash({ models: () => other })).prompt("more")).text).toBe("other 2");
  expect(seen).toMatchObject(Array(2).fill({ thinkingLevel: "high", tools: [{ name: "b" }] }));
  await expect(r.harness.setActiveTools(["c"])).rejects.toThrow(/no tool named "c"/);
});

test("a watch gives a snapshot and then every later event, whenever it starts", async () => {
  const r = rig(
    async ({ messages }, ctx) => {
      ctx.update({ type: "text_delta", delta: "…" });
      return messages.length < 9 ? call("t") : "done";
    },
    { tools: [spyTool("t")] },
  );
  const harness = await r.open();
  const watchers = [];
  let done = false;
  const run = harness.prompt("go").finally(() => {
    done = true;
  });
  while (!done) {
    const later = [];
    const watch = harness.watch((event) => event.type === "entry_added" && later.push(event.entry.message));
    watchers.push(watch.then(({ snapshot }) => ({ snapshot, later, early: later.length })));
    await new Promise((resolve) => setImmediate(resolve));
  }
  await run;
  await new Promise((resolve) => setTimeout(resolve, 5));
  const all = await r.transcript();
  expect(watchers.length).toBeGreaterThan(5);
  for (const { snapshot, later, early } of await Promise.all(watchers)) {
    expect([early, lines([...snapshot.messages, ...later])]).toEqual([0, all]);
  }
});

describe("manual drive", () => {
  test("parks before requests and calls, and takes results in their place", async () => {
    const pay = spyTool("pay");
    const r = rig(["unused", "done"], { tools: [pay], drive: "manual" });
    const harness = await r.open();
    expect(await harness.prompt("go")).toMatchObject({ status: "suspended", reason: "manual" });
    expect(await harness.peekAction()).toMatchObject({ type: "provider_request", request: { step: "assistant" } });
    await harness.executeAction({ result: calls(["pay", { order: "1" }], ["pay", { order: "2" }]) });
    expect(await harness.peekAction()).toMatchObject({ type: "tool_call", args: { order: "1" } });
    await harness.executeAction({ result: "pretend" });
    expect((await harness.runToCompletion()).text).toBe("done");
    expect(await harness.peekAction()).toBeUndefined();
    expect((await r.transcript()).slice(2, 4)).toEqual(["result: pretend", "result: ok"]);
    expect([pay.starts.length, r.requests.length]).toEqual([1, 1]);
  });

  test('with pauseAt "all" parks before every effect', async () => {
    const harness = await rig([call("pay"), "done"], {
      tools: [spyTool("pay")],
      drive: "manual",
      pauseAt: "all",
    }).open();
    harness.hooks.on("before_tool", () => {});
    await harness.prompt("go");
    const actions = [];
    for (let action = await harness.peekAction(); action; action = await harness.peekAction()) {
      actions.push(action.sync ? "sync" : action.type);
      await harness.executeAction();
    }
    expect(actions.join(" ")).toBe(
      "storage_write provider_request storage_write hook sync tool_call storage_write provider_request sync",
    );
  });

  test("knows that a call aborted while parked did not run", async () => {
    const pay = spyTool("pay", { once: () => "key" });
    const r = rig([call("pay"), call("pay"), "done"], { tools: [pay], drive: "manual" });
    const harness = await r.open();
    await harness.prompt("go");
    await harness.executeAction();
    expect(await harness.abort()).not.toHaveProperty("uncertain");
    await harness.prompt("again");
    expect([(await harness.runToCompletion()).text, pay.starts.length]).toEqual(["done", 1]);
  });
});

describe("a session", () => {
  test("keeps names, labels and facts, of which the newest wins", async () => {
    const r = rig(echo);
    const { session } = await r.open();
    await r.harness.prompt("go");
    const [a, b] = await session.getBranch();
    await Promise.all([session.setName("old"), session.setName("new"), session.setFact("n", { a: 1 })]);
    await Promise.all([session.setLabel(a.id, "start"), session.setLabel(b.id, "gone")]);
    await session.setLabel(b.id, null);
    await expect(session.setLabel("nope", "x")).rejects.toMatchObject({ code: "entry_not_found" });
    const again = (await r.crash()).session;
    expect([await again.getName(), await again.getLabels(), await again.getFact("n")]).toEqual([
      "new",
      { [a.id]: "start" },
      { a: 1 },
    ]);
    expect(await again.getEntry(b.id)).toEqual(b);
    expect(r.types()).toContain("fact_update");
  });

  test("forks whole or by branch, without its open run or its queue", async () => {
    const gate = latch();
    const r = rig(["one", call("pay")], { tools: [spyTool("pay", { execute: () => gate.opened })] });
    const harness = await r.open();
    await harness.prompt("first");
    const { leafId } = await harness.snapshot();
    await Promise.all([harness.createLane("side", leafId), harness.session.setConfig({ cwd: "/here" })]);
    await r.promptUntil("tool_start", "second");
    await harness.nextRun("queued");

    const whole = await harness.session.fork({ id: "whole" });
    expect(await whole.status()).toEqual({ lane: "main", leafId: (await harness.snapshot()).leafId, queue: [] });
    expect([await whole.lanes(), await whole.records(), await whole.getConfig()]).toEqual([
      ["main", "side"],
      [],
      { cwd: "/here" },
    ]);
    expect(lines((await whole.buildContext()).messages).at(-1)).toMatch(/^error: This call has no result/);
    const branch = await harness.session.fork({ entryId: leafId });
    expect([await branch.lanes(), (await branch.entries()).length]).toEqual([["main"], 2]);
    await whole.close();
    await expect(harness.session.fork({ id: "whole" })).rejects.toMatchObject({ code: "session_exists" });
    const imported = await Session.import(memoryStorage(), "copy", harness.session.export());
    expect(await imported.getConfig()).toBeUndefined();
  });

  test.each([
    ["cut short", (pieces) => pieces.slice(0, -1), /cut short/],
    ["of a newer format", ([header, ...rest]) => [{ ...header, format: 3 }, ...rest], /format 3/],
    ["missing a parent", ([header, _first, ...rest]) => [header, ...rest], /Piece 2 .* parent/],
    [
      "holding a bad message",
      (pieces) => pieces.with(1, { ...pieces[1], entry: { ...pieces[1].entry, message: {} } }),
      /Piece 2/,
    ],
  ])("refuses an import that is %s, and leaves nothing", async (_name, damage, message) => {
    const harness = await rig(echo).open();
    await harness.prompt("go");
    const pieces = [];
    for await (const piece of harness.session.export()) pieces.push(piece);
    const target = memoryStorage();
    await expect(Session.import(target, "copy", damage(pieces))).rejects.toThrow(message);
    expect((await target.list()).value).toEqual([]);
  });

  test.each([
    [{ key: "format/", stream: "session", body: '{"type":"session","format":3}' }, "unsupported_format"],
    [{ stream: "lane/main", body: '{"type":"abort_requested","runId":"x"}' }, "session_corrupt"],
    [
      { key: "entry/x/", stream: "lane/main", body: '{"type":"custom","id":"x","parentId":"other"}' },
      "session_corrupt",
    ],
    [{ stream: "lane/main", body: "[]" }, "session_corrupt"],
  ])("reports what no writer of this format could have written (%#)", async (item, code) => {
    const r = rig(echo);
    await (await r.open()).close();
    const { value: handle } = await r.storage.open("s");
    await handle.append([{ seq: 2, ...item }], { expectedSeq: 1, sync: true });
    await handle.close();
    await expect(r.open().then((harness) => harness.prompt("go"))).rejects.toMatchObject({ code });
  });
});
