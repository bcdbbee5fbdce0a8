import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Session } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { connectPool, startWorker } from "belay-harness/worker";
import { eventually, sandbox } from "../support/cli.js";
import { sql } from "../support/postgres.js";
import { application } from "./app.mjs";

export const APP = fileURLToPath(new URL("app.mjs", import.meta.url));

/** A pool on a database of its own, which ends with the test. */
export async function poolRig(context, postgres) {
  const store = await postgres.createDatabase();
  const dir = mkdtempSync(join(tmpdir(), "belay-pool-"));
  const pool = await connectPool(store);
  const workers = [];
  const problems = [];
  context.onTestFinished(async () => {
    await Promise.all([pool.close(), ...workers.map((worker) => worker.stop({ graceMs: 0 }))]);
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });
  const cli = sandbox(context);
  Object.assign(cli.env, { APP_DIR: dir, BELAY_STORE: store });

  function effects(name = undefined) {
    const lines = existsSync(join(dir, "ledger")) ? readFileSync(join(dir, "ledger"), "utf8").split("\n") : [];
    return lines
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((effect) => !name || effect.name === name);
  }

  return {
    store,
    dir,
    pool,
    cli,
    problems,
    effects,
    /** Waits for a tool's `count`th start, and gives it. */
    started: (name, count = 1) =>
      eventually(() => {
        context.expect(effects(name).length).toBeGreaterThanOrEqual(count);
        return effects(name)[count - 1];
      }),
    release: () => writeFileSync(join(dir, "release"), ""),
    /** A worker in this process. */
    async worker(options = {}) {
      const onProblem = (problem) => problems.push(problem);
      const worker = await startWorker({ store, harness: application(dir), onProblem, ...options });
      workers.push(worker);
      return worker;
    },
    /** A worker in a process of its own. */
    spawn: (...args) => cli.start(["worker", "--app", APP, ...args]),
    /** Has lapsed jobs offered again after one second, not five. */
    hurry: () => sql(store, "UPDATE belay_jobs.queue SET expire_seconds = 1"),
    /** Waits until the workers have dealt with every request. */
    drained: () =>
      eventually(async () =>
        context.expect(await sql(store, "SELECT body FROM belay_requests WHERE outcome IS NULL")).toEqual([]),
      ),
    async read(id, look) {
      const session = await Session.open(postgresStorage(store), id, { readOnly: true });
      return look(session).finally(() => session.close());
    },
  };
}
