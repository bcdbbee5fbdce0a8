import { setTimeout as sleep } from "node:timers/promises";
import { AgentHarness } from "../core/harness.js";
import { AgentHarnessError } from "../core/ports/index.js";
import type { Session } from "../core/session.js";
import type { Host } from "./host.js";
import { LaneDispatcher, type SessionAccess } from "./lane-dispatcher.js";
import type { Equipped, OpenSession } from "./leases.js";
import type { StoredRequest } from "./postgres/inbox.js";
import { Wakeup } from "./wakeup.js";

const LONGEST_WAIT_MS = 60_000;
const BUILD_LIMIT_MS = 120_000;
/** How long a delivery gets to note its end. One that is stuck in `before_run` does not end when its harness closes. */
const DELIVERY_END_MS = 3000;

/** One worker's hold on a session, from taking its lock until no request can be moved any further. */
export class HeldSession implements SessionAccess {
  readonly #dispatchers = new Map<string, LaneDispatcher>();
  readonly #wakeup = new Wakeup();
  #news = false;
  #failure: unknown;
  /** Stops waiting for the application's function. */
  #abandon: ((why: string) => void) | undefined;

  constructor(
    private readonly host: Host,
    private readonly open: OpenSession,
  ) {}

  get session(): Session {
    return this.open.session;
  }

  /** The requests that it knows of and that still wait. */
  get numbers(): string[] {
    return [...this.#dispatchers.values()].flatMap((dispatcher) => dispatcher.numbers);
  }

  /** In how many seconds the session needs a worker again. Infinite if it needs none. */
  get dueIn(): number {
    return Math.min(...Array.from(this.#dispatchers.values(), (dispatcher) => dispatcher.dueIn));
  }

  /** A request has come, or the worker has begun to drain. */
  notify(): void {
    this.#news = true;
    this.#wakeup.signal();
    if (this.host.graceMs !== undefined) this.#abandon?.("The worker is draining.");
  }

  ended(error?: unknown): void {
    this.#failure ??= error;
    this.#wakeup.signal();
  }

  /** Delivers these requests and those that come meanwhile, and closes the harness. */
  async serve(requests: StoredRequest[]): Promise<void> {
    const dispatchers = this.#dispatchers;
    const deliveries = () => [...dispatchers.values()].flatMap((dispatcher) => dispatcher.deliveries);
    try {
      this.#take(requests);
      while (this.host.graceMs === undefined && !this.#failure) {
        if (this.#news) {
          this.#news = false;
          this.#take(await this.host.inbox.waiting(this.session.id, this.numbers));
        }
        for (const dispatcher of dispatchers.values()) await dispatcher.round();
        if (deliveries().length === 0 && !this.#wakeup.isSignalled) break;
        const wakeAt = Math.min(...Array.from(dispatchers.values(), (dispatcher) => dispatcher.wakeAt));
        await this.#wakeup.wait(Math.min(wakeAt - performance.now(), LONGEST_WAIT_MS));
      }
    } finally {
      await this.open.close(this.host.graceMs).finally(async () => {
        await Promise.race([Promise.all(deliveries()), sleep(DELIVERY_END_MS, undefined, { ref: false })]);
        for (const dispatcher of dispatchers.values()) dispatcher.release();
      });
    }
    if (this.#failure) throw this.#failure;
  }

  async harness(): Promise<AgentHarness> {
    if (!this.open.agent && this.host.graceMs !== undefined) throw new Error("The worker is draining.");
    const timer = setTimeout(() => this.#abandon?.("The harness function took over two minutes."), BUILD_LIMIT_MS);
    const abandoned = new Promise<never>((_, reject) => {
      this.#abandon = (why) => reject(new Error(why));
    });
    const agent = Promise.race([this.open.equip(() => this.#build()), abandoned]);
    return (await agent.finally(() => clearTimeout(timer))).harness;
  }

  async #build(): Promise<Equipped> {
    const made = await this.host.build(this.session, { secrets: this.host.db.storage.secrets ?? [] });
    const built = made instanceof AgentHarness ? { harness: made } : made;
    if (built?.harness?.session !== this.session) {
      const advice = "Return AgentHarness.create({ session, … }).";
      throw new AgentHarnessError(
        "invalid_argument",
        `The harness function gave no harness for its session. ${advice}`,
      );
    }
    built.harness.subscribe(({ type, lane }) => {
      if (type !== "message_end" && type !== "turn_end") return;
      for (const dispatcher of this.#dispatchers.values()) dispatcher.observe(type, lane).catch(() => {});
    });
    return built;
  }

  #take(requests: StoredRequest[]): void {
    for (const stored of requests) {
      const { lane } = stored.request;
      const dispatcher = this.#dispatchers.get(lane) ?? new LaneDispatcher(this.host, this, lane);
      this.#dispatchers.set(lane, dispatcher);
      dispatcher.add(stored);
    }
  }
}
