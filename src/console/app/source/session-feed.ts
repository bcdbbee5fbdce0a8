import { signal } from "@preact/signals";
import type { PoolEvent } from "../../../pool/watch.js";
import { Drafts } from "../model/drafts.js";
import { SessionModel } from "../model/session-model.js";
import { repeat } from "./repeat.js";
import type { Source, SourceError } from "./source.js";

const RECONNECT_MS = 700;
/** For what no event announces, such as a queued prompt, a deletion, or a writer that is in no pool. */
const POLL_MS = 2000;

export type FeedState =
  { phase: "loading"; fraction: number } | { phase: "missing" } | { phase: "ready"; model: SessionModel };

/**
 * Keeps one session up to date. All that is stored comes from the log, and events only say when to read on, so a gap in
 * them loses nothing. They alone carry the text of a reply in flight.
 */
export class SessionFeed {
  /** A new object after each change to the model. */
  readonly state = signal<FeedState>({ phase: "loading", fraction: 0 });
  readonly error = signal<SourceError | undefined>(undefined);
  /** Likewise, at most once a frame. */
  readonly inFlight = signal({ drafts: new Drafts() });
  #model = new SessionModel();
  #reading: Promise<void> = Promise.resolve();
  #isReadDue = false;
  #isDrawDue = false;
  #isOver = false;

  constructor(
    private readonly source: Source,
    readonly sessionId: string,
  ) {}

  /** Follows the session until the returned function is called. */
  follow(): () => void {
    const { source, sessionId } = this;
    if (!source.isLive) {
      void this.read();
      return () => {};
    }
    const stopPolling = repeat(
      () => this.read(),
      () => POLL_MS,
    );
    const stopWatching = repeat(
      async (stopped) => document.hidden || source.watch(sessionId, (event) => this.#hear(event), stopped),
      () => RECONNECT_MS * (1 + Math.random()),
    );
    return () => {
      this.#isOver = true;
      stopPolling();
      stopWatching();
    };
  }

  /** Reads the log to its end. Calls that come during one read share the next. */
  read(): Promise<void> {
    if (this.#isReadDue) return this.#reading;
    this.#isReadDue = true;
    this.#reading = this.#reading.then(async () => {
      this.#isReadDue = false;
      this.error.value = await this.#readToEnd().then(
        () => undefined,
        (error) => error,
      );
    });
    return this.#reading;
  }

  async #readToEnd(): Promise<void> {
    while (!this.#isOver) {
      const model = this.#model;
      const page = await this.source.log(this.sessionId, model.after);
      if (!page || (model.after > 0 && page.createdAt !== model.createdAt)) {
        this.#model = new SessionModel();
        if (page) continue;
        if (this.state.peek().phase !== "missing") this.state.value = { phase: "missing" };
        return;
      }
      const hasChanged = model.add(page);
      const isWhole = page.after >= page.end;
      const isShown = this.state.peek().phase === "ready";
      if (!isWhole && !isShown) this.state.value = { phase: "loading", fraction: page.after / page.end };
      else if (hasChanged || !isShown) this.state.value = { phase: "ready", model };
      if (isWhole) return;
    }
  }

  #hear(event: PoolEvent): void {
    const { drafts } = this.inFlight.peek();
    drafts.hear(event);
    if (event.type !== "message_update" && event.type !== "tool_update") void this.read();
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.inFlight.value = { drafts };
    });
  }
}
