import { setTimeout } from "node:timers/promises";
import { codeOf } from "../disk.js";

const BUSY_LIMIT_MS = 30_000;

export const busy = () => Object.assign(new Error("database is locked"), { code: "SQLITE_BUSY" });

export const isBusy = (thrown: unknown) => /^SQLITE_(BUSY|PROTOCOL)/.test(codeOf(thrown));

/** Runs `work`, again and again while another process holds the database. SQLite's own wait would block the thread. */
export async function whenFree<T>(work: () => T | Promise<T>): Promise<T> {
  for (let waited = 0; ; ) {
    try {
      return await work();
    } catch (thrown) {
      if (!isBusy(thrown) || waited > BUSY_LIMIT_MS) throw thrown;
    }
    const delay = 1 + Math.random() * Math.min(waited, 10);
    await setTimeout(delay);
    waited += delay;
  }
}
