import { Wakeup } from "../pool/wakeup.js";
import { PRIVATE } from "./errors.js";

/** Proxies close a connection that is silent for long. */
const HEARTBEAT_MS = 15_000;
/** A write to a socket costs more than all else, and nobody sees text come faster than this. */
const GATHER_MS = 40;
const encoder = new TextEncoder();

/** One server-sent event. */
export const frame = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;

/**
 * A response of server-sent events that is made only as fast as it is read. Its maker says when there is news, and is
 * asked for it when the connection has room, so what a slow reader has missed piles up nowhere.
 */
export class EventStream {
  readonly #news = new Wakeup();
  readonly #over = new AbortController();
  #isLast = false;
  #sentAt = -Infinity;
  #gathering: ReturnType<typeof setTimeout> | undefined;

  /** `request` ends it when the client leaves. */
  constructor(private readonly request: Request) {}

  /** Fires when the response has ended, for whatever reason. */
  get signal(): AbortSignal {
    return this.#over.signal;
  }

  /** Has `release` called when the response has ended, or at once if it has. */
  onEnd(release: () => void): void {
    if (this.signal.aborted) release();
    else this.signal.addEventListener("abort", release);
  }

  readonly announce = (): void => {
    clearTimeout(this.#gathering);
    this.#gathering = undefined;
    this.#news.signal();
  };

  /** Announces a piece of text. Those that follow closely on a write go out together. */
  announceSoon(): void {
    if (this.#gathering) return;
    const ms = this.#sentAt + GATHER_MS - performance.now();
    if (ms > 0) this.#gathering = setTimeout(this.announce, Math.ceil(ms));
    else this.announce();
  }

  /** Ends the response after what is taken next, or is being taken. */
  readonly finish = (): void => {
    this.#isLast = true;
    this.announce();
  };

  /** Releases what the response holds. */
  readonly end = (): void => {
    this.#over.abort();
    this.announce();
  };

  /** `take` gives the frames that are due, if any. */
  respond(take: () => string | Promise<string>, headers?: Record<string, string>): Response {
    const gone = this.request.signal;
    gone.addEventListener("abort", this.end, { signal: this.signal });
    if (gone.aborted) this.end();
    // The first pull sends something in any case, so that the headers go out.
    const silenceLeft = () => Math.max(0, this.#sentAt + HEARTBEAT_MS - performance.now());
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
      let text = "";
      do {
        await this.#news.wait(silenceLeft());
        if (this.signal.aborted) return controller.close();
        text = await take();
      } while (!text && !this.#isLast && silenceLeft() > 0);
      this.#sentAt = performance.now();
      controller.enqueue(encoder.encode(text || ":\n\n"));
      if (!this.#isLast) return;
      controller.close();
      this.end();
    };
    const failing = (error: unknown) => {
      this.end();
      throw error;
    };
    this.announce();
    const body = new ReadableStream<Uint8Array>(
      { pull: (controller) => pull(controller).catch(failing), cancel: this.end },
      { highWaterMark: 0 },
    );
    // The last two keep nginx and compressing servers from holding events back.
    const unbuffered = { "x-accel-buffering": "no", "cache-control": "no-store, no-transform" };
    return new Response(body, {
      headers: { "content-type": "text/event-stream", ...PRIVATE, ...unbuffered, ...headers },
    });
  }
}
