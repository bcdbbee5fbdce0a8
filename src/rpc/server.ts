import type { Readable, Writable } from "node:stream";
import { checkFields } from "../core/ports/check.js";
import { invalidArgument, rpcError, toResponseError } from "./errors.js";
import { createHandlers, type Handlers } from "./handlers.js";
import { callKey, Host } from "./host/host.js";
import { HostPool } from "./pool.js";
import { METHODS, PROGRESS } from "./protocol/methods.js";
import { type ParamsOf, parseParams, type UntilCancelled } from "./protocol/table.js";
import { type SessionOptions, Sessions } from "./sessions.js";
import type { Envelope } from "./wire/envelope.js";
import type { Framing } from "./wire/framing.js";
import { Inbox } from "./wire/inbox.js";
import { Outbox } from "./wire/outbox.js";

/** How often a server whose input has ended checks that somebody still reads its output. */
const PING_MS = 1000;
/** How long a stopping server waits for a request that is stuck, as in an extension. */
const STUCK_MS = 1000;

/** Where a server talks, and what it adds to each session. */
export interface RpcOptions extends SessionOptions {
  input: Readable;
  /** It is never ended by the server. */
  output: Writable;
  /** Default: `headers`. */
  framing?: Framing;
  /** The lane of a request that names none. Default: `main`. */
  lane?: string;
}

/** A running server. */
export interface RpcServer {
  /** Resolves when it has stopped, its sessions are closed and its output is written. Rejects on the wrong framing. */
  readonly closed: Promise<void>;
  /** Stops now, and leaves open runs resumable. */
  close(): Promise<void>;
}

/** Serves the harness over JSON-RPC 2.0. Whoever can write to `input` can run any command. */
export function serveRpc(options: RpcOptions): RpcServer {
  checkFields("serveRpc", options, [
    "input",
    "output",
    "framing",
    "lane",
    "defaults",
    "codeFiles",
    "extensions",
    "tools",
    "sharedMcp",
  ]);
  const { problem } = parseParams(METHODS["session/open"], options.defaults);
  if (problem) throw invalidArgument(`The defaults of serveRpc are not valid: ${problem}`);
  return new Server(options);
}

class Server implements RpcServer {
  readonly closed: Promise<void>;
  readonly #outbox: Outbox;
  readonly #inbox: Inbox;
  readonly #host: Host;
  readonly #sessions: Sessions;
  readonly #pool: HostPool;
  readonly #handlers: Handlers;
  readonly #requests = new Set<Promise<unknown>>();
  /** What cancels each request, by its id. */
  readonly #cancels = new Map<unknown, () => void>();
  #stop!: (failure?: string) => void;
  #pinging: NodeJS.Timeout | undefined;

  constructor(options: RpcOptions) {
    this.#outbox = new Outbox(options.output, options.framing ?? "headers", () => {
      this.#leave();
      this.#stop();
    });
    this.#host = new Host(this.#outbox);
    this.#inbox = new Inbox(options.input, this.#outbox, {
      request: (request) => this.#start(request),
      response: (id, result, error) => this.#host.answered(id, result, error),
      progress: (method, params) => this.#progress(method, params),
      ended: (started) => this.#finish(started),
      failed: (message) => this.#stop(message),
    });
    this.#sessions = new Sessions(this.#host, options, () => Promise.allSettled(this.#requests));
    this.#pool = new HostPool(this.#host, this.#sessions, options);
    this.#handlers = createHandlers(this.#host, this.#sessions, this.#pool, options.lane);
    this.#host.onLost = (sessionId) => void this.#sessions.cut(sessionId);

    this.closed = new Promise<string | undefined>((resolve) => {
      this.#stop = resolve;
    }).then(async (failure) => {
      await this.#shutDown();
      if (failure) throw new Error(failure);
    });
    // Nobody need be listening.
    this.closed.catch(() => {});
  }

  close(): Promise<void> {
    this.#stop();
    return this.closed;
  }

  #start({ id, method, params }: Envelope & { method: string }): void {
    if (method === "$/cancelRequest" && id == null) {
      this.#cancels.get((params as Envelope | undefined)?.id)?.();
      return;
    }
    const cancelled = new Promise<void>((resolve) => id != null && this.#cancels.set(id, resolve));
    const refuse = () =>
      Promise.reject(rpcError("cancelled", "The wait was cancelled. The run goes on, unless you abort it."));
    const respond = (response: Envelope) => id != null && this.#outbox.write(response);
    const request = this.#handle(method === "lane/close" ? "session/close" : method, params, (work) =>
      Promise.race([work, cancelled.then(refuse)]),
    )
      .then((result) => respond({ id, result: result ?? null }))
      .catch((thrown) => respond({ id, error: toResponseError(thrown) }))
      .finally(() => {
        this.#cancels.delete(id);
        this.#requests.delete(request);
      });
    this.#requests.add(request);
  }

  async #handle(method: string, params: unknown, untilCancelled: UntilCancelled): Promise<unknown> {
    if (this.#progress(method, params)) return null;
    if (!Object.hasOwn(METHODS, method)) {
      const message = `There is no method ${JSON.stringify(method.slice(0, 100))}. \`belay rpc --schema\` lists them.`;
      throw rpcError("unknown_method", message);
    }
    const name = method as keyof Handlers;
    const { value, problem } = parseParams(METHODS[name], params);
    if (problem) throw rpcError("invalid_params", `Invalid parameters for ${method}: ${problem}`);
    return this.#handlers[name](value as never, untilCancelled);
  }

  /** Progress that is malformed or late has nobody to be refused to, and is dropped. */
  #progress(method: string, params: unknown): boolean {
    if (!Object.hasOwn(PROGRESS, method)) return false;
    const { value } = parseParams(PROGRESS[method as keyof typeof PROGRESS], params);
    if (value && method === "tool/update") {
      const { sessionId, callId, progress } = value as ParamsOf<(typeof PROGRESS)["tool/update"]>;
      this.#host.calls.get(callKey(sessionId, callId))?.ctx.update(progress);
    } else if (value) this.#host.report(value as never);
    return true;
  }

  /** Answers what has been sent, and then stops. If the host has died, a write fails, which stops it at once. */
  #finish(started: Promise<unknown>): void {
    this.#pinging = setInterval(() => this.#outbox.write({ method: "$/ping" }), PING_MS);
    this.#sessions.stopBeforeHostTools();
    this.#leave();
    void started
      .then(() => this.#pool.closeWorker())
      .then(() => this.#settled())
      .then(() => this.#stop());
  }

  /** The pool is interrupted first, so that what the host leaves unanswered is not stored as failed. */
  #leave(): void {
    this.#pool.interrupt();
    this.#host.leave();
  }

  async #settled(): Promise<void> {
    while (this.#requests.size > 0) await Promise.allSettled(this.#requests);
  }

  async #shutDown(): Promise<void> {
    clearInterval(this.#pinging);
    this.#inbox.stop();
    const cut = Promise.all([this.#sessions.cutAll(), this.#pool.close(0).catch(() => {})]);
    this.#leave();
    await cut;
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.#settled(), new Promise((resolve) => (timer = setTimeout(resolve, STUCK_MS)))]);
    clearTimeout(timer);
    await this.#outbox.flushed();
  }
}
