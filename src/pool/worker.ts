import { checkFields } from "../core/ports/check.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { HarnessFactory, Host } from "./host.js";
import { Leases } from "./leases.js";
import { openBackend } from "./postgres/backend.js";
import { disconnectFrozen, workerName } from "./postgres/frozen.js";
import { SessionJobs } from "./session-jobs.js";
import { Wakeup } from "./wakeup.js";

/** What a worker is made of. */
export interface WorkerOptions {
  /** The store's URL, `postgres://…`. */
  store: string;
  /** Called each time the worker takes a session up. The worker resumes, drives and closes what it returns. */
  harness: HarnessFactory;
  /** How many sessions it holds at once, each on a connection of its own. Default: 20. */
  concurrency?: number;
  /** How often a deferred request is checked on. Default: 60,000. */
  deferredPollMs?: number;
  /** How long it may be stopped, or block its event loop, before the others take its sessions. Default: 60,000. */
  frozenAfterMs?: number;
  /** Hears of what went wrong and will be tried again, or was given up on. Default: a line on stderr. */
  onProblem?: (problem: { message: string; session?: string }) => void;
}

/** A worker at work. */
export interface Worker {
  /** Takes nothing new, gives running tools `graceMs` (10 seconds), and hands its open runs to the other workers. */
  stop(options?: { graceMs?: number }): Promise<void>;
}

const POLL_MS = 200;
const SWEEP_MS = 2000;
const GRACE_MS = 10_000;
const HOUR_MS = 3_600_000;

/** Joins the pool of a store, and runs the sessions that clients send requests to. */
export async function startWorker(options: WorkerOptions): Promise<Worker> {
  checkFields("startWorker", options, [
    "store",
    "harness",
    "concurrency",
    "deferredPollMs",
    "frozenAfterMs",
    "onProblem",
  ]);
  const { store, harness: build, concurrency = 20, deferredPollMs = 60_000, frozenAfterMs = 60_000 } = options;
  if (typeof build !== "function") {
    throw new AgentHarnessError("invalid_argument", "harness must be a function from a session to its harness.");
  }
  checkRange("concurrency", concurrency, 1, 10_000);
  checkRange("deferredPollMs", deferredPollMs, 1000, 12 * HOUR_MS);
  checkRange("frozenAfterMs", frozenAfterMs, 1000, 24 * HOUR_MS);

  const report = reporter(options.onProblem);
  const backend = await openBackend(store, { name: workerName(frozenAfterMs), report });
  const host: Host = {
    ...backend,
    build,
    leases: new Leases(),
    report,
    deferredPollSeconds: Math.round(deferredPollMs / 1000),
  };
  const bySession = new Map<string, SessionJobs>();
  const wakeup = new Wakeup();

  async function attend(id: string, taken: SessionJobs): Promise<void> {
    while (taken.unanswered.length > 0) await taken.answer().catch((error) => report(host.db.describe(error), id));
    bySession.delete(id);
    // A slot has come free. Only a backlog or a drain makes that worth a look before the next poll.
    if (backlog || host.graceMs !== undefined) wakeup.signal();
  }

  let backlog = false;
  async function takeJobs(): Promise<void> {
    const room = concurrency - bySession.size;
    if (room === 0 || host.graceMs !== undefined) return;
    const jobs = await host.jobs.fetch(room);
    backlog = jobs.length === room;
    for (const { id, session } of jobs) {
      const known = bySession.get(session);
      const taken = known ?? new SessionJobs(host, session);
      taken.unanswered.push(id);
      bySession.set(session, taken);
      if (known) taken.held?.notify();
      else void attend(session, taken);
    }
    if (backlog && bySession.size < concurrency) wakeup.signal();
  }

  /** The job for a request goes to any worker, so the one that holds the session looks for itself. */
  async function lookForNews(): Promise<void> {
    if (bySession.size === 0) return;
    const known = [...bySession.values()].flatMap((taken) => taken.held?.numbers ?? []);
    for (const id of await host.inbox.withNews([...bySession.keys()], known)) bySession.get(id)?.held?.notify();
  }

  async function sweep(): Promise<void> {
    for (const name of await disconnectFrozen(host.db)) report(`${name} has frozen, and was disconnected.`);
  }

  async function work(): Promise<void> {
    const chores = [takeJobs, every(POLL_MS, lookForNews), every(SWEEP_MS, sweep)];
    while (host.graceMs === undefined || bySession.size > 0) {
      for (const chore of chores) await chore().catch((error) => report(host.db.describe(error)));
      await wakeup.wait(POLL_MS);
    }
    await host.close();
  }

  const finished = work();
  return {
    async stop(options = {}) {
      const { graceMs = GRACE_MS } = checkFields("stop", options, ["graceMs"]);
      checkRange("graceMs", graceMs, 0, 24 * HOUR_MS);
      host.graceMs ??= graceMs;
      for (const taken of bySession.values()) taken.held?.notify();
      wakeup.signal();
      await finished;
    },
  };
}

function checkRange(name: string, value: number, least: number, most: number): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  throw new AgentHarnessError("invalid_argument", `${name} must be a whole number from ${least} to ${most}.`);
}

/** Skips a chore that ran less than `ms` ago. */
function every(ms: number, chore: () => Promise<void>): () => Promise<void> {
  let due = 0;
  return async () => {
    if (performance.now() < due) return;
    due = performance.now() + ms - 1;
    await chore();
  };
}

const REPEAT_MS = 10_000;

/** While the database is down every poll fails, so a problem is not reported again at once. */
function reporter(onProblem: WorkerOptions["onProblem"] = toStderr): Host["report"] {
  const recent = new Set<string>();
  return (message, session) => {
    const key = JSON.stringify([message, session]);
    if (recent.has(key)) return;
    recent.add(key);
    setTimeout(() => recent.delete(key), REPEAT_MS).unref();
    (async () => onProblem({ message, session }))().catch(() => {});
  };
}

function toStderr(problem: { message: string; session?: string }): void {
  console.error(`belay worker: ${JSON.stringify(problem)}`);
}
