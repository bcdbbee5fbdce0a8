import type { Writable } from "node:stream";
import type { PoolEvent } from "../../pool/watch.js";
import type { Envelope } from "./envelope.js";
import { encode, type Framing } from "./framing.js";

/** Above this many unsent characters the outbox is full, and whatever would add to it waits. */
const HIGH_WATER = 4 * 1024 * 1024;
/** How long a delta waits for others to join it. */
const MERGE_MS = 4;

/** The parameters of a notification that carries an event. */
export interface EventParams {
  sessionId: string;
  watchId?: number;
  event: PoolEvent;
}

/** All that goes to the host, in order. It merges deltas, and knows when the host has fallen behind. */
export class Outbox {
  #batch = "";
  #unsent = 0;
  /** Deltas that can still grow, each the last event of its lane. */
  readonly #deltas = new Map<string, { method: string; params: EventParams; piece: { type: string; delta: string } }>();
  #timer: NodeJS.Timeout | undefined;
  #waiting: (() => void)[] = [];
  #isBroken = false;

  constructor(
    private readonly output: Writable,
    public framing: Framing,
    onBroken: () => void,
  ) {
    const broken = () => {
      this.#isBroken = true;
      this.#wake();
      onBroken();
    };
    output.on("error", broken).on("close", broken);
  }

  get isFull(): boolean {
    return this.#unsent > HIGH_WATER && !this.#isBroken;
  }

  /** Resolves when the outbox is not full. */
  async room(): Promise<void> {
    while (this.isFull) await this.#progress();
  }

  /** Resolves when the host has been handed everything, or is gone. */
  async flushed(): Promise<void> {
    this.#releaseDeltas();
    while (this.#unsent > 0 && !this.#isBroken) await this.#progress();
  }

  write(message: Envelope): void {
    this.#releaseDeltas();
    this.#add(message);
  }

  event(method: string, params: EventParams): void {
    const { event } = params;
    // Progress is never stored and nothing slows its source, so a host that is far behind goes without.
    if (event.type === "tool_update" && this.isFull) return;
    if (event.type !== "message_update") {
      this.write({ method, params });
      return;
    }
    const key = `${params.watchId} ${event.lane.length} ${event.lane}${params.sessionId}`;
    const last = this.#deltas.get(key)?.piece;
    if (last?.type === event.assistantMessageEvent.type) {
      last.delta += event.assistantMessageEvent.delta;
      return;
    }
    if (last) this.#releaseDeltas();
    // Other listeners hold the same event.
    const piece = { ...event.assistantMessageEvent };
    this.#deltas.set(key, { method, params: { ...params, event: { ...event, assistantMessageEvent: piece } }, piece });
    this.#timer ??= setTimeout(() => this.room().then(() => this.#releaseDeltas()), MERGE_MS);
  }

  #releaseDeltas(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    for (const { method, params } of this.#deltas.values()) this.#add({ method, params });
    this.#deltas.clear();
  }

  /** Messages that arise together leave in one write. */
  #add(message: Envelope): void {
    if (this.#isBroken) return;
    const frame = encode(this.framing, JSON.stringify({ jsonrpc: "2.0", ...message }));
    if (!this.#batch) process.nextTick(() => this.send());
    this.#batch += frame;
    this.#unsent += frame.length;
    if (this.#batch.length > HIGH_WATER) this.send();
  }

  /** Writes what has been gathered, without waiting for the end of the tick. */
  send(): void {
    const { length } = this.#batch;
    if (length === 0) return;
    const batch = this.#batch;
    this.#batch = "";
    this.output.write(batch, () => {
      this.#unsent -= length;
      this.#wake();
    });
  }

  #progress(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }
}
