import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { memoryStorage, openStore, Session, startPool } from "belay-harness";
import Database from "better-sqlite3";
import { appStorage } from "../../examples/custom-store/app-storage.js";
import { eventually } from "../support/cli.js";
import { application } from "./app.mjs";

/** Each kind of store but PostgreSQL, as a function from a directory to a new one. */
export const LOCAL_STORES = {
  memory: () => memoryStorage(),
  jsonl: (dir) => openStore(`jsonl:${dir}/sessions`),
  sqlite: (dir) => openStore(`sqlite:${dir}/agent.db`),
  custom: () => appStorage(new Database(":memory:")),
};

/** Pools on one new store, which end with the test. They run the application of app.mjs. */
export async function storeRig(context, makeStore) {
  const dir = mkdtempSync(join(tmpdir(), "belay-pool-"));
  const storage = await makeStore(dir);
  const pools = [];
  const problems = [];
  context.onTestFinished(async () => {
    await Promise.all(pools.map((pool) => pool.close({ graceMs: 0 })));
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });

  function effects(name = undefined) {
    const lines = existsSync(join(dir, "ledger")) ? readFileSync(join(dir, "ledger"), "utf8").split("\n") : [];
    const all = lines.slice(0, -1).map((line) => JSON.parse(line));
    return all.filter((effect) => !name || effect.name === name);
  }

  const rig = {
    dir,
    storage,
    problems,
    effects,
    app: (options = {}) => application(dir, options),
    async start(options = {}) {
      const onProblem = (problem) => problems.push(problem);
      pools.push(await startPool({ store: storage, harness: rig.app(), onProblem, ...options }));
      return pools.at(-1);
    },
    /** A pool whose one place is taken until `release`, so that requests wait. */
    async startFull(options = {}) {
      const pool = await rig.start({ ...options, concurrency: 1 });
      await pool.lane("blocker").submit("do hold_safely");
      await rig.started("hold_safely");
      return pool;
    },
    /** Waits for a tool's `count`th start. */
    started: (name, count = 1) => eventually(() => context.expect(effects(name).length).toBeGreaterThanOrEqual(count)),
    release: () => writeFileSync(join(dir, "release"), ""),
    /** Works on a session outside the pool, once that has let it go. */
    async bare(id, work, options = {}) {
      const session = await eventually(() => Session.open(storage, id));
      const { harness } = await rig.app(options)(session);
      return work(harness).finally(() => harness.close());
    },
    async read(id, look) {
      const session = await Session.open(storage, id, { readOnly: true });
      return look(session).finally(() => session.close());
    },
  };
  return rig;
}

export const outcomeOf = async (sent) => (await sent).wait();
