import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Session } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { connectPool, startWorker } from "belay-harness/worker";
import { application } from "../../pool/app.mjs";
import { eventually, sandbox } from "../../support/cli.js";

export const APP = fileURLToPath(new URL("../../pool/app.mjs", import.meta.url));

/** A pool on a new store, or a golden one of `format`, which ends with the test. `alone`, it has its own database. */
export async function poolRig(context, postgres, { alone = false, format = 0 } = {}) {
  const store = await (alone ? postgres.createDatabase() : postgres.createSchema({ format }));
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
    async read(id, look) {
      const session = await Session.open(postgresStorage(store), id, { readOnly: true });
      return look(session).finally(() => session.close());
    },
  };
}
