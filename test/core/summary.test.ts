import { AgentHarness, memoryStorage, ok, Session, SessionError } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test } from "vitest";
import { call, latch, spyTool } from "../support/rig.js";

const summaryIn = async (storage, prefix) => (await storage.catalogue({ prefix, limit: 1 })).value.sessions[0].summary;

test("a bare harness keeps the catalogue true of an uncertain call, and so does a copy of its session", async () => {
  const storage = memoryStorage();
  const session = await Session.open(storage, "s");
  const tools = [spyTool("pay", { execute: () => Promise.reject(new Error("Timeout")) })];
  const { harness } = await AgentHarness.create({ session, model: scriptedModel([call("pay"), "Unsure"]), tools });
  const { uncertain } = await harness.prompt("Pay");
  expect(await summaryIn(storage, "s")).toMatchObject({ state: "idle", needsPerson: true });
  await session.fork({ id: "copy" });
  expect(await summaryIn(storage, "copy")).toMatchObject({ needsPerson: true });
  await harness.settle(uncertain[0].callId, { status: "done" });
  expect(await summaryIn(storage, "s")).toMatchObject({ needsPerson: false });
});

test("a writer that loses its lock faults at once, and its tool is signalled", async () => {
  const storage = memoryStorage();
  let lose = (_error) => {};
  const onLost = (listener) => {
    lose = listener;
  };
  const open = async (...args) => ok({ ...(await storage.open(...args)).value, onLost });
  const [started, signalled] = [latch(), latch()];
  const execute = (_, { signal }) => {
    signal.addEventListener("abort", signalled.open);
    started.open();
    return new Promise(() => {});
  };
  const session = await Session.open({ ...storage, open }, "s");
  const model = scriptedModel([call("pay")]);
  const { harness } = await AgentHarness.create({ session, model, tools: [spyTool("pay", { execute })] });
  const faults = [];
  harness.subscribe((event) => event.type === "fault" && faults.push(event.error.code));
  const run = harness.prompt("Pay");
  await started.opened;

  lose(new SessionError("session_fenced", "The connection was cut."));
  expect(faults).toEqual(["session_fenced"]);
  await expect(run).rejects.toMatchObject({ code: "session_fenced" });
  await signalled.opened;
});
