import { assertWritable } from "../adapters/storage/disk.js";
import { openStore } from "../adapters/storage/open-store.js";
import { isPostgresUrl, postgresUrlOf } from "../adapters/storage/postgres/url.js";
import { check, checkFields } from "../core/ports/check.js";
import type { Storage } from "../core/ports/index.js";
import { checkNoOptions } from "../core/values/input.js";
import type { Backend } from "./backend.js";
import { type Clock, REAL_CLOCK } from "./clock.js";
import { CrashIsolation } from "./crash-isolation.js";
import type { HarnessFactory } from "./hold.js";
import { Leases } from "./leases.js";
import { LocalBackend } from "./local-backend.js";
import { CHANGED } from "./notice.js";
import { Pool } from "./pool.js";
import { PoolConnection } from "./pool-connection.js";
import type { WorkerRole } from "./postgres/backend.js";
import { describeError, type Problem, reporter } from "./problems.js";
import { SessionWorker } from "./worker.js";

/** What a pool is made of. */
export interface PoolOptions {
  /** "sqlite:FILE", "jsonl:DIR", "postgres://…" or "memory", or a `Storage`. */
  store: string | Storage;
  /** Called each time the pool takes a session up. The pool resumes, drives and closes what it returns. */
  harness: HarnessFactory;
  /** How many sessions it works on at once. Default: 10,000, and 1,000 for `startWorker`. */
  concurrency?: number;
  /** How often a deferred request is checked on. Default: 60,000. */
  deferredPollMs?: number;
  /** On PostgreSQL, how long it may be stopped or blocked before other workers take its sessions. Default: 60,000. */
  frozenAfterMs?: number;
  /** Hears of what went wrong and will be tried again, and of each run that fails. Default: a line on stderr. */
  onProblem?: (problem: Problem) => void;
  /** For tests: a `testClock`, by which the pool and its harnesses then wait. */
  clock?: Clock;
}

/** What a worker is made of. */
export interface WorkerOptions extends PoolOptions {
  /** The store's URL, `postgres://…`. */
  store: string;
}

/** A worker at work. */
export interface Worker {
  /** Takes nothing new, gives running tools `graceMs` (10 seconds), and hands its open runs to the other workers. */
  stop(options?: { graceMs?: number }): Promise<void>;
}

const HOUR_MS = 3_600_000;
const CLIENT_POLL_MS = 250;

/** Starts a pool, with its worker in this process. It resumes what a crash left open, and runs until `close`. */
export async function startPool(options: PoolOptions): Promise<Pool> {
  return start("startPool", options, 10_000);
}

/** Joins the pool of a PostgreSQL store, and runs the sessions that its clients send requests to. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  checkPostgres(options?.store);
  const pool = await start("startWorker", options, 1000);
  return { stop: async (stop = {}) => pool.close(checkFields("stop", stop, ["graceMs"])) };
}

/** Connects to the pool of a PostgreSQL store. Requests can be sent while no worker is running. */
export async function connectPool(store: string, ...none: []): Promise<Pool> {
  checkNoOptions("connectPool", none);
  checkPostgres(store);
  return new Pool(new PoolConnection(await openPostgres(store, REAL_CLOCK), new Leases()));
}

/** The pool of any store, with no worker in this process, for a program that sends to and waits for one session. */
export async function connectClient(storage: Storage, session: string, report: (error: unknown) => void) {
  const url = postgresUrlOf(storage);
  if (url) return connectPool(url);
  const leases = new Leases();
  const connection = new PoolConnection(await LocalBackend.start(storage, REAL_CLOCK, leases, report), leases);
  // A file tells nobody that another process has written to it.
  const timer = setInterval(() => connection.backend.notices.publish(session, CHANGED), CLIENT_POLL_MS);
  connection.onClose(() => clearInterval(timer));
  return new Pool(connection);
}

async function start(method: string, options: PoolOptions, defaultConcurrency: number): Promise<Pool> {
  checkFields(method, options, [
    "store",
    "harness",
    "concurrency",
    "deferredPollMs",
    "frozenAfterMs",
    "onProblem",
    "clock",
  ]);
  const { store, harness: build, onProblem, clock = REAL_CLOCK } = options;
  const { concurrency = defaultConcurrency, deferredPollMs = 60_000, frozenAfterMs = 60_000 } = options;
  check(
    typeof store === "string" || typeof store?.open === "function",
    'store must be a Storage, or a string such as "sqlite:agent.db".',
  );
  check(typeof build === "function", "harness must be a function from a session to its harness.");
  check(onProblem === undefined || typeof onProblem === "function", "onProblem must be a function.");
  check(typeof clock?.onAdvance === "function", "clock must be a testClock.");
  checkRange("concurrency", concurrency, 1, 100_000);
  checkRange("deferredPollMs", deferredPollMs, 1000, 12 * HOUR_MS);
  checkRange("frozenAfterMs", frozenAfterMs, 1000, 24 * HOUR_MS);

  const report = reporter(onProblem);
  const leases = new Leases();
  const url = typeof store === "string" ? isPostgresUrl(store) && store : postgresUrlOf(store);
  const openLocal = async () => {
    const storage = typeof store === "string" ? await openStore(store) : store;
    // Otherwise a service would look healthy until its first prompt.
    if (storage.paths?.[0]) assertWritable(storage.paths[0]);
    return LocalBackend.start(storage, clock, leases, (error) => report(describeError(error, storage)));
  };
  const backend = url ? await openPostgres(url, clock, { frozenAfterMs, report }) : await openLocal();
  const worker = new SessionWorker(
    { backend, build, deferredPollMs, report, isolation: new CrashIsolation() },
    leases,
    concurrency,
  );
  return new Pool(new PoolConnection(backend, leases), worker);
}

async function openPostgres(url: string, clock: Clock, worker?: WorkerRole): Promise<Backend> {
  return (await import("./postgres/backend.js")).openPostgresBackend(url, clock, worker);
}

function checkPostgres(store: unknown): void {
  check(isPostgresUrl(store), 'A pool of workers needs a store of the form "postgres://…". On others, use startPool.');
}

function checkRange(name: string, value: number, least: number, most: number): void {
  check(
    Number.isInteger(value) && value >= least && value <= most,
    `${name} must be a whole number from ${least} to ${most}.`,
  );
}
