// Each test is a story: these effects, a crash here, then those.
import { AgentHarness, err, Session, SessionError } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { call, calls, latch, lines, never, rig, STORES, spyTool, transient } from "../support/rig.js";

const hangsFirst = (_args, _ctx, start) => (start === 1 ? never() : "ok");
const overflow = { failure: { kind: "overflow", message: "prompt is too long" } };

describe.each(Object.keys(STORES))("on %s", (store) => {
  test("a prompt that was accepted is there after a crash, and reopening starts nothing", async () => {
    const r = rig(["done"], { store });
    await (await r.open({ drive: "manual", pauseAt: "all" })).prompt("go");
    const harness = await r.crash();
    expect(r.suspended.map((lane) => lane.name)).toEqual(["main"]);
    expect((await harness.session.records()).map((record) => record.type)).toEqual(["operation_started"]);
    expect(await r.transcript()).toEqual(["user: go"]);
    expect(r.requests).toEqual([]);
    expect((await harness.resume()).text).toBe("done");
  });

  test("a crash after an attempt leads to the next attempt, until the cap", async () => {
    const r = rig(never, { store, retry: { maxAttempts: 2 } });
    await r.open();
    await r.promptUntil("message_start");
    const second = (await r.crash()).resume().catch(() => {});
    expect(await r.next("message_start")).toMatchObject({ attempt: 2 });
    expect((await (await r.crash()).resume()).error.code).toBe("attempts_exhausted");
    await second;
  });

  test("a tool that had started is not started again: the host and the model are told", async () => {
    const pay = spyTool("pay", { execute: hangsFirst });
    const r = rig([call("pay", { order: "7" }), "done"], { store, tools: [pay] });
    await r.open();
    const { event } = await r.promptUntil("tool_start");
    const outcome = await (await r.crash()).resume();
    expect(outcome.uncertain).toEqual([{ callId: event.callId, toolName: "pay", args: { order: "7" } }]);
    expect((await r.transcript())[2]).toMatch(/^error: .*interrupted and may have taken effect/);
    expect([pay.starts.length, r.requests.length]).toEqual([1, 2]);
  });

  test.each([
    ["safe", "safe", 2],
    ["safe", "never", 1],
    ["never", "safe", 1],
  ])("a tool that was %s then and is %s now starts %i times, with one key", async (then, now, count) => {
    const pay = spyTool("pay", { execute: hangsFirst, replay: then });
    const r = rig([call("pay"), "done"], { store, tools: [pay] });
    await r.open();
    await r.promptUntil("tool_start");
    const outcome = await (await r.crash({ tools: [{ ...pay, replay: now }] })).resume();
    expect(pay.starts).toEqual(Array(count).fill(pay.starts[0]));
    expect(outcome.uncertain?.length).toBe(count === 1 ? 1 : undefined);
  });

  test("a safe tool that always crashes is given up on", async () => {
    const look = spyTool("look", { execute: never, readOnly: true });
    const r = rig([call("look"), "done"], { store, tools: [look], retry: { maxAttempts: 2 } });
    await r.open();
    await r.promptUntil("tool_start");
    (await r.crash()).resume().catch(() => {});
    await expect.poll(() => look.starts).toHaveLength(2);
    expect(await (await r.crash()).resume()).toMatchObject({ status: "completed" });
    expect(look.starts).toHaveLength(2);
  });

  test.each([
    [() => ({ status: "done", result: "found" }), 1, "result: found"],
    [() => ({ status: "not_run" }), 2, "result: ok"],
    [() => ({ status: "unknown" }), 1, "error: This call was interrupted"],
    [() => Promise.reject(new Error("Down.")), 1, "error: This call was interrupted"],
  ])("recover settles a call that was cut off (%#)", async (recover, starts, result) => {
    const pay = spyTool("pay", { execute: hangsFirst, recover });
    const r = rig([call("pay"), "done"], { store, tools: [pay] });
    await r.open();
    await r.promptUntil("tool_start");
    await (await r.crash()).resume();
    expect(pay.starts).toHaveLength(starts);
    expect((await r.transcript())[2]).toContain(result);
  });

  test("the model's repeat of an uncertain call waits for approval, even in a later run", async () => {
    const pay = spyTool("pay", { execute: hangsFirst });
    const order = { order: "7" };
    const r = rig([call("pay", order), "unsure", call("pay", { ...order, extra: 1 }), "done"], { store, tools: [pay] });
    await r.open();
    await r.promptUntil("tool_start");
    await (await r.crash()).resume();
    const { reason, pending } = await (await r.crash()).prompt("try again");
    expect([reason, pay.starts.length]).toEqual(["approval", 1]);
    expect((await (await r.crash()).approve(pending[0].callId)).text).toBe("done");
    expect(pay.starts[1].key).toBe(pay.starts[0].key);
  });

  test("a call that a crash cut off is in doubt on other lanes before its own has resumed", async () => {
    const pay = spyTool("pay", { execute: hangsFirst, needsApproval: true });
    const r = rig([call("pay", { order: "7" }), "done"], { store, tools: [pay] });
    const { pending } = await (await r.open()).prompt("go");
    r.harness.approve(pending[0].callId).catch(() => {});
    await expect.poll(() => pay.starts).toHaveLength(1);
    const harness = await r.crash({ tools: [{ ...pay, needsApproval: false }] });
    expect((await (await harness.createLane("other")).prompt("go")).reason).toBe("approval");
    expect(pay.starts).toHaveLength(1);
  });

  test("of parallel calls, the one that finished is kept, and the model sees call order", async () => {
    const [slow, fast] = [
      spyTool("slow", { execute: hangsFirst, replay: "safe" }),
      spyTool("fast", { execute: () => "quick" }),
    ];
    const r = rig([calls(["slow"], ["fast"]), "done"], { store, tools: [slow, fast] });
    await r.open();
    await r.promptUntil("tool_end");
    await (await r.crash()).resume();
    expect(fast.starts).toHaveLength(1);
    expect(lines(r.requests[1].messages).slice(2)).toEqual(["result: ok", "result: quick"]);
  });

  test("calls that the output limit cut never run, and repeats are bounded", async () => {
    const write = spyTool("write");
    const r = rig(() => ({ ...calls(["write"], ["write"]), stopReason: "length" }), { store, tools: [write] });
    expect((await (await r.open()).prompt("go")).error.code).toBe("output_truncated");
    expect([write.starts.length, r.requests.length]).toEqual([0, 3]);
    expect(lines(r.requests[1].messages).at(-1)).toMatch(/Split the work/);
  });

  test("an overflow is compacted once for each input, across a restart", async () => {
    const replies = ["first", overflow, "summary", never, overflow, "fine"];
    const r = rig(() => (typeof replies[0] === "function" ? replies.shift()() : replies.shift()), { store });
    await (await r.open()).prompt("one");
    await r.promptUntil("compaction_end", "two");
    const harness = await r.crash();
    expect((await harness.resume()).error.code).toBe("context_overflow");
    expect(r.requests.filter((request) => request.step === "compaction")).toHaveLength(1);
    expect((await harness.prompt("three")).text).toBe("fine");
  });

  test("a step that fails for good applies deferred writes, and queued input goes on with the run", async () => {
    const gate = latch();
    const fatal = { failure: { kind: "fatal", message: "No." } };
    const r = rig(({ messages }) => (messages.length === 1 ? gate.opened : "done"), { store });
    const first = await r.open();
    const { run } = await r.promptUntil("message_start");
    await Promise.all([first.append("note", 1), first.followUp("again")]);
    gate.open(fatal);
    expect((await run).text).toBe("done");
    expect((await first.session.getBranch()).map((entry) => entry.type)).toEqual([
      "message",
      "custom",
      "message",
      "message",
    ]);
  });

  test("a failure that was stored before a crash ends the run without another request", async () => {
    const r = rig(() => ({ failure: { kind: "fatal", message: "No." } }), { store });
    const storage = r.storage;
    // The outcome shares a batch with the failure, so this store drops it to leave the failure alone at the end.
    const session = await Session.open(cutAt(storage, "operation_finished"), "s");
    const { harness } = await AgentHarness.create({ session, model: r.model });
    await expect(harness.prompt("go")).rejects.toThrow("Cut.");
    await harness.close();
    expect(await (await r.open()).resume()).toMatchObject({ status: "failed", error: { message: "No." } });
    expect(r.requests).toHaveLength(1);
  });

  test("an abort signals tools, answers every call, drops steering, and keeps nextRun and writes", async () => {
    const pay = spyTool("pay", {
      executionMode: "sequential",
      execute: (_args, { signal }) => new Promise((_, reject) => signal.addEventListener("abort", reject)),
    });
    const r = rig([calls(["pay"], ["pay"], ["pay"]), "later"], { store, tools: [pay] });
    const harness = await r.open();
    const { run } = await r.promptUntil("tool_start");
    await Promise.all([harness.steer("s"), harness.followUp("f"), harness.nextRun("n"), harness.append("note")]);
    const outcome = await harness.abort();
    expect(await run).toEqual(outcome);
    expect(outcome).toMatchObject({ status: "aborted", uncertain: [{ toolName: "pay" }] });
    expect(outcome.unconsumed.map((item) => lines(item.messages)[0])).toEqual(["user: s", "user: f"]);
    await (await r.crash()).prompt("next");
    expect(lines(r.requests[1].messages).map((line) => line.slice(0, 16))).toEqual([
      ...["user: go", "assistant: (pay)", "error: This call", "error: Not run: ", "error: Not run: "],
      ...["assistant: (I wa", "user: n", "user: next"],
    ]);
    expect((await r.harness.session.getBranch()).filter((entry) => entry.type === "custom")).toHaveLength(1);
  });

  test("an abort that was stored before a crash is finished by resume, with no tool at hand", async () => {
    const r = rig([call("pay")], { store });
    const first = await r.open({ tools: [spyTool("pay", { execute: never })] });
    await r.promptUntil("tool_start");
    first.abort().catch(() => {});
    await expect.poll(async () => (await first.snapshot()).status).toBe("aborting");
    expect(await (await r.crash()).resume()).toMatchObject({ status: "aborted", uncertain: [{ toolName: "pay" }] });
  });

  test("a steer that races the end of a run is consumed or refused", async () => {
    const fates = new Set();
    const r = rig(() => "done", { store });
    const harness = await r.open();
    for (let delay = 0; delay < 60; delay += 3) {
      const run = harness.prompt("go");
      await r.next("message_update");
      for (let tick = 0; tick < delay; tick++) await null;
      const accepted = await harness
        .steer(`s${delay}`)
        .then(Boolean, (error) => error.code !== "lane_idle" && Promise.reject(error));
      await run;
      expect((await r.transcript()).includes(`user: s${delay}`)).toBe(accepted);
      fates.add(accepted);
    }
    expect(fates).toEqual(new Set([true, false]));
  });

  test("a deferred request is redeemed by another harness, and cancelled by an abort", async () => {
    const r = rig(["batch answer"], { store });
    const [ready, cancelled] = [[false, true], []];
    const { poll } = r.model.deferred;
    r.model.deferred.poll = async (...args) =>
      ready.shift() ? poll(...args) : { ok: true, value: { status: "pending" } };
    r.model.deferred.cancel = async (handle) => ({ ok: true, value: void cancelled.push(handle) });
    const suspended = { status: "suspended", reason: "deferred" };
    expect(await (await r.open()).prompt("go", { deferred: true })).toMatchObject(suspended);
    expect(await (await r.crash()).resume()).toMatchObject(suspended);
    expect((await (await r.crash()).resume()).text).toBe("batch answer");
    await r.harness.prompt("more", { deferred: true });
    expect((await (await r.crash()).abort()).status).toBe("aborted");
    expect([cancelled.length, r.requests.length]).toEqual([1, 0]);
  });

  test("a missing tool or model refuses the resume by name, and the run can still be aborted", async () => {
    const other = scriptedModel([call("pay")], { id: "other" });
    const tools = [spyTool("pay", { execute: never })];
    const r = rig([], { store });
    await (await r.open({ tools })).setModel(other);
    await r.promptUntil("tool_start");
    const noTool = await r.crash({ models: [other] });
    await expect(noTool.resume()).rejects.toMatchObject({
      code: "tool_missing",
      message: expect.stringContaining("pay"),
    });
    const noModel = await r.crash({ tools });
    await expect(noModel.resume()).rejects.toMatchObject({
      code: "model_missing",
      message: expect.stringContaining("scripted/other"),
    });
    expect((await noModel.abort()).status).toBe("aborted");
  });

  test("the wait before a retry outlasts a crash", async () => {
    const r = rig(() => transient({ retryAfterMs: 40_000 }), { store });
    await r.open();
    await r.promptUntil("retry");
    const harness = await r.crash({ drive: "manual", pauseAt: "all" });
    await harness.resume();
    const action = await harness.peekAction();
    expect([action.type, action.ms > 5000]).toEqual(["timer", true]);
  });

  test("a failed write stops every effect, and reopening recovers", async () => {
    const pay = spyTool("pay");
    const r = rig([call("pay"), "done"], { store, tools: [pay] });
    const session = await Session.open(cutAt(r.storage, "tool_started"), "s");
    const { harness } = await AgentHarness.create({ session, model: r.model, tools: [pay] });
    const faults = [];
    harness.subscribe((event) => event.type === "fault" && faults.push(event.error.code));
    await expect(harness.prompt("go")).rejects.toMatchObject({ code: "storage_failed" });
    await expect(harness.append("note")).rejects.toMatchObject({ code: "storage_failed" });
    expect([faults, pay.starts]).toEqual([["storage_failed"], []]);
    await harness.close();
    expect((await (await r.open()).resume()).text).toBe("done");
    expect(pay.starts).toHaveLength(1);
  });

  test("a second writer is refused at once, and a reader is not", async () => {
    const r = rig(["done"], { store });
    await (await r.open()).prompt("go");
    await expect(Session.open(r.storage, "s")).rejects.toMatchObject({ name: "SessionError", code: "session_locked" });
    const reader = await Session.open(r.storage, "s", { readOnly: true });
    expect(lines((await reader.buildContext()).messages)).toEqual(["user: go", "assistant: done"]);
    await expect(reader.setName("x")).rejects.toMatchObject({ code: "session_read_only" });
    await reader.close();
  });
});

/** A store that keeps what comes before the first item of a type, and then fails. */
function cutAt(storage, type) {
  return {
    async open(id) {
      const { value: handle } = await storage.open(id);
      const append = async (items, options) => {
        const at = items.findIndex((item) => JSON.parse(item.body).type === type);
        const result = await handle.append(at < 0 ? items : items.slice(0, at), options);
        return at < 0 ? result : err(new SessionError("storage_failed", "Cut."));
      };
      const [read, latest, close] = ["read", "latest", "close"].map((name) => handle[name].bind(handle));
      return { ok: true, value: { append, read, latest, close } };
    },
  };
}
