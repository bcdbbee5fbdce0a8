import type PgBoss from "pg-boss";
import { AgentHarnessError } from "../../core/ports/index.js";
import type { Database, Sql } from "./database.js";
import { hashOf, type Inbox } from "./inbox.js";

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
  static async open(db: Database, inbox: Inbox, onError?: (error: unknown) => void): Promise<Jobs> {
    const { Boss, major, upkeep, retention } = await loadPgBoss();
    const boss = new Boss({ db: db.raw, schema: SCHEMA, schedule: false, supervise: !!onError, ...upkeep });
    boss.on("error", (error) => onError?.(error));
    // Stores in different schemas of one database are different pools.
    const name = `sessions_${hashOf(await inbox.schema()).slice(0, 16)}`;
    const jobs = new Jobs(boss, name);
    try {
      await checkMajor(boss, major);
      await boss.start();
      if (await boss.getQueue(name)) return jobs;
      await createQueue(boss, { name, expireInSeconds: EXPIRY_SECONDS, retryLimit: FOR_EVER, ...retention });
      // Jobs hold nothing of value, so the queue can be dropped and made again.
      for (const session of await inbox.sessions()) await jobs.send(session);
      return jobs;
    } catch (error) {
      await jobs.close();
      throw db.explain(error);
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
    const jobs = await this.boss.fetch<{ session: string }>(this.queue, { batchSize });
    return jobs.map(({ id, data }) => ({ id, session: JSON.parse(data.session) }));
  }

  async delete(ids: string[]): Promise<void> {
    await this.boss.deleteJob(this.queue, ids);
  }

  close(): Promise<void> {
    return this.boss.stop({ graceful: false });
  }
}

/** Version 10 is the last for Node 20, and 12 is the one that is kept up. They differ here in their settings' names. */
async function loadPgBoss() {
  const loaded = await import("pg-boss").catch((cause) => {
    const message = `A pool of workers needs the "pg-boss" package, which did not load. Run "npm install pg-boss", or on Node 20 "npm install pg-boss@10".`;
    throw new AgentHarnessError("dependency_missing", message, { cause });
  });
  if ("PgBoss" in loaded) {
    const upkeep = { superviseIntervalSeconds: 1, monitorIntervalSeconds: 1, registerInstance: false };
    return { Boss: loaded.PgBoss as typeof PgBoss, major: 12, upkeep, retention: { retentionSeconds: FOR_EVER } };
  }
  const retention = { retentionMinutes: Math.floor(FOR_EVER / 60) };
  return { Boss: loaded.default, major: 10, upkeep: { maintenanceIntervalSeconds: 1 }, retention };
}

/** In version 10, processes that create a queue together can deadlock. The server then lets one of them through. */
async function createQueue(boss: PgBoss, queue: PgBoss.Queue): Promise<void> {
  try {
    await boss.createQueue(queue.name, queue);
  } catch (error) {
    if ((error as { code?: string }).code !== DEADLOCK) throw error;
    await createQueue(boss, queue);
  }
}

const DEADLOCK = "40P01";
const LAST_SCHEMA_OF_10 = 24;

/** Neither version can use or migrate the other's tables. */
async function checkMajor(boss: PgBoss, major: number): Promise<void> {
  if (!(await boss.isInstalled())) return;
  const theirs = Number(await boss.schemaVersion()) > LAST_SCHEMA_OF_10 ? 12 : 10;
  if (theirs === major) return;
  const advice = `Install pg-boss@${theirs} here. Or stop every worker and client and run "DROP SCHEMA ${SCHEMA} CASCADE", which loses no request.`;
  throw new AgentHarnessError("dependency_missing", `This pool uses pg-boss ${theirs}, not ${major}. ${advice}`);
}
