import { memoryStorage, ok, Session, startPool, unwrap } from "belay-harness";
import { expect, onTestFinished, test } from "vitest";
import { latch } from "../support/rig.js";
import { clerk } from "./behaviour/waiting.js";

/** A pool on a store that notes the batches of its one session. */
async function recordedPool(harness) {
  const storage = memoryStorage();
  const batches = [];
  async function open(id, options) {
    const opened = await storage.open(id, options);
    if (!opened.ok) return opened;
    const handle = opened.value;
    const append = (items, how) => batches.push({ items, sync: how.sync }) && handle.append(items, how);
    return ok({ append, read: (q) => handle.read(q), latest: (p) => handle.latest(p), close: () => handle.close() });
  }
  const pool = await startPool({ store: { ...storage, open }, harness });
  onTestFinished(() => pool.close({ graceMs: 0 }));
  return { pool, batches };
}

test("a prompt is synced when it is queued and when it has its outcome, and not again as it starts", async () => {
  const { pool, batches } = await recordedPool(clerk({ execute() {} }));
  await (await pool.lane("s").submit("hello")).wait();
  expect(batches.map(({ sync }) => sync)).toEqual([true, false, true]);
});

test("a loss of power just after a run has started puts its prompt back in the queue, and it runs once", async () => {
  const started = latch();
  const execute = () => started.open() ?? new Promise(() => {});
  const { pool, batches } = await recordedPool(clerk({ replay: "safe", readOnly: true, execute }));
  const { runId } = await pool.lane("s").submit("go");
  await started.opened;
  const kept = batches.slice(0, batches.findLastIndex(({ sync }) => sync) + 1).flatMap(({ items }) => items);
  expect(kept.map(({ body }) => JSON.parse(body).type)).not.toContain("operation_started");

  const { open, list, delete: remove } = memoryStorage();
  const store = { open, list, delete: remove };
  const handle = unwrap(await store.open("s"));
  unwrap(await handle.append(kept, { expectedSeq: 0, sync: true }));
  await handle.close();
  const next = await startPool({ store, harness: clerk({ execute: () => "Done" }) });
  onTestFinished(() => next.close());
  expect((await next.lane("s").run(runId).wait()).text).toBe("Done");
  const { messages } = await (await Session.open(store, "s", { readOnly: true })).buildContext();
  expect(messages.filter(({ role }) => role === "user")).toHaveLength(1);
});
