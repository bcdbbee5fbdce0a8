import { AgentHarness, memoryStorage, Session } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { expect, test, vi } from "vitest";
import { Leases } from "../../src/pool/leases.js";

function rig() {
  const storage = memoryStorage();
  const leases = new Leases();
  const close = vi.fn();
  const make = vi.fn(async (session) => ({
    ...(await AgentHarness.create({ session, model: scriptedModel(["Hi"]) })),
    close,
  }));
  const open = () => Session.open(storage, "s");
  return { leases, close, make, open, acquire: () => leases.acquire("s", open) };
}

test("two users share one session and one agent, and the last to leave closes them", async () => {
  const { acquire, make, close, open } = rig();
  const [first, second] = await Promise.all([acquire(), acquire()]);
  const [{ harness }] = await Promise.all([first.open.equip(make), second.open.equip(make)]);
  expect(make).toHaveBeenCalledOnce();

  await first.release();
  await first.release();
  expect(await harness.prompt("Hello")).toMatchObject({ text: "Hi" });
  await second.release();
  expect(close).toHaveBeenCalledOnce();
  await (await open()).close();
});

test("a session that is asked for while it closes is opened again", async () => {
  const { acquire } = rig();
  const first = await acquire();
  const [, second] = await Promise.all([first.release(), acquire()]);
  await second.open.session.setName("Still writable");
  expect(second.open).not.toBe(first.open);
});

test("closing all also ends a session that is being opened, and an agent that is being made", async () => {
  const { leases, acquire, make, close, open } = rig();
  const lease = await acquire();
  const agent = await make(lease.open.session);
  const closing = Promise.resolve().then(() => leases.closeAll());
  await expect(lease.open.equip(() => closing.then(() => agent))).rejects.toMatchObject({ code: "harness_closed" });
  expect(close).toHaveBeenCalledOnce();
  await expect(acquire()).rejects.toMatchObject({ code: "harness_closed" });
  await (await open()).close();
});
