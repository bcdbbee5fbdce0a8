import { Session, SessionError } from "../entry/core.js";
import { giveUp, MAX_STRIKES } from "./give-up.js";
import type { Host } from "./host.js";
import { unstarted } from "./request.js";
import { Tenure } from "./tenure.js";

/**
 * A worker's answer to the jobs of one session. A job is deleted only when no request that was sent before it needs
 * a worker, or another job has taken its place. However a visit ends short of that, pg-boss offers the job again.
 */
export class Visit {
  /** The jobs that have not been answered. More may come during the visit. */
  readonly jobs: string[] = [];
  /** There while the session is held. */
  tenure: Tenure | undefined;

  constructor(
    private readonly host: Host,
    private readonly id: string,
  ) {}

  /** Answers the jobs that have come so far. */
  async answer(): Promise<void> {
    const { host, id } = this;
    const answered = new Set<string>();
    let last: Tenure | undefined;
    for (;;) {
      for (const job of this.jobs.splice(0)) answered.add(job);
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

  async #hold(): Promise<Tenure | undefined> {
    const { host, id } = this;
    const session = await Session.open(host.db.storage, id);
    try {
      const letters = await host.inbox.waiting(id);
      const hopeless = letters.find(({ strikes }) => strikes >= MAX_STRIKES);
      if (hopeless) return void host.report(await giveUp(session, host.inbox, hopeless), id);
      const tenure = new Tenure(host, session);
      this.tenure = tenure;
      await tenure.serve(letters);
      return tenure;
    } finally {
      this.tenure = undefined;
      await session.close();
    }
  }

  /** No worker will ever open a damaged session, and those who wait on it must hear so. */
  async #refuseAll(error: SessionError): Promise<void> {
    const { inbox } = this.host;
    this.host.report(error.message, this.id);
    for (const letter of await inbox.waiting(this.id)) {
      const { runId } = letter.request;
      await (runId === undefined ? inbox.remove(letter) : inbox.settle(letter, unstarted(runId, error)));
    }
  }
}
