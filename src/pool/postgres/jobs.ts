import { createHash, randomUUID } from "node:crypto";
import type { Pool } from "pg";
import type PgBoss from "pg-boss";
import { loadFailure } from "../../adapters/load-failure.js";
import { batched } from "../../adapters/storage/batched.js";
import { driverSettings, isDeadlock, loadPg } from "../../adapters/storage/postgres/connection.js";
import { AgentHarnessError } from "../../core/ports/index.js";

/** Apart from the application's own pg-boss, whose settings and version may differ. */
const SCHEMA = "belay_jobs";

/** A job is deleted as soon as it is fetched. If its worker dies in between, it is offered again after this long. */
const EXPIRY_SECONDS = 5;
const UPKEEP_SECONDS = 3;
const FOR_EVER = 2 ** 31 - 1;
const YEAR_SECONDS = 365 * 86_400;

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

/** A session's `id_hash`, in hex. A job holds only this, so none keeps any text of a session that has been deleted. */
export const keyOf = (session: string) => sha256(JSON.stringify(session));

/** A call for some worker to look at a session. Calls with the same `key` and `name` that wait at once become one. */
interface Call {
  key: string;
  name?: string;
  /** Counted from now, so that it holds if this clock and the server's differ. */
  afterMs?: number;
}

type Statement = [text: string, values: unknown[]];

/** The queue, which is pg-boss. It hands each job to one worker, at the job's time. */
export class Jobs {
  /** With `onError`, this process also takes its turn at pg-boss's upkeep. */
  static async open(url: string, queue: string, onError?: (error: unknown) => void): Promise<Jobs> {
    const { Boss, major, upkeep, retention } = await loadPgBoss();
    const { Pool } = await loadPg();
    // A job that a crash of the server loses is made again, so no commit of one waits for the disk.
    const pool = new Pool({
      ...driverSettings(url),
      max: 2,
      onConnect: (client) => client.query("SET synchronous_commit = off"),
    });
    // Without listeners, a dropped connection would end the process. The statement that was using it still fails.
    pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    const db = { executeSql: (text: string, values: unknown[]) => pool.query(text, values) };
    const boss = new Boss({ db, schema: SCHEMA, schedule: false, supervise: !!onError, ...upkeep });
    boss.on("error", (error) => onError?.(error));
    const jobs = new Jobs(pool, boss, queue, major);
    try {
      await checkMajor(boss, major);
      await boss.start();
      const settings = { name: queue, expireInSeconds: EXPIRY_SECONDS, retryLimit: FOR_EVER, ...retention };
      if (!(await boss.getQueue(queue))) await createQueue(boss, settings);
      return jobs;
    } catch (error) {
      await jobs.close();
      throw error;
    }
  }

  private constructor(
    private readonly pool: Pool,
    private readonly boss: PgBoss,
    private readonly queue: string,
    private readonly major: number,
  ) {}

  readonly send = batched<Call>(async (calls) => void (await this.#insert(calls)), { divisible: () => false });

  /** Calls for workers now, by a statement that `run` makes part of its own transaction. */
  async sendWithin<T>(sessions: string[], run: (insertJobs: Statement) => Promise<T>): Promise<T> {
    let result: T | undefined;
    const executeSql = async (...statement: Statement) => {
      result = await run(statement);
      return { rows: [] };
    };
    await this.#insert(
      Array.from(new Set(sessions), (session) => ({ key: keyOf(session) })),
      { executeSql },
    );
    return result as T;
  }

  /** Takes up to `most` jobs that are due off the queue, and gives the key of each. */
  async take(most: number): Promise<string[]> {
    const jobs = await this.boss.fetch<{ key?: string }>(this.queue, { batchSize: most });
    if (jobs.length > 0)
      await this.boss.deleteJob(
        this.queue,
        jobs.map(({ id }) => id),
      );
    // A job of format 1 has no key. Its request has been migrated, and is found without it.
    return jobs.map(({ data }) => data.key ?? "");
  }

  async close(): Promise<void> {
    await this.boss.stop({ graceful: false }).finally(() => this.pool.end());
  }

  #insert(calls: Call[], db?: PgBoss.Db): Promise<unknown> {
    const byId = new Map(
      calls.map((call) => [call.name ? sha256(call.key + call.name).slice(0, 32) : randomUUID(), call]),
    );
    const jobs = Array.from(byId, ([id, { key, afterMs = 0 }]) => {
      const seconds = Math.min(Math.max(afterMs, 0) / 1000, YEAR_SECONDS);
      return { id, name: this.queue, data: { key }, startAfter: `${seconds}` };
    });
    if (this.major === 10) return this.boss.insert(jobs, { db });
    return (this.boss.insert as (...args: unknown[]) => Promise<unknown>)(this.queue, jobs, { db });
  }
}

/** Version 10 is the last for Node 20, and 12 is the one that is kept up. They differ here in their settings' names. */
async function loadPgBoss() {
  let loaded: { default: typeof PgBoss };
  try {
    loaded = await import("pg-boss");
  } catch (cause) {
    const install = '"npm install pg-boss", or on Node 20 "npm install pg-boss@10"';
    const message = loadFailure("A pool on PostgreSQL", "pg-boss", cause, install);
    throw new AgentHarnessError("dependency_missing", message, { cause });
  }
  if ("PgBoss" in loaded) {
    const upkeep = {
      superviseIntervalSeconds: UPKEEP_SECONDS,
      monitorIntervalSeconds: UPKEEP_SECONDS,
      registerInstance: false,
    };
    return { Boss: loaded.PgBoss as typeof PgBoss, major: 12, upkeep, retention: { retentionSeconds: FOR_EVER } };
  }
  const retention = { retentionMinutes: Math.floor(FOR_EVER / 60) };
  return { Boss: loaded.default, major: 10, upkeep: { maintenanceIntervalSeconds: UPKEEP_SECONDS }, retention };
}

/** In version 10, processes that create a queue together can deadlock. The server then lets one of them through. */
async function createQueue(boss: PgBoss, queue: PgBoss.Queue): Promise<void> {
  try {
    await boss.createQueue(queue.name, queue);
  } catch (error) {
    if (!isDeadlock(error)) throw error;
    await createQueue(boss, queue);
  }
}

const LAST_SCHEMA_OF_10 = 24;

/** Neither version can use or migrate the other's tables. */
async function checkMajor(boss: PgBoss, major: number): Promise<void> {
  if (!(await boss.isInstalled())) return;
  const theirs = Number(await boss.schemaVersion()) > LAST_SCHEMA_OF_10 ? 12 : 10;
  if (theirs === major) return;
  const advice = `Install pg-boss@${theirs} here. Or stop every worker and client and run "DROP SCHEMA ${SCHEMA} CASCADE", which loses no request.`;
  throw new AgentHarnessError("dependency_missing", `This pool uses pg-boss ${theirs}, not ${major}. ${advice}`);
}
