import type { Host } from "./host/host.js";
import type { EventParams } from "./wire/outbox.js";

type Event = EventParams["event"];
type Begin<Snapshot> = (listener: (event: Event) => void) => Promise<{ snapshot: Snapshot; unsubscribe(): void }>;

/** A host's watches, whose events it gets as the notification `method`. */
export class Watches {
  readonly #ends = new Map<number, () => void>();

  constructor(
    private readonly host: Host,
    private readonly method: "watch/event" | "pool/event",
  ) {}

  /** An event never overtakes the response that holds its snapshot. */
  async add<Snapshot>(sessionId: string, begin: Begin<Snapshot>) {
    const watchId = this.host.newId();
    const send = (event: Event) => this.host.outbox.event(this.method, { sessionId, watchId, event });
    let early: Event[] | undefined = [];
    const { snapshot, unsubscribe } = await begin((event) => (early ? early.push(event) : send(event)));
    this.#ends.set(watchId, unsubscribe);
    setImmediate(() => {
      early?.forEach(send);
      early = undefined;
    });
    return { watchId, snapshot };
  }

  remove(watchId: number): void {
    this.#ends.get(watchId)?.();
    this.#ends.delete(watchId);
  }
}
