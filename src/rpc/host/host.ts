import { CancellationTokenSource, type Message, type MessageConnection } from "vscode-jsonrpc/node";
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
  readonly #outstanding = new Set<() => void>();
  #lastId = 0;
  #isGone = false;

  constructor(
    private readonly connection: MessageConnection,
    readonly outbox: Outbox,
  ) {}

  get isGone(): boolean {
    return this.#isGone;
  }

  /** A number that no other handle, stream or watch has. */
  newId(): number {
    return ++this.#lastId;
  }

  /** Rejects with `host_failed`, `bad_answer` or `host_gone`. `signal` sends `$/cancelRequest`. */
  async ask<Name extends Callback>(name: Name, params: CallbackParams<Name>, signal?: AbortSignal) {
    const source = signal && new CancellationTokenSource();
    const cancel = () => this.#isGone || source?.cancel();
    let lose = () => {};
    try {
      const answer = await new Promise((resolve, reject) => {
        lose = () => {
          // The session is cut first, so that this rejection is never stored as the result of a call.
          if ("sessionId" in params) this.onLost(params.sessionId as string);
          reject(rpcError("host_gone", `The host closed the server's input, and so cannot answer ${name}.`));
        };
        if (this.#isGone) return lose();
        this.#outstanding.add(lose);
        this.connection.sendRequest(name, params, ...(source ? [source.token] : [])).then(resolve, reject);
        signal?.addEventListener("abort", cancel);
        if (signal?.aborted) cancel();
      });
      const { value, problem } = parseResult(
        CALLBACKS[name],
        PORT_METHOD.test(name) ? plainAnswer(name, answer) : answer,
      );
      if (problem) throw rpcError("bad_answer", `The host's answer to ${name} is not valid: ${problem}`);
      return value as Answer<Name>;
    } finally {
      this.#outstanding.delete(lose);
      signal?.removeEventListener("abort", cancel);
    }
  }

  notify<Name extends keyof typeof NOTIFICATIONS>(method: Name, params: ParamsOf<(typeof NOTIFICATIONS)[Name]>): void {
    if (!this.#isGone) void this.outbox.write({ jsonrpc: "2.0", method, params } as Message);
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
    for (const lose of [...this.#outstanding]) lose();
  }
}

/** The key of a running call in {@link Host.calls}. */
export const callKey = (sessionId: string, callId: string) => `${callId} ${sessionId}`;
