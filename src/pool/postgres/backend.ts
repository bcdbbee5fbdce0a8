import { Database } from "./database.js";
import { Inbox } from "./inbox.js";
import { Jobs } from "./jobs.js";

/** All that the clients and workers of a pool share. */
export interface Backend {
  db: Database;
  inbox: Inbox;
  jobs: Jobs;
  close(): Promise<void>;
}

/** What a worker adds: the name on its connections, and where errors in the queue's upkeep go. */
interface Role {
  name: string;
  report(message: string): void;
}

/** Connects, and creates the tables if they are not there. */
export async function openBackend(store: string, worker?: Role): Promise<Backend> {
  const db = await Database.open(store, worker?.name);
  try {
    const inbox = await Inbox.open(db);
    const jobs = await Jobs.open(db, inbox, worker && ((error) => worker.report(db.describe(error))));
    return { db, inbox, jobs, close: () => jobs.close().finally(() => db.close()) };
  } catch (error) {
    await db.close();
    throw error;
  }
}
