import { Wakeup } from "../wakeup.js";
import type { Inbox, Trace } from "./inbox.js";

const POLL_MS = 100;

interface Waiter {
  runHash: string;
  resolve(traces: Trace[]): void;
}

/** Watches the inbox for all of a client's waits, with one query a poll however many they are. */
export class Watcher {
  readonly #waiters = new Set<Waiter>();
  readonly #wakeup = new Wakeup();
  #polling = false;

  constructor(private readonly inbox: Inbox) {}

  /** Resolves once no request about a run waits for a worker, with the outcomes that the inbox holds for it. */
  quiet(runHash: string, signal: AbortSignal): Promise<Trace[]> {
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const leave = () => {
        this.#waiters.delete(waiter);
        signal.removeEventListener("abort", abort);
      };
      const abort = () => {
        leave();
        reject(signal.reason);
        if (this.#waiters.size === 0) this.#wakeup.signal();
      };
      const waiter: Waiter = {
        runHash,
        resolve(traces) {
          leave();
          resolve(traces);
        },
      };
      signal.addEventListener("abort", abort);
      this.#waiters.add(waiter);
      if (!this.#polling) void this.#poll();
    });
  }

  async #poll(): Promise<void> {
    this.#polling = true;
    while (this.#waiters.size > 0) {
      const waiters = [...this.#waiters];
      const byRun = new Map(waiters.map(({ runHash }) => [runHash, [] as Trace[]]));
      // A wait outlasts a restart of the database.
      const found = await this.inbox.traces([...byRun.keys()]).catch(() => undefined);
      for (const trace of found ?? []) byRun.get(trace.runHash)?.push(trace);
      for (const { runHash, resolve } of found ? waiters : []) {
        const traces = byRun.get(runHash) as Trace[];
        if (traces.every((trace) => trace.outcome)) resolve(traces);
      }
      if (this.#waiters.size > 0) await this.#wakeup.wait(POLL_MS);
    }
    this.#polling = false;
  }
}
