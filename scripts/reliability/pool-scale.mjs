// Checks a pool at the sizes that it promises, each in processes of its own. It prints what it measured.
//   npm run build && node scripts/reliability/pool-scale.mjs sqlite|postgres [killed|crowd|asleep|idle]...
// On SQLite, run it under `ulimit -n 256`. With SHRINK=20 in the environment, the first three are 20 times smaller.
import assert from "node:assert/strict";
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { createJiti } from "jiti";
import { AgentHarness, openStore, Session, startPool, textOf } from "../../dist/index.js";
import { scriptedModel } from "../../dist/testing.js";

const CLI = fileURLToPath(new URL("../../dist/cli.js", import.meta.url));
const [MANY, CROWD] = [1000, 10_000].map((size) => size / Number(process.env.SHRINK ?? 1));
const idsOf = (length, from = 0) => Array.from({ length }, (_, at) => `session-${from + at}`);
const since = (start) => Math.round(performance.now() - start);

/** A pool whose prompt "do pay pay" calls those tools in turn. `pay` has an effect, `ask` needs approval, and `sleep` sleeps. */
function poolOn(store, pay = () => {}) {
  const model = scriptedModel(({ messages }) => {
    const step = (messages.length + 1) / 2;
    const name = textOf(messages[0].content).split(" ")[step];
    return name ? { toolCalls: [{ name, args: { step } }] } : "Done";
  });
  const harness = (session) => {
    const execute = async ({ step }) => (await pay(session.id, step)) ?? "ok";
    const tool = { description: "A tool", parameters: { type: "object" }, execute };
    const tools = [
      { ...tool, name: "pay" },
      { ...tool, name: "ask", needsApproval: true },
      { ...tool, name: "sleep", replay: "steps", execute: (_, ctx) => ctx.sleep(new Date(ctx.context.wakeAt)) },
    ];
    return AgentHarness.create({ session, model, tools });
  };
  return startPool({ store, harness });
}

const submit = (pool, ids, prompt) => Promise.all(ids.map((id) => pool.lane(id).submit(prompt, { runId: "run" })));

async function assertCompleted(pool, ids) {
  const outcomes = await Promise.all(ids.map((id) => pool.lane(id).run("run").wait()));
  assert.deepEqual(new Set(outcomes.map(({ status }) => status)), new Set(["completed"]));
  return outcomes;
}

/** What runs in a child process. Each gives what it measured. */
const roles = {
  async victim(store, ledger) {
    let payments = 0;
    const pool = await poolOn(store, async (id, step) => {
      appendFileSync(ledger, `${id} ${step}\n`);
      await accepted;
      if (++payments === 2.5 * MANY) process.kill(process.pid, "SIGKILL");
      await sleep(Math.random() * 200);
    });
    const accepted = submit(pool, idsOf(MANY), "do pay pay pay pay pay pay pay pay pay pay");
    await new Promise(() => {});
  },

  async successor(store, ledger) {
    const start = performance.now();
    const pool = await poolOn(store, (id, step) => appendFileSync(ledger, `${id} ${step}\n`));
    const outcomes = await assertCompleted(pool, idsOf(MANY));
    await pool.close();
    return { ms: since(start), uncertain: outcomes.filter(({ uncertain }) => uncertain).length };
  },

  /** No tool returns until all 10,000 have started. */
  async crowd(store) {
    const ids = idsOf(CROWD);
    let [started, allStarted] = [0];
    const together = new Promise((resolve) => (allStarted = resolve));
    const pool = await poolOn(store, () => {
      if (++started === ids.length) allStarted();
      return together;
    });
    const start = performance.now();
    await Promise.all((await submit(pool, ids, "do pay")).map((run) => run.wait()));
    const ms = since(start);
    await assertCompleted(pool, ids);
    await pool.close();
    assert.equal(started, ids.length);
    return { ms, peakMb: Math.round(process.resourceUsage().maxRSS / 1024) };
  },

  /** Puts a crowd to sleep, half until a time that passes while no pool is up, and half until a while after that. */
  async sleeper(store, firstAt, secondAt) {
    const pool = await poolOn(store);
    const usage = async (from, count) => {
      for (const ids of [0, 1, 2, 3, 4].map((part) => idsOf(count / 5, from + (part * count) / 5))) {
        const wakeAt = (at) => Number(at % 2 ? firstAt : secondAt);
        const send = (id, at) =>
          pool.lane(id).submit("do sleep pay", { runId: "run", context: { wakeAt: wakeAt(at) } });
        await Promise.all(ids.map(send));
        while ((await pool.sessions({ state: "running", limit: 1 })).sessions.length > 0) await sleep(100);
      }
      await sleep(1500);
      globalThis.gc();
      return { heapMb: Math.round(process.memoryUsage().heapUsed / 1e5) / 10, files: readdirSync("/dev/fd").length };
    };
    const few = await usage(0, CROWD / 10);
    const all = await usage(CROWD / 10, CROWD - CROWD / 10);
    await pool.close();
    return { few, all };
  },

  async waker(store, firstAt, secondAt) {
    const woke = new Map();
    const start = Date.now();
    const pool = await poolOn(store, (id) => {
      assert.ok(!woke.has(id), `${id} woke twice`);
      woke.set(id, Date.now());
    });
    while (woke.size < CROWD) await sleep(100);
    await assertCompleted(pool, idsOf(CROWD));
    await pool.close();
    const times = [...woke.values()];
    const early = times.filter((time) => time < secondAt);
    assert.ok(start >= firstAt && early.length <= CROWD / 2, "a session woke before its time");
    return { overdueMs: times[CROWD / 2 - 1] - start, lastLateMs: Math.max(...times) - secondAt };
  },

  /** Leaves ten sessions waiting for an approval, and `count` idle ones, which are copies of one to save time. */
  async fill(store, count) {
    const pool = await poolOn(store);
    const finish = async (ids, prompt) => Promise.all((await submit(pool, ids, prompt)).map((run) => run.wait()));
    await Promise.all([finish(idsOf(10, -10), "do ask"), finish(["original"], "hello")]);
    await pool.close();
    const storage = await openStore(store);
    const original = (await storage.open("original", { readOnly: true })).value;
    const items = (await original.read({ limit: 1000 })).value;
    const [{ summary }] = (await storage.catalogue({ prefix: "original", limit: 1 })).value.sessions;
    const copy = async (id) => {
      const handle = (await storage.open(id)).value;
      assert.ok((await handle.append(items, { expectedSeq: 0, sync: false, summary })).ok);
      await handle.close();
    };
    for (let from = 0; from < count; from += 2000)
      await Promise.all(idsOf(Math.min(2000, count - from), from).map(copy));
    await original.close();
  },

  async query(store) {
    const figures = {};
    const time = async (name, work) => {
      const start = performance.now();
      const result = await work();
      figures[name] = since(start);
      return result;
    };
    const pool = await time("startMs", () => poolOn(store));
    assert.equal((await time("sessionsMs", () => pool.sessions({ limit: 50 }))).sessions.length, 50);
    assert.equal((await time("pendingMs", () => pool.pending())).items.length, 10);
    await pool.close();
    await time("commandMs", () => promisify(execFile)(process.execPath, [CLI, "sessions", "--store", store]));
    return figures;
  },
};

async function inChild(role, ...args) {
  const child = fork(fileURLToPath(import.meta.url), [role, ...args], { execArgv: ["--expose-gc"] });
  let figures;
  child.on("message", (message) => (figures = message));
  const [code, signal] = await once(child, "close");
  assert.ok(role === "victim" ? signal === "SIGKILL" : code === 0, `${role} ended with ${signal ?? code}`);
  return figures;
}

const checks = {
  /** A process with 1,000 runs under way is killed, and the next only starts a pool. */
  async killed({ newStore, dir }) {
    const [store, ledger] = [await newStore(), join(dir, "ledger")];
    await inChild("victim", store, ledger);
    const figures = await inChild("successor", store, ledger);
    const effects = readFileSync(ledger, "utf8").trim().split("\n");
    assert.equal(new Set(effects).size, effects.length, "an effect happened twice");
    const storage = await openStore(store);
    for (const id of idsOf(MANY)) {
      const session = await Session.open(storage, id, { readOnly: true });
      const ends = (await session.records()).filter(({ type }) => type === "operation_finished");
      assert.equal(ends.length, 1, `${id} has ${ends.length} outcomes`);
      await session.close();
    }
    return { ...figures, effects: effects.length };
  },

  /** 10,000 sessions run at once. */
  async crowd({ newStore, countConnections }) {
    const store = await newStore();
    let [connections, figures] = [0];
    const running = inChild("crowd", store).then((measured) => (figures = measured));
    while (countConnections && !figures) {
      connections = Math.max(connections, await countConnections(store));
      await Promise.race([running, sleep(200)]);
    }
    assert.ok(connections <= 10, `it used ${connections} connections`);
    return { ...(await running), ...(countConnections && { connections }) };
  },

  /** 10,000 sleeping sessions hold no more than 1,000 do, and each wakes once. */
  async asleep({ newStore }) {
    const store = await newStore();
    const firstAt = Date.now() + 5000 + 18 * CROWD;
    const times = [firstAt, firstAt + 2000 + 8 * CROWD];
    const { few, all } = await inChild("sleeper", store, ...times);
    assert.ok(Date.now() < firstAt, "the machine was too slow to put them all to sleep in time");
    assert.ok(
      all.heapMb < few.heapMb + 5 && all.files <= few.files + 2,
      `they hold more: ${JSON.stringify([few, all])}`,
    );
    await sleep(firstAt - Date.now() + 100);
    return { few, all, ...(await inChild("waker", store, ...times)) };
  },

  /** Starting and listing cost the same with 100,000 idle sessions as with 100. */
  async idle({ newStore }) {
    const figures = {};
    for (const count of [100, 100_000]) {
      const store = await newStore();
      await inChild("fill", store, count);
      const samples = [];
      for (let round = 0; round < 5; round++) samples.push(await inChild("query", store));
      const least = (name) => [name, Math.min(...samples.map((sample) => sample[name]))];
      figures[count] = Object.fromEntries(Object.keys(samples[0]).map(least));
    }
    for (const [name, ms] of Object.entries(figures[100])) {
      assert.ok(figures[100_000][name] < 2 * ms + 20, `${name} grew: ${JSON.stringify(figures)}`);
    }
    return figures;
  },
};

if (process.send) {
  const [role, ...args] = process.argv.slice(2);
  process.send((await roles[role](...args)) ?? {}, () => process.disconnect());
} else {
  const [kind, ...names] = process.argv.slice(2);
  assert.ok(kind === "sqlite" || kind === "postgres", "Name a store: sqlite or postgres.");
  const { sql, startPostgres } = await createJiti(import.meta.url).import("../../test/support/postgres.ts");
  const dir = mkdtempSync(join(tmpdir(), "belay-scale-"));
  const postgres = kind === "postgres" ? await startPostgres() : undefined;
  const others = `SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`;
  const place = postgres
    ? { newStore: postgres.createDatabase, countConnections: async (store) => (await sql(store, others)).length }
    : { newStore: () => `sqlite:${join(mkdtempSync(join(dir, "store-")), "agent.db")}` };
  try {
    for (const name of names.length > 0 ? names : Object.keys(checks)) {
      console.log(name, JSON.stringify(await checks[name]({ ...place, dir })));
    }
  } finally {
    await postgres?.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}
