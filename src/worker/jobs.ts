import type PgBoss from "pg-boss";
import { AgentHarnessError } from "../entry/core.js";
import type { Database, Sql } from "./database.js";
import { hashOf } from "./inbox.js";

/** Apart from the application's own pg-boss, whose settings and version may differ. */
const SCHEMA = "belay_jobs";

/**
 * A job that has not been deleted is offered again after this long, for ever. That takes nothing from a worker that
 * is still at it: whoever gets the job next finds the session locked, and lets the job lapse again.
 */
const EXPIRY_SECONDS = 5;
const FOR_EVER = 2 ** 31 - 1;

/** A call for some worker to look at a session. It holds nothing else, so a duplicate is harmless. */
export interface Job {
  id: string;
  session: string;
}

/** The queue, which is pg-boss. */
export class Jobs {
  private constructor(
    private readonly boss: PgBoss,
    private readonly queue: string,
  ) {}

  /** With `onError`, this process also takes its turn at pg-boss's upkeep, which is what expires jobs. */
  static async open(db: Database, onError?: (error: unknown) => void): Promise<Jobs> {
    const Boss = await loadPgBoss();
    const supervise = onError !== undefined;
    const boss = new Boss({ db, schema: SCHEMA, schedule: false, supervise, maintenanceIntervalSeconds: 1 });
    boss.on("error", (error) => onError?.(error));
    // Stores in different schemas of one database are different pools.
    const { rows } = await db.executeSql<{ name: string }>(
      "SELECT relnamespace::regnamespace::text AS name FROM pg_class WHERE oid = 'belay_requests'::regclass",
    );
    const jobs = new Jobs(boss, `sessions_${hashOf(rows[0]?.name).slice(0, 16)}`);
    try {
      await boss.start();
      const name = jobs.queue;
      const retention = { retentionMinutes: Math.floor(FOR_EVER / 60) };
      await boss.createQueue(name, { name, expireInSeconds: EXPIRY_SECONDS, retryLimit: FOR_EVER, ...retention });
      return jobs;
    } catch (error) {
      await jobs.close();
      throw error;
    }
  }

  /** Calls for a worker now, as part of a transaction if one is given. */
  async send(session: string, db?: Sql): Promise<void> {
    await this.boss.send(this.queue, { session: JSON.stringify(session) }, { db });
  }

  /** Calls for a worker later. Calls that fall due at about the same time become one. */
  async sendAfter(session: string, seconds: number): Promise<void> {
    const options = { startAfter: seconds, singletonSeconds: seconds, singletonKey: hashOf(session, seconds) };
    await this.boss.send(this.queue, { session: JSON.stringify(session) }, options);
  }

  async fetch(batchSize: number): Promise<Job[]> {
    const jobs = await this.boss.fetch<{ session: string }>(this.queue, { batchSize, priority: false });
    return jobs.map(({ id, data }) => ({ id, session: JSON.parse(data.session) }));
  }

  async delete(ids: string[]): Promise<void> {
    await this.boss.deleteJob(this.queue, ids);
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false });
  }
}

async function loadPgBoss() {
  try {
    return (await import("pg-boss")).default;
  } catch (cause) {
    const message = `A pool of workers needs the "pg-boss" package, which did not load. Run "npm install pg pg-boss@10".`;
    throw new AgentHarnessError("dependency_missing", message, { cause });
  }
}
