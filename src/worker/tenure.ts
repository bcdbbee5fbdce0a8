import { AgentHarness, AgentHarnessError, type Session } from "../entry/core.js";
import { Bell } from "./bell.js";
import { Courier, type Desk } from "./courier.js";
import type { Built, Host } from "./host.js";
import type { Letter } from "./inbox.js";

const LONGEST_WAIT_MS = 60_000;

/** One worker's hold on a session, from taking its lock until no request can be moved any further. */
export class Tenure implements Desk {
  readonly #couriers = new Map<string, Courier>();
  readonly #bell = new Bell();
  #news = false;
  #failure: unknown;
  #built: Promise<Built> | undefined;
  /** Stops waiting for the application's function. */
  #abandon: (() => void) | undefined;

  constructor(
    private readonly host: Host,
    readonly session: Session,
  ) {}

  /** The requests that it knows of and that still wait. */
  get numbers(): string[] {
    return [...this.#couriers.values()].flatMap((courier) => courier.numbers);
  }

  /** In how many seconds the session needs a worker again. Infinite if it needs none. */
  get dueIn(): number {
    return Math.min(...Array.from(this.#couriers.values(), (courier) => courier.dueIn));
  }

  /** A request has come, or the worker has begun to drain. */
  notify(): void {
    this.#news = true;
    this.#bell.ring();
    if (this.host.graceMs !== undefined) this.#abandon?.();
  }

  ended(error?: unknown): void {
    this.#failure ??= error;
    this.#bell.ring();
  }

  /** Delivers these requests and those that come meanwhile, and closes the harness. */
  async serve(letters: Letter[]): Promise<void> {
    const couriers = this.#couriers;
    const flights = () => [...couriers.values()].flatMap((courier) => courier.flights);
    try {
      this.#take(letters);
      while (this.host.graceMs === undefined && !this.#failure) {
        if (this.#news) {
          this.#news = false;
          this.#take(await this.host.inbox.waiting(this.session.id, this.numbers));
        }
        for (const courier of couriers.values()) await courier.round();
        if (flights().length === 0 && !this.#bell.rung) break;
        const wakeAt = Math.min(...Array.from(couriers.values(), (courier) => courier.wakeAt));
        await this.#bell.wait(Math.min(wakeAt - Date.now(), LONGEST_WAIT_MS));
      }
    } finally {
      const built = await this.#built?.catch(() => undefined);
      try {
        await built?.harness.close({ graceMs: this.host.graceMs });
      } finally {
        await Promise.all(flights());
        for (const courier of couriers.values()) courier.release();
        await built?.close?.();
      }
    }
    if (this.#failure) throw this.#failure;
  }

  async harness(): Promise<AgentHarness> {
    this.#built ??= new Promise((resolve, reject) => {
      this.#abandon = () => reject(new AgentHarnessError("harness_closed", "The worker is draining."));
      if (this.host.graceMs === undefined) this.#build().then(resolve, reject);
      else this.#abandon();
    });
    return (await this.#built).harness;
  }

  async #build(): Promise<Built> {
    const made = await this.host.build(this.session, { secrets: this.host.db.secrets });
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
      for (const courier of this.#couriers.values()) courier.observe(type, lane).catch(() => {});
    });
    return built;
  }

  #take(letters: Letter[]): void {
    for (const letter of letters) {
      const { lane } = letter.request;
      const courier = this.#couriers.get(lane) ?? new Courier(this.host, this, lane);
      this.#couriers.set(lane, courier);
      courier.add(letter);
    }
  }
}
