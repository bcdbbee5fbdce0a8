import { SessionError } from "../core/ports/index.js";
import { Session } from "../core/session.js";
import { giveUp, MAX_ATTEMPTS } from "./give-up.js";
import { HeldSession } from "./held-session.js";
import type { Host } from "./host.js";
import type { Lease } from "./leases.js";
import { unstarted } from "./request.js";

/**
 * A worker's answer to the jobs of one session. A job is deleted only when no request that was sent before it needs
 * a worker, or another job has taken its place. However the work ends short of that, pg-boss offers the job again.
 */
export class SessionJobs {
  /** The jobs that have not been answered. More may come meanwhile. */
  readonly unanswered: string[] = [];
  /** There while the session is held. */
  held: HeldSession | undefined;

  constructor(
    private readonly host: Host,
    private readonly id: string,
  ) {}

  /** Answers the jobs that have come so far. */
  async answer(): Promise<void> {
    const { host, id } = this;
    const answered = new Set<string>();
    let last: HeldSession | undefined;
    for (;;) {
      for (const job of this.unanswered.splice(0)) answered.add(job);
      // The last look comes after the lock is released: whoever found it taken has left its request to us.
      const news = await host.inbox.waiting(id, last?.numbers);
      if (host.graceMs !== undefined) {
        if (news.length > 0 || last?.numbers.length) await host.jobs.send(id);
        break;
      }
      if (news.length === 0) {
        if (last?.numbers.length) await host.jobs.sendAfter(id, last.dueIn);
        break;
      }
      try {
        last = await this.#hold();
      } catch (error) {
        if (error instanceof SessionError && error.code === "session_locked") return;
        if (!(error instanceof SessionError && error.code === "session_corrupt")) throw error;
        await this.#refuseAll(error);
        last = undefined;
      }
    }
    await host.jobs.delete([...answered]);
  }

  async #hold(): Promise<HeldSession | undefined> {
    const { host, id } = this;
    let lease: Lease | undefined;
    try {
      // Opening creates the session, so it must not follow a deletion.
      await host.inbox.whileWaiting(id, async () => {
        lease = await host.leases.acquire(id, () => Session.open(host.db.storage, id));
      });
      if (!lease) return undefined;
      const requests = await host.inbox.waiting(id);
      const hopeless = requests.find(({ attempts }) => attempts >= MAX_ATTEMPTS);
      if (hopeless) return void host.report(await giveUp(lease.open.session, host.inbox, hopeless), id);
      const held = new HeldSession(host, lease.open);
      this.held = held;
      await held.serve(requests);
      return held;
    } finally {
      this.held = undefined;
      await lease?.release();
    }
  }

  /** No worker will ever open a damaged session, and those who wait on it must hear so. */
  async #refuseAll(error: SessionError): Promise<void> {
    const { inbox } = this.host;
    this.host.report(error.message, this.id);
    for (const stored of await inbox.waiting(this.id)) {
      const { runId } = stored.request;
      await (runId === undefined ? inbox.remove(stored) : inbox.settle(stored, unstarted(runId, error)));
    }
  }
}
