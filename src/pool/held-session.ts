import { acknowledge } from "../core/effects/sync.js";
import { errorInfo } from "../core/session/records.js";
import type { MailboxRow } from "./backend.js";
import { Feed } from "./feed.js";
import { Hold } from "./hold.js";
import { LaneDispatcher } from "./lane-dispatcher.js";
import { CHANGED } from "./notice.js";
import type { Request } from "./request.js";
import { startsAt } from "./schedule.js";

/** The wall clock may be set, so no wait for a time is longer than this. */
const LONGEST_WAIT_MS = 10_000;

/** A hold at work: it takes requests in and steps the lanes, until none can be moved any further. */
export class HeldSession extends Hold {
  readonly feed = new Feed(this.open.session, this.worker.backend.notices);
  /** The rows that have been taken in, and are neither removed nor marked as seen. */
  readonly takenRows = new Map<string, Request>();
  /** What a later holder must be told, if the lock was lost. */
  readonly lostLockNotes: Request[] = [];
  /** A request has come that has yet to be looked at. */
  hasMail = false;
  /** Those of the taken rows that are prompts for later. */
  readonly #scheduledRows: string[] = [];
  /** Answers whose rival is being tried. If that try comes to nothing, a denial takes the rival's place. */
  readonly #postponed: MailboxRow[] = [];
  readonly #dispatchers = new Map<string, LaneDispatcher>();

  /** When the session next needs a worker. */
  get dueAt(): number {
    return Math.min(...this.#lanes().map((lane) => this.queue.dueAtOf(lane)));
  }

  /** A request has come. */
  notify(): void {
    this.hasMail = true;
    this.wake();
  }

  /** Takes these rows in, and moves the lanes on until none can go further. The caller then closes the session. */
  async serve(rows: MailboxRow[]): Promise<void> {
    const { queue, worker } = this;
    queue.summary.onLane = (lane, brief) => {
      this.#dispatchers.get(lane)?.onCheckpoint(brief);
      if (!this.#dispatchers.get(lane)?.isBusy || brief?.signalledCalls.length) this.wake();
    };
    try {
      await this.#takeIn(rows);
      queue.adopt();
      if (worker.backend.notices.isWatched(this.id)) await this.feed.show();
      this.isGivingUp = this.#lanes().some((lane) => this.hasSpentTries(lane) && queue.dueAtOf(lane) <= queue.now);
      while (!this.isLeaving) {
        if (this.hasMail) await this.#readMail();
        const nextAt = this.#step();
        if (this.#postponed.length > 0) {
          await this.#takeIn(this.#postponed.splice(0));
          if (this.#postponed.length === 0) continue;
        }
        if (this.#dispatchers.size === 0 && !this.hasMail) break;
        await this.#publishNotices();
        await this.wakeup.wait(nextAt === Infinity ? nextAt : Math.min(nextAt - queue.now, LONGEST_WAIT_MS));
      }
      if (this.failure) throw this.failure;
      if (this.feed.isOn && !this.isLeaving) await this.feed.show();
    } finally {
      await this.#leave();
    }
  }

  #lanes(): string[] {
    const { summary, lanes } = this.queue;
    return [...new Set([...summary.lanes.keys(), ...lanes.keys(), ...this.#dispatchers.keys()])];
  }

  /** Steps every lane, and keeps the dispatchers of those at work. Gives when the first of the others falls due. */
  #step(): number {
    let nextAt = Infinity;
    for (const lane of this.#lanes()) {
      const dispatcher = this.#dispatchers.get(lane) ?? new LaneDispatcher(this, lane, this.#dispatchers);
      this.#dispatchers.set(lane, dispatcher);
      dispatcher.step();
      if (dispatcher.isBusy) continue;
      this.#dispatchers.delete(lane);
      if (this.mayTry(lane)) nextAt = Math.min(nextAt, this.queue.dueAtOf(lane));
    }
    return nextAt;
  }

  async #readMail(): Promise<void> {
    this.hasMail = false;
    await this.#takeIn((await this.worker.backend.mailbox?.read(this.id, [...this.takenRows.keys()])) ?? []);
  }

  async #takeIn(rows: MailboxRow[]): Promise<void> {
    for (const { id, request } of rows) {
      this.takenRows.set(id, request);
      await this.queue.add(request, id).catch((error) => {
        if (error?.code !== "id_conflict") throw error;
        if (this.queue.isBeingTried(request)) return void this.#postponed.push({ id, request });
        this.report(`A request was dropped. ${error.message}`);
        this.queue.refuse(request, id, errorInfo(error));
        this.notices.push(CHANGED);
      });
      const waiting = this.queue.find(request);
      if (!waiting) this.notices.push(CHANGED);
      else if (waiting.mailboxId === id && startsAt(waiting) > 0) this.#scheduledRows.push(id);
    }
  }

  /** While the session stays held: removes the rows that are done with, and publishes what has happened. */
  async #publishNotices(): Promise<void> {
    const { backend } = this.worker;
    const notices = this.notices.splice(0);
    const spent = this.queue.rowsToRemove.splice(0);
    const seen = this.#scheduledRows.splice(0);
    if (notices.length + spent.length + seen.length > 0) await acknowledge(this.log.writer);
    await Promise.all([backend.mailbox?.remove(spent), backend.mailbox?.markSeen(seen)]);
    for (const id of [...spent, ...seen]) this.takenRows.delete(id);
    for (const notice of notices) backend.notices.publish(this.id, notice);
  }

  /** Takes back the tries that the end of the hold cuts short, unless the fault may be theirs. */
  async #leave(): Promise<void> {
    clearTimeout(this.buildTimer);
    const { writer } = this.log;
    const failure = writer.failure ?? (this.open.closed && { code: "session_closed" });
    const isBlameless = failure ? failure.code !== "session_closed" : !this.failure || this.hasFailedWith(this.failure);
    for (const [lane, dispatcher] of this.#dispatchers) {
      const id = dispatcher.stop();
      const { tries } = this.queue.lanes.get(lane) ?? {};
      if (id === undefined || !tries) continue;
      if (isBlameless && failure) this.lostLockNotes.push({ kind: "lockLost", lane, id });
      else if (isBlameless) this.queue.takeBack(lane, id);
      else if (!failure) this.queue.setTries(lane, { count: tries.count, problem: this.describe(this.failure) });
    }
    if (this.#dispatchers.size > 0) this.notices.push(CHANGED);
    if (!failure && (this.queue.hasNewOutcome || this.queue.rowsToRemove.length > 0)) await acknowledge(writer);
  }
}
