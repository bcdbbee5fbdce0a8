// Does cost follow the live context, and not the history? Each measurement is a process of its own.
import assert from "node:assert/strict";
import { join } from "node:path";
import { AgentHarness, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { open } from "./drivers/belay.mjs";
import { inScratch, median, node, printTable, REPEATS, round } from "./measure.mjs";
import { Script } from "./script.mjs";

const [part, sizeArgument, dir] = process.argv.slice(2);
const size = Number(sizeArgument);
const store = () => sqliteStorage(join(dir, "store.db"));
const agent = (script) => open({ script, variant: "sqlite", dir, compaction: {} });
const model = { provider: "none", id: "none", generate: async () => ({ ok: true, value: "ok" }) };
const rssMb = () => process.resourceUsage().maxRSS / 1024;

async function timed(work) {
  const start = performance.now();
  await work();
  return { ms: performance.now() - start, rssMb: rssMb() };
}

const parts = {
  /** One run with compaction on. Gives the mean of the 1,000 turns after turn 1,000, and of the last 1,000. */
  async turns() {
    const script = new Script({ turns: size });
    const marks = new Map([1000, 2000, size - 1000, size].map((turn) => [turn, 0]));
    script.onRequest = () => marks.has(script.toolCalls) && marks.set(script.toolCalls, performance.now());
    const session = await agent(script);
    assert.equal(await session.run(0), script.answer);
    assert.equal(script.toolCalls, size);
    await session.close();
    const mean = (from) => (marks.get(from + 1000) - marks.get(from)) / 1000;
    return { early: mean(1000), late: mean(size - 1000) };
  },
  async reopen() {
    const script = new Script({});
    let session;
    const result = await timed(async () => {
      session = await agent(script);
      assert.equal(await session.run(0), script.answer);
    });
    await session.close();
    return result;
  },
  async makeLanes() {
    const { harness } = await AgentHarness.create({ session: await Session.open(store(), "bench"), model });
    for (let n = 0; n < size; n += 100) {
      await Promise.all(
        Array.from({ length: 100 }, async (_, m) => (await harness.createLane(`l${n + m}`)).prompt("go")),
      );
    }
    await harness.close();
    return {};
  },
  async makeSessions() {
    const storage = store();
    // One stays open, so that the database is not closed and checkpointed between the others.
    const first = await Session.open(storage, "first");
    for (let n = 1; n < size; n++) await (await Session.open(storage, `s${n}`)).close();
    await first.close();
    return {};
  },
  list: () => timed(async () => assert.equal((await store().list()).value.length, size)),
};

/** Fills a store once, then measures it several times. */
const afterFilling = (fill, count, measure) =>
  inScratch(async (scratch) => {
    const run = (name) => node(["growth.mjs", name, `${count}`, scratch], scratch);
    const filled = await run(fill);
    const samples = [];
    for (let n = 0; n < REPEATS; n++) samples.push(await run(measure));
    const of = (figure) => round(median(samples.map((sample) => sample[figure])));
    return { ...filled, cost: `${of("ms")} ms, ${of("rssMb")} MB` };
  });

if (part) console.log(JSON.stringify(await parts[part]()));
else {
  const [short, long] = [await afterFilling("turns", 2000, "reopen"), await afterFilling("turns", 100_000, "reopen")];
  const pair = async (fill, measure) => [
    (await afterFilling(fill, 100, measure)).cost,
    (await afterFilling(fill, 10_000, measure)).cost,
  ];
  printTable(
    ["", "Small", "Large"],
    [
      ["A turn, after 1,000 and after 99,000", `${round(long.early)} ms`, `${round(long.late)} ms`],
      ["Reopen and answer, after 2,000 turns and after 100,000", short.cost, long.cost],
      ["Reopen and answer, with 100 idle lanes and with 10,000", ...(await pair("makeLanes", "reopen"))],
      ["List 100 sessions, and 10,000", ...(await pair("makeSessions", "list"))],
    ],
  );
}
