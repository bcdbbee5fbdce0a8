import { rpcError } from "../errors.js";
import { CALLBACKS, type NOTIFICATIONS } from "../protocol/callbacks.js";
import type { PROGRESS } from "../protocol/methods.js";
import { type ParamsOf, parseResult, type ResultOf } from "../protocol/table.js";
import type { Outbox } from "../wire/outbox.js";
import type { Execution } from "./execution.js";
import { plainAnswer } from "./port.js";

type Callbacks = typeof CALLBACKS;
export type Callback = keyof Callbacks;
export type CallbackParams<Name extends Callback> = ParamsOf<Callbacks[Name]>;
export type Answer<Name extends Callback> = ResultOf<Callbacks[Name]>;
type Report = Partial<ParamsOf<(typeof PROGRESS)["model/update"]> & ParamsOf<(typeof PROGRESS)["shell/output"]>>;

/** A request that the host has yet to answer. */
interface Waiting {
  name: Callback;
  sessionId?: string;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

const PORT_METHOD = /^(storage|fileSystem|shell|model|export|import)\//;

/** The program at the other end, as something that can be asked. */
export class Host {
  /** Told, before a request is given up for lost, which session it was for. */
  onLost: (sessionId: string) => void = () => {};
  /** The calls of the host's tools that are running, by `callId` and then session. */
  readonly calls = new Map<string, Execution>();
  /** The same, by an id that a later start of the call does not share. */
  readonly executions = new Map<number, Execution>();
  readonly #streams = new Map<number, (report: Report) => void>();
  readonly #waiting = new Map<unknown, Waiting>();
  #nextRequestId = 0;
  #lastId = 0;
  #isGone = false;

  constructor(readonly outbox: Outbox) {}

  get isGone(): boolean {
    return this.#isGone;
  }

  /** A number that no other handle, stream or watch has. */
  newId(): number {
    return ++this.#lastId;
  }

  /** Rejects with a `HostError`, `bad_answer` or `host_gone`. The signal of `work` sends `$/cancelRequest`. */
  async ask<Name extends Callback>(name: Name, params: CallbackParams<Name>, work?: { readonly signal: AbortSignal }) {
    const id = this.#nextRequestId++;
    const response = new Promise((resolve, reject) => {
      const waiting = { name, sessionId: (params as { sessionId?: string }).sessionId, resolve, reject };
      if (this.#isGone) return this.#lose(waiting);
      this.outbox.write({ id, method: name, params });
      this.#waiting.set(id, waiting);
      // A host with nothing else to answer is idle, and can work while the signal is made, which is slow.
      if (this.#waiting.size === 1) this.outbox.send();
    });
    const signal = work?.signal;
    const cancel = () => this.#waiting.has(id) && this.outbox.write({ method: "$/cancelRequest", params: { id } });
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    try {
      const answer = PORT_METHOD.test(name) ? plainAnswer(name, await response) : await response;
      const { value, problem } = parseResult(CALLBACKS[name], answer);
      if (problem) throw rpcError("bad_answer", `The host's answer to ${name} is not valid: ${problem}`);
      return value as Answer<Name>;
    } finally {
      signal?.removeEventListener("abort", cancel);
    }
  }

  /** Takes a response. False if no request with that id is waiting. */
  answered(id: unknown, result: unknown, error?: Error): boolean {
    const waiting = this.#waiting.get(id);
    if (error) waiting?.reject(error);
    else waiting?.resolve(result);
    return this.#waiting.delete(id);
  }

  notify<Name extends keyof typeof NOTIFICATIONS>(method: Name, params: ParamsOf<(typeof NOTIFICATIONS)[Name]>): void {
    if (!this.#isGone) this.outbox.write({ method, params });
  }

  /** Hears the progress that the host reports for as long as `work` lasts. */
  async stream<T>(hear: (report: Report) => void, work: (streamId: number) => Promise<T>): Promise<T> {
    const streamId = this.newId();
    this.#streams.set(streamId, hear);
    try {
      return await work(streamId);
    } finally {
      this.#streams.delete(streamId);
    }
  }

  report(report: Report & { streamId: number }): void {
    this.#streams.get(report.streamId)?.(report);
  }

  /** From now on nothing can be answered. */
  leave(): void {
    this.#isGone = true;
    const lost = [...this.#waiting.values()];
    this.#waiting.clear();
    for (const waiting of lost) this.#lose(waiting);
  }

  #lose({ name, sessionId, reject }: Waiting): void {
    // The session is cut first, so that this rejection is never stored as the result of a call.
    if (sessionId !== undefined) this.onLost(sessionId);
    reject(rpcError("host_gone", `The host closed the server's input, and so cannot answer ${name}.`));
  }
}

/** The key of a running call in {@link Host.calls}. */
export const callKey = (sessionId: string, callId: string) => `${callId} ${sessionId}`;
