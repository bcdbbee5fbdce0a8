import { join } from "node:path";
import { expect, test } from "vitest";
import { CancellationTokenSource, ResponseError } from "vscode-jsonrpc/node";
import { reports } from "../../src/rpc/protocol/reports.js";
import { eventually } from "../support/cli.js";
import { tempTree } from "../support/temp-tree.js";
import { connect, replies } from "./host.js";

const never = () => new Promise(() => {});
const NO_SESSION = { sessionId: undefined };
const PAY = { name: "pay", parameters: { type: "object", properties: { cents: { type: "number" } } } };

/** A host with a pool, whose every session has the tool `pay`. */
async function startPool(answers, tool = {}, options = {}) {
  const agent = { hostAdapters: ["model"], hostTools: [{ ...PAY, ...tool }] };
  const host = connect({ "pool/agent": () => agent, "tool/execute": () => "Paid", ...answers }, options);
  const heard = { event: [], released: [], problem: [] };
  for (const [name, list] of Object.entries(heard)) {
    host.connection.onNotification(`pool/${name}`, (params) => void list.push(params));
  }
  await host.call("pool/start", NO_SESSION);
  const run = async (params = {}) =>
    host.call("pool/wait", await host.call("pool/submit", { prompt: "Go", ...params }));
  return { ...host, heard, run };
}

test("the pool asks for a session's agent, runs its prompt, shows it to a watch, and lets it go", async () => {
  const host = await startPool(replies(["pay"], "Done"));
  const { snapshot } = await host.call("pool/watch");
  expect(reports().SessionSnapshot.parse(snapshot)).toEqual(snapshot);
  expect(await host.run({ context: { user: "u7" } })).toMatchObject({ status: "completed", text: "Done" });
  expect(host.asked("tool/execute")).toMatchObject([{ sessionId: "s", context: { user: "u7" } }]);
  await eventually(() => expect(host.heard.event.map(({ event }) => event.type)).toContain("run_end"));
  await eventually(() => expect(host.heard.released).toEqual([{ sessionId: "s" }]));
  expect(host.events).toEqual([]);
  expect(await host.call("pool/sessions", NO_SESSION)).toMatchObject({ sessions: [{ id: "s", state: "idle" }] });
  expect(await host.call("pool/delete")).toBe(true);
});

test("an edit that does not fit is reported by the wait, and the call stays pending", async () => {
  const host = await startPool(replies(["pay", { cents: 5000 }], "Done"), { needsApproval: true });
  const [{ callId }] = (await host.run()).pending;
  const approve = async (args) => host.call("pool/wait", await host.call("pool/approve", { callId, args, by: "ana" }));
  await expect(approve({ cents: "many" })).rejects.toMatchObject({ data: { code: "invalid_argument" } });
  expect((await host.call("pool/pending", NO_SESSION)).items).toMatchObject([{ kind: "approval", callId }]);
  expect(await approve({ cents: 100 })).toMatchObject({ text: "Done" });
  expect(host.asked("tool/execute").map(({ args }) => args)).toEqual([{ cents: 100 }]);
});

test.each(["pool/agent", "model/generate", "tool/execute"])(
  "a run whose host leaves during %s is finished by the next pool",
  async (method) => {
    const options = { defaults: { store: `sqlite:${join(tempTree({}), "a.db")}` } };
    const answers = { ...replies(["pay"], "Done"), "tool/recover": () => ({ status: "done", result: "Found" }) };
    const first = await startPool({ ...answers, [method]: never }, { recover: true }, options);
    const waiting = first.run({ runId: "r" }).catch(({ data }) => data.code);
    await eventually(() => expect(first.asked(method)).toHaveLength(1));
    first.input.end();
    await first.server.closed;
    expect(await waiting).toBe("harness_closed");

    const second = await startPool(answers, { recover: true }, options);
    const outcome = await second.call("pool/wait", { runId: "r" });
    expect(outcome).toMatchObject({ text: "Done" });
    expect(outcome.uncertain).toBeUndefined();
    expect([...first.asked("tool/execute"), ...second.asked("tool/execute")]).toHaveLength(1);
  },
);

test("a host that lacks what a session needs leaves its prompt waiting, and a wait can be cancelled", async () => {
  const host = await startPool({
    "pool/agent": () => new ResponseError(1, "Too old", { code: "requirement_missing" }),
  });
  const source = new CancellationTokenSource();
  const waiting = host.call("pool/wait", await host.call("pool/submit", { prompt: "Go", runId: "r" }), source.token);
  await eventually(() => expect(host.heard.problem[0].message).toMatch(/stays open.*Too old/));
  source.cancel();
  await expect(waiting).rejects.toMatchObject({ data: { code: "cancelled" } });
  expect(await host.call("pool/current")).toEqual({ runId: "r" });
});

test("a session that the pool is at work on can be read, but no session of its id can be written", async () => {
  const host = await startPool({ "model/generate": never });
  await host.call("pool/submit", { prompt: "Go" });
  await eventually(() => expect(host.asked("model/generate")).toHaveLength(1));
  const elsewhere = { store: `jsonl:${tempTree({})}` };
  await expect(host.open(elsewhere)).rejects.toMatchObject({ data: { code: "session_locked" } });
  expect(await host.open({ readOnly: true })).toMatchObject({ suspended: ["main"] });
  await expect(host.call("pool/start", NO_SESSION)).rejects.toThrow("has a pool already");
});

test("a host that falls behind its watch gets a new snapshot", async () => {
  const host = await startPool({
    ...replies(["pay"], "Done"),
    "tool/execute"() {
      host.output.pause();
      return "x".repeat(3e6);
    },
  });
  await host.call("pool/watch");
  const run = host.run();
  await eventually(() => expect(host.output.writableLength).toBeGreaterThan(4e6));
  host.output.resume();
  await run;
  const isAfterGap = ({ event }) => event.snapshot?.lanes[0].messages.length > 2;
  await eventually(() => expect(host.heard.event.some(isAfterGap)).toBe(true));
});
