import type { Server } from "../../adapters/storage/postgres/server.js";
import { CHANGED, isForWatchers, type Notice, Notices } from "../notice.js";
import { Channel } from "./channel.js";
import { WatchedLogs } from "./watched-logs.js";

/** A watch is announced again this often, and forgotten after three times as long, in case its process has died. */
const RENEW_MS = 10_000;
/** Every process hears every outcome, so a longer one is left for its waiters to read from the log. */
const LONGEST_TEXT = 16_000;

/** How long a deletion asks for its session, and how long the workers leave it alone if they hear no more of it. */
export const DROP_LIMIT_MS = 10_000;

/** What the processes of a pool tell each other. */
type Message =
  | { kind: "notice"; session: string; notice: Notice }
  // `watch` asks to be shown the session; `renew` only says that the watch goes on.
  | { kind: "watch" | "renew" | "unwatch" | "mail" | "drop" | "dropped"; session: string }
  // `jobs`: there are new ones. `hello`: a worker has joined. `gap`: the sender was cut off for a while.
  | { kind: "jobs" | "hello" | "gap" };

/** What this process's worker is asked to do, by this process or another. */
export interface WorkerCalls {
  /** There are new jobs. */
  wake(): void;
  /** A session has a new request, or without one, any may have. */
  mail(session?: string): void;
  /** A session is being deleted, and must be left alone until it has been `dropped`. */
  drop(session: string): void;
  dropped(session: string): void;
}

/** The processes of a pool, this one included: who listens to which session, and what they ask of each other's workers. */
export class Peers extends Notices {
  worker: WorkerCalls | undefined;
  readonly #channel: Channel<Message>;
  /** By session, the other processes that watch it, and when each last said so. */
  readonly #watchers = new Map<string, Map<string, number>>();
  readonly #watchedHere: WatchedLogs;
  #renewing: NodeJS.Timeout | undefined;

  constructor(server: Server, channel: string) {
    super();
    this.#watchedHere = new WatchedLogs(server, (session) => this.#tellListeners(session, CHANGED));
    this.#channel = new Channel(server.url, channel, {
      onMessage: (message, sender) => this.#receive(message, sender),
      onGap: () => this.tellAll({ kind: "gap" }),
    });
  }

  async connect(): Promise<void> {
    await this.#channel.connect();
    this.#renewing = setInterval(() => this.#renew(), RENEW_MS).unref();
  }

  /** Makes this process a worker, which must know what is being watched. */
  join(worker: WorkerCalls): void {
    this.worker = worker;
    this.#channel.send({ kind: "hello" });
  }

  override isWatched(session: string): boolean {
    return this.#watchers.has(session) || super.isWatched(session);
  }

  override publish(session: string, notice: Notice): void {
    const message = { kind: "notice", session, notice } as const;
    const isLong = notice.type === "outcome" && notice.outcome.text.length > LONGEST_TEXT;
    if (isLong) this.#channel.send({ ...message, notice: CHANGED });
    else if (!isForWatchers(notice) || this.#watchers.has(session)) this.#channel.send(message);
    this.#tellListeners(session, notice);
  }

  override listen(session: string, hear: (notice: Notice) => void, watch = false): () => void {
    if (watch) this.#watchedHere.add(session);
    const stop = super.listen(session, hear, watch);
    return () => {
      stop();
      const wasLast = watch && !super.isWatched(session) && this.#watchedHere.remove(session);
      if (wasLast) this.#channel.send({ kind: "unwatch", session });
    };
  }

  override askToShow(session: string): void {
    this.#channel.send({ kind: "watch", session });
    super.askToShow(session);
  }

  close(): Promise<void> {
    clearInterval(this.#renewing);
    this.#watchedHere.close();
    return this.#channel.close();
  }

  /** Tells every process, this one included. */
  tellAll(message: Message): void {
    this.#channel.send(message);
    this.#receive(message, "");
  }

  #receive(message: Message, sender: string): void {
    switch (message.kind) {
      case "notice":
        this.#tellListeners(message.session, message.notice);
        break;
      case "watch":
      case "renew": {
        const watchers = this.#watchers.get(message.session) ?? new Map<string, number>();
        const mustShow = message.kind === "watch" || !watchers.has(sender);
        this.#watchers.set(message.session, watchers.set(sender, performance.now()));
        if (mustShow) this.show?.(message.session);
        break;
      }
      case "unwatch":
        this.#forget(message.session, sender);
        break;
      case "mail":
        this.worker?.mail(message.session);
        this.worker?.wake();
        break;
      case "drop":
      case "dropped":
        this.worker?.[message.kind](message.session);
        break;
      case "jobs":
        this.worker?.wake();
        break;
      case "hello":
        this.#renew();
        break;
      case "gap":
        this.worker?.mail();
        for (const session of this.sessions) this.#tellListeners(session, CHANGED);
        for (const session of this.#watchedHere.sessions) this.askToShow(session);
        break;
      default:
        message satisfies never;
    }
  }

  #tellListeners(session: string, notice: Notice): void {
    if (isForWatchers(notice)) this.#watchedHere.heardFrom(session);
    super.publish(session, notice);
  }

  #renew(): void {
    for (const session of this.#watchedHere.sessions) this.#channel.send({ kind: "renew", session });
    const stale = performance.now() - 3 * RENEW_MS;
    for (const [session, watchers] of this.#watchers) {
      for (const [sender, heardAt] of watchers) if (heardAt < stale) this.#forget(session, sender);
    }
  }

  #forget(session: string, sender: string): void {
    const watchers = this.#watchers.get(session);
    watchers?.delete(sender);
    if (watchers?.size === 0) this.#watchers.delete(session);
  }
}
