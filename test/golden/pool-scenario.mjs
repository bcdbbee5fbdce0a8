// Writes the golden PostgreSQL store, with a pool's requests at every stage that one can be in, into an empty database:
//   node pool-scenario.mjs URL && ./dump-postgres.sh URL > format-N/postgres.sql
import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness, textOf } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { scriptedModel } from "belay-harness/testing";
import { connectPool, startWorker } from "belay-harness/worker";
import { write } from "./scenario.mjs";

/** With `hang`, the prompt "HANG" gets no reply. */
export function goldenHarness({ hang = false } = {}) {
  const model = scriptedModel(({ messages }) => {
    const said = textOf(messages.at(-1).content);
    if (hang && said === "HANG") return new Promise(() => {});
    return said === "call risky" ? { toolCalls: [{ name: "risky", args: {} }] } : `Answer to: ${said}`;
  });
  const risky = { name: "risky", description: "risky", parameters: { type: "object" }, needsApproval: true };
  return (session) => AgentHarness.create({ session, model, tools: [{ ...risky, execute: () => "ok" }] });
}

if (process.argv[1] === import.meta.filename) {
  const store = process.argv[2];
  await write(postgresStorage(store));
  const pool = await connectPool(store);
  const worker = await startWorker({ store, harness: goldenHarness({ hang: true }) });
  const queued = pool.lane("queued");
  const { pending } = await (await queued.submit("call risky", { runId: "asks" })).wait();
  await queued.submit("behind", { runId: "behind" });
  await queued.submit("never", { runId: "aborted" });
  await (await queued.abort({ runId: "aborted" })).wait();
  await (await pool.lane("finished").submit("hello", { runId: "done" })).wait();
  await pool.lane("running", "side").submit("HANG", { runId: "cut" });
  await sleep(800);
  await worker.stop({ graceMs: 0 });
  await queued.approve(pending[0].callId);
  await pool.lane("unseen").submit("early");
  await pool.lane("unseen").submit("first", { runId: "first" });
  await pool.close();
}
