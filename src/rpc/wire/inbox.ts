import { finished, type Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { HostError, rpcError } from "../errors.js";
import { type Envelope, type Flaw, identify, parseEnvelope } from "./envelope.js";
import { Decoder, framingOf, MAX_MESSAGE_BYTES } from "./framing.js";
import type { Outbox } from "./outbox.js";

/** What a waiting request costs besides its bytes. */
const OVERHEAD_BYTES = 512;

/** Who hears of what comes. */
export interface InboxListener {
  /** Starts a request or, without an id, a notification. */
  request(request: Envelope & { method: string }): void;
  /** Takes the response to a request of the server's. False if none with that id is waiting. */
  response(id: Envelope["id"], result: unknown, error?: Error): boolean;
  /** Takes a report of progress. False if the method is not one. */
  progress(method: string, params: unknown): boolean;
  /** The input has ended. `started` resolves when every request in it has been started. */
  ended(started: Promise<unknown>): void;
  /** Nothing that the host sends can be understood. */
  failed(message: string): void;
}

/**
 * All that comes from the host. Requests start one by one, while the outbox has room for their answers. Responses and
 * progress overtake them, so that a host which is busy writing one is never deadlocked.
 */
export class Inbox {
  #queue: Promise<unknown> = Promise.resolve();
  #queuedBytes = 0;
  #isStopped = false;

  constructor(
    private readonly input: Readable,
    private readonly outbox: Outbox,
    private readonly listener: InboxListener,
  ) {
    const decoder = new Decoder(
      this.outbox.framing,
      (body) => this.#take(body),
      (code, message, head) => this.#reject({ code, message, ...(head && identify(head)) }),
    );
    this.input.once("data", (start: Buffer | string) => this.#checkFraming(Buffer.from(start)));
    this.input.on("data", (chunk: Buffer | string) => {
      if (!this.#isStopped) decoder.push(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
    });
    finished(this.input, { writable: false }, () => {
      if (this.#isStopped) return;
      decoder.end();
      this.listener.ended(this.#queue);
    });
  }

  /** Takes and starts nothing more. */
  stop(): void {
    this.#isStopped = true;
    this.input.pause();
  }

  #take(body: Buffer): void {
    const parsed = parseEnvelope(body);
    if ("flaw" in parsed) {
      this.#reject(parsed.flaw);
      return;
    }
    const { id, method, params, result, error } = parsed.envelope;
    if (method === undefined) this.listener.response(id, result, error && new HostError(error.message, error.data));
    else if (id != null || !this.listener.progress(method, params)) {
      this.#enqueue(body.length, () => this.listener.request({ id, method, params }));
    }
  }

  #checkFraming(start: Buffer): void {
    const spoken = framingOf(start.toString("utf8", 0, 64));
    if (!spoken || spoken === this.outbox.framing) return;
    const message = `Wrong framing: expected ${this.outbox.framing}. Start the server ${spoken === "lines" ? "with" : "without"} --framing lines.`;
    // A host that starts this way can read only its own framing.
    this.outbox.framing = spoken;
    this.#answer({ code: "wrong_framing", message, ...identify(start) });
    this.stop();
    this.listener.failed(message);
  }

  #reject(flaw: Flaw): void {
    const wasAwaited =
      flaw.isResponse !== false && this.listener.response(flaw.id, null, rpcError("bad_answer", flaw.message));
    this.#enqueue(0, () => this.#answer({ ...flaw, isResponse: flaw.isResponse ?? wasAwaited }));
  }

  #answer({ code, message, id, isResponse }: Flaw): void {
    // A response's id is one of ours, and would be taken for one of the host's own.
    const known = isResponse || code === "invalid_json" ? undefined : id;
    this.outbox.write({ id: known ?? null, error: rpcError(code, message) });
  }

  #enqueue(bytes: number, start: () => void): void {
    this.#queuedBytes += bytes + OVERHEAD_BYTES;
    if (this.#queuedBytes > MAX_MESSAGE_BYTES) this.input.pause();
    this.#queue = this.#queue.then(async () => {
      if (this.outbox.isFull) await this.outbox.room();
      if (this.#isStopped) return;
      start();
      // An answer that is ready at once must reach the outbox before the next request asks for room.
      await nextTurn();
      this.#queuedBytes -= bytes + OVERHEAD_BYTES;
      if (this.#queuedBytes <= MAX_MESSAGE_BYTES && !this.#isStopped) this.input.resume();
    });
  }
}
