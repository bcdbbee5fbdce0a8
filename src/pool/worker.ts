import { SessionError } from "../core/ports/index.js";
import { internalsOf, type Session } from "../core/session.js";
import type { Mailbox, Scheduler, SessionServer } from "./backend.js";
import { nowOf } from "./clock.js";
import { HeldSession } from "./held-session.js";
import type { WorkerContext } from "./hold.js";
import type { Leases, OpenSession } from "./leases.js";
import { CHANGED } from "./notice.js";
import { describeError } from "./problems.js";
import { isStart } from "./request.js";
import { RequestQueue } from "./request-queue.js";

/** A session that the worker is serving. */
interface Served {
  done: Promise<number | undefined>;
  /** There while it is held. */
  held?: HeldSession;
  open?: OpenSession;
  /** It has been asked for since it was last opened. */
  isWanted: boolean;
}

const RESEND_MS = 1000;

/** Serves the sessions that a backend hands it. */
export class SessionWorker implements SessionServer {
  readonly #served = new Map<string, Served>();
  readonly #scheduler: Scheduler;
  readonly #leaveClock: () => void;
  #stopped: Promise<void> | undefined;

  constructor(
    private readonly context: WorkerContext,
    private readonly leases: Leases,
    private readonly concurrency: number,
  ) {
    context.backend.notices.show = (id) => this.#show(id);
    this.#scheduler = context.backend.work(this);
    this.#leaveClock = context.backend.clock.onAdvance(() => {
      for (const { held } of this.#served.values()) held?.wake();
      this.#scheduler.lookAgain();
    });
  }

  get room(): number {
    return this.#isDraining ? 0 : Math.max(this.concurrency - this.#served.size, 0);
  }

  get #isDraining(): boolean {
    return this.context.graceMs !== undefined;
  }

  holds(id: string): boolean {
    return this.#served.has(id);
  }

  serve(id: string): Promise<number | undefined> {
    const known = this.#served.get(id);
    if (known) {
      if (known.held) known.held.notify();
      else known.isWanted = true;
      return known.done;
    }
    const served = { isWanted: true } as Served;
    this.#served.set(id, served);
    served.done = this.#serve(id, served);
    return served.done;
  }

  /** A hold that has yet to begin asks whether it is watched. One that ends meanwhile leaves its watchers the log. */
  #show(id: string): void {
    const { feed } = this.#served.get(id)?.held ?? {};
    feed?.show().catch(() => this.context.backend.notices.publish(id, CHANGED));
  }

  drop<T>(id: string, deletion: () => Promise<T>): Promise<T> {
    return this.leases.inTurn(id, async () => {
      const closed = this.leases.find(id)?.close(0);
      this.#served.get(id)?.held?.wake();
      await closed?.catch(() => {});
      return deletion();
    });
  }

  /** Takes nothing new, gives running tools `graceMs`, and leaves the open runs to the next worker. */
  stop(graceMs: number): Promise<void> {
    this.context.graceMs = Math.min(graceMs, this.context.graceMs ?? graceMs);
    for (const { held, open } of this.#served.values()) {
      held?.wake();
      if (open?.closed) open.close(graceMs).catch(() => {});
    }
    this.#leaveClock();
    this.#stopped ??= this.#scheduler.stop();
    return this.#stopped;
  }

  async #serve(id: string, served: Served): Promise<number | undefined> {
    try {
      let dueAt = 0;
      while (served.isWanted && !this.#isDraining) dueAt = await this.#hold(id, served);
      if (served.isWanted) dueAt = 0;
      return dueAt === Infinity ? undefined : dueAt;
    } catch (error) {
      const code = error instanceof SessionError ? error.code : undefined;
      if (code === "session_not_found") return undefined;
      if (code !== "session_locked") this.#report(error, id);
      if (code === "session_corrupt") this.context.backend.notices.publish(id, CHANGED);
      throw error;
    } finally {
      this.#served.delete(id);
    }
  }

  /** Opens a session, serves it and lets it go. Gives when it next needs a worker. */
  async #hold(id: string, served: Served): Promise<number> {
    const { backend } = this.context;
    const lease = await this.leases.acquire(id, () => backend.open(id));
    const { session } = lease.open;
    const { mailbox } = backend;
    let held: HeldSession | undefined;
    let scheduled: Awaited<ReturnType<typeof takeScheduled>>;
    let failure: SessionError | undefined;
    try {
      served.open = lease.open;
      served.isWanted = false;
      scheduled = await takeScheduled(session, mailbox);
      if (!scheduled) {
        // The mailbox is read under the lock, so no other worker can be done with a row that is read here.
        const [queue, rows = []] = await Promise.all([RequestQueue.of(session), mailbox?.read(id)]);
        held = new HeldSession(this.context, lease.open, queue);
        served.held = held;
        if (served.isWanted) held.notify();
        served.isWanted = false;
        await held.serve(rows);
      }
    } catch (error) {
      if (held) held.notices.splice(0, Infinity, CHANGED);
      // Only a deletion closes a session under its hold, and what then fails is no problem.
      if (lease.open.closed) return 0;
      throw error;
    } finally {
      served.held = undefined;
      served.isWanted ||= held?.hasMail === true;
      await lease.open.close(this.context.graceMs).catch((error) => this.#report(error, id));
      await lease.release().catch(() => {});
      // If the last write failed, what the hold remembers is ahead of the log, and nothing may follow from it.
      const { writer } = internalsOf(session).log;
      if (writer.failure?.code !== "session_closed") failure = writer.failure;
      if (failure) held?.notices.splice(0, Infinity, CHANGED);
      for (const notice of held?.notices ?? []) backend.notices.publish(id, notice);
      for (const note of held?.lostLockNotes ?? []) await this.#resendUntilStored(() => backend.send(id, note));
    }
    if (failure) throw failure;
    const { takenRows, dueAt } = scheduled ?? (held as HeldSession);
    if (!mailbox) return dueAt;
    const spent = new Set(held?.queue.rowsToRemove);
    const seen = [...takenRows].flatMap(([row, request]) => (isStart(request) && !spent.has(row) ? row : []));
    // The last look comes after the lock is released: whoever found it taken has left its request to us.
    const [news] = await Promise.all([
      mailbox.read(id, [...takenRows.keys()]),
      mailbox.remove([...spent]).finally(() => {
        // Until its row was gone, a request that was done with still seemed to wait. A removal that fails may be stored.
        if (held?.notices.some(({ type }) => type === "changed")) backend.notices.publish(id, CHANGED);
      }),
      mailbox.markSeen(seen),
    ]);
    served.isWanted ||= news.length > 0;
    return dueAt;
  }

  #report(error: unknown, id: string): void {
    this.context.report(describeError(error, this.context.backend.storage), id);
  }

  /** Tries until the store is back, or the worker drains. */
  async #resendUntilStored(send: () => Promise<void>): Promise<void> {
    for (;;) {
      const failure = await send().catch((error) => error);
      if (failure?.code !== "storage_failed" || this.#isDraining) return;
      await new Promise((resolve) => setTimeout(resolve, RESEND_MS));
    }
  }
}

/** Takes in the new rows of a session with a long queue, if it has nothing to do and they are all prompts for later. */
async function takeScheduled(session: Session, mailbox: Mailbox | undefined) {
  const { summary, writer } = internalsOf(session).log;
  const dueAt = () => summary.current.dueAt ?? Infinity;
  if (!mailbox || summary.nextSlot === undefined || dueAt() <= nowOf(session)) return undefined;
  const rows = await mailbox.read(session.id, []);
  for (const { id, request } of rows) if (!(await RequestQueue.schedule(session, request, id))) return undefined;
  await writer.commit();
  return { takenRows: new Map(rows.map(({ id, request }) => [id, request])), dueAt: dueAt() };
}
