import { finished, type Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { AbstractMessageReader, type DataCallback, type Disposable, type MessageReader } from "vscode-jsonrpc/node";
import { isObject } from "../../core/ports/is-object.js";
import { errorCodeOf, rpcError } from "../errors.js";
import { type Envelope, type Flaw, identify, isId, parseEnvelope } from "./envelope.js";
import { Decoder, framingOf, MAX_MESSAGE_BYTES } from "./framing.js";
import type { Outbox } from "./outbox.js";

/** What a waiting request costs besides its bytes. */
const OVERHEAD_BYTES = 512;

/** Who hears of what is not a request or a response. */
export interface InboxListener {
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
export class Inbox extends AbstractMessageReader implements MessageReader {
  #deliver: DataCallback = () => {};
  #queue: Promise<unknown> = Promise.resolve();
  #queuedBytes = 0;
  #isStopped = false;

  constructor(
    private readonly input: Readable,
    private readonly outbox: Outbox,
    private readonly listener: InboxListener,
  ) {
    super();
  }

  listen(deliver: DataCallback): Disposable {
    this.#deliver = deliver;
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
    return { dispose: () => this.stop() };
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
    const { envelope } = parsed;
    const { id, method, params } = envelope;
    if (method === undefined) this.#respond(envelope);
    else if (id != null || !this.listener.progress(method, params)) {
      if (method === "$/cancelRequest" && !(isObject(params) && isId(params.id))) return;
      // The connection takes a null id for a notification's absent one.
      this.#enqueue(body.length, () => this.#deliver({ ...envelope, id: id ?? undefined } as Envelope));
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

  #respond({ id, result, error }: Envelope): void {
    if (!this.outbox.unanswered.delete(id)) return;
    // Whatever number the host chose, it must not pass for one of the connection's own.
    const failure = error && { code: errorCodeOf("host_failed"), message: error.message, data: error.data };
    this.#deliver({ jsonrpc: "2.0", id, ...(failure ? { error: failure } : { result }) } as Envelope);
  }

  #reject(flaw: Flaw): void {
    const isResponse = flaw.isResponse ?? this.outbox.unanswered.has(flaw.id);
    if (isResponse && this.outbox.unanswered.delete(flaw.id)) {
      this.#deliver({ jsonrpc: "2.0", id: flaw.id, error: rpcError("bad_answer", flaw.message).toJson() } as Envelope);
    }
    this.#enqueue(0, () => this.#answer({ ...flaw, isResponse }));
  }

  #answer({ code, message, id, isResponse }: Flaw): void {
    // A response's id is one of ours, and would be taken for one of the host's own.
    const known = isResponse || code === "invalid_json" ? undefined : id;
    void this.outbox.write({ jsonrpc: "2.0", id: known ?? null, error: rpcError(code, message).toJson() } as Envelope);
  }

  #enqueue(bytes: number, start: () => void): void {
    this.#queuedBytes += bytes + OVERHEAD_BYTES;
    if (this.#queuedBytes > MAX_MESSAGE_BYTES) this.input.pause();
    this.#queue = this.#queue.then(async () => {
      if (this.outbox.isFull) await this.outbox.room();
      if (this.#isStopped) return;
      start();
      // The connection starts a request in the next turn of the event loop.
      await nextTurn();
      this.#queuedBytes -= bytes + OVERHEAD_BYTES;
      if (this.#queuedBytes <= MAX_MESSAGE_BYTES && !this.#isStopped) this.input.resume();
    });
  }
}
