import type { HarnessEvent } from "../core/session/events.js";
import { nextTick } from "../core/session/writer.js";
import type { Session } from "../core/session.js";
import { clone, digest } from "../core/values/json.js";
import { activityOf, type LaneHead, NO_HEADS, readHeads, type SessionSnapshot, viewOf } from "./heads.js";
import { CHANGED, type Notice, type Place } from "./notice.js";
import type { PoolConnection } from "./pool-connection.js";
import { Wakeup } from "./wakeup.js";

/** How long a run's holder gets to say how it stands, before it is taken for dead and the log is believed. */
const HOLDER_WAIT_MS = 1000;
const RETRY_MS = 1000;

/** An event of any lane or, after a gap in those, a snapshot that replaces all that came before. */
export type PoolEvent = HarnessEvent | { type: "snapshot"; snapshot: SessionSnapshot };

/** A snapshot, and the way to stop the events that follow it. */
export interface SessionWatch {
  snapshot: SessionSnapshot;
  unsubscribe(): void;
}

/** Follows a session from one holder to the next, and gives its listener each event once or else a new snapshot. */
export class SessionWatcher {
  readonly #notices: Notice[] = [];
  readonly #wakeup = new Wakeup();
  /** The place that the listener has reached, while it follows a holder. */
  #place: Place | undefined;
  /** The digest of the heads that the listener has, if no event has come since. */
  #known: string | undefined;
  #isOver = false;

  constructor(
    private readonly connection: PoolConnection,
    private readonly sessionId: string,
    private readonly listener: (event: PoolEvent) => unknown,
    private readonly withMessages: boolean,
  ) {}

  async start(): Promise<SessionWatch> {
    const { connection } = this;
    const hear = (notice: Notice) => {
      this.#notices.push(notice);
      this.#wakeup.signal();
    };
    const stop = connection.backend.notices.listen(this.sessionId, hear, true);
    const unsubscribe = () => {
      this.#isOver = true;
      this.#wakeup.signal();
      forget();
      stop();
    };
    const forget = connection.onClose(unsubscribe);
    try {
      const snapshot = (await this.#catchUp()) as SessionSnapshot;
      connection.assertOpen();
      // The caller has the snapshot before its listener has an event.
      nextTick(() => void this.#follow());
      return { snapshot, unsubscribe };
    } catch (error) {
      unsubscribe();
      throw error;
    }
  }

  async #follow(): Promise<void> {
    while (!this.#isOver) {
      const notice = this.#notices.shift();
      if (!notice) await this.#wakeup.wait();
      else if (notice.type === "event" && this.#isAt(notice)) this.#pass(notice);
      else if (notice.type !== "outcome") await this.#recover(notice);
    }
  }

  /** Sends a snapshot if the listener has missed something. It outlasts a restart of the database. */
  async #recover(notice: Notice): Promise<void> {
    try {
      if (notice.type !== "heads" && !this.#notices.some(({ type }) => type === "heads")) {
        this.connection.backend.notices.askToShow(this.sessionId);
      }
      const snapshot = await (notice.type === "heads" ? this.#moveTo(notice.lanes, notice) : this.#catchUp());
      if (snapshot) this.#tell({ type: "snapshot", snapshot });
    } catch {
      this.#place = this.#known = undefined;
      await this.#wakeup.wait(RETRY_MS);
      this.#notices.push(CHANGED);
    }
  }

  /** Takes the heads from the session's holder, who has been asked for them, or else from the log. */
  async #catchUp(): Promise<SessionSnapshot | undefined> {
    const isHeads = (notice: Notice) => notice.type === "heads";
    const stored = (await this.connection.read(this.sessionId, readHeads)) ?? NO_HEADS;
    const isAtWork = stored.some((head) => head.operation && activityOf(head) !== "suspended");
    const deadline = performance.now() + (isAtWork ? HOLDER_WAIT_MS : 0);
    while (!this.#notices.some(isHeads) && performance.now() < deadline && !this.#isOver) {
      await this.#wakeup.wait(deadline - performance.now());
    }
    const heads = this.#notices.find(isHeads);
    // What came before the heads is in them, but a listener that has missed nothing still gets it as events.
    const earlier = this.#notices.splice(0, heads ? this.#notices.indexOf(heads) + 1 : Infinity);
    for (const notice of earlier) if (notice.type === "event" && this.#isAt(notice)) this.#pass(notice);
    // The log may have been read before what these notices tell of.
    if (!heads && earlier.length > 0) this.#notices.push(CHANGED);
    return this.#moveTo(heads?.lanes ?? stored, heads);
  }

  /** Gives a snapshot of these heads, unless the listener is there already. */
  async #moveTo(heads: readonly LaneHead[], place: Place | undefined): Promise<SessionSnapshot | undefined> {
    const { sessionId } = this;
    const known = digest(heads);
    const isThere = known === this.#known || (place !== undefined && this.#isAt(place));
    this.#place = place && { hold: place.hold, position: place.position };
    this.#known = known;
    if (isThere) return undefined;
    const views = (from: readonly LaneHead[], session?: Session) =>
      Promise.all(from.map((head) => viewOf(head, session)));
    const lanes = await (this.withMessages
      ? this.connection.read(sessionId, (session) => views(heads, session))
      : views(heads));
    return { sessionId, lanes: clone(lanes ?? (await views(NO_HEADS))) };
  }

  #isAt({ hold, position }: Place): boolean {
    return this.#place?.hold === hold && this.#place.position === position;
  }

  #pass({ hold, position, event }: Place & { event: HarnessEvent }): void {
    this.#place = { hold, position: position + 1 };
    this.#known = undefined;
    this.#tell(clone(event));
  }

  /** What a listener throws harms nothing, as with a harness. */
  #tell(event: PoolEvent): void {
    if (!this.#isOver) (async () => this.listener(event))().catch(() => {});
  }
}
