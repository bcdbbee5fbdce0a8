import type { BelayError } from "../ports/index.js";
import type { Writer } from "../session/writer.js";
import type { ResolvedOptions } from "../setup/options.js";
import type { Operation } from "../state/state.js";
import type { Action, Gate, Injection } from "./gate.js";
import { Aborted } from "./interruptions.js";
import type { Interrupt, Lifetime } from "./lifetime.js";
import { mustSync, type Next } from "./sync.js";
import { Task } from "./task.js";

/** How long an abort waits for an effect whose result is worth having. */
const ABORT_GRACE_MS = 1000;

/**
 * What an abort or a close does to an effect in flight. `abandon` stops waiting for it at once. The others are waited
 * for through a grace period: `signal` is told of an abort at the start of that, and `finish` only at its end.
 */
export type OnInterrupt = "abandon" | "signal" | "finish";

/** What the effects of all a harness's lanes share. */
export interface EffectsHost {
  writer: Writer;
  lifetime: Lifetime;
  options: Pick<ResolvedOptions, "manual" | "pauseAll">;
}

type Work<T> = (task: Task, injection?: Injection) => T | Promise<T>;

/** Calls a function that may throw, or return a value or a promise. */
export function promiseOf<Argument, T>(call: (argument: Argument) => T | Promise<T>, argument: Argument): Promise<T> {
  try {
    return Promise.resolve(call(argument));
  } catch (thrown) {
    return Promise.reject(thrown);
  }
}

/**
 * The boundary between an operation and the outside world. It commits what was written before the effect starts,
 * parks in manual drive, and stops waiting when the operation is aborted or the harness closes.
 */
export class Effects {
  readonly #waiting = new Set<(why: Interrupt) => void>();
  #interrupt: Interrupt | undefined;

  constructor(
    private readonly host: EffectsHost,
    private readonly lane: string,
    private readonly op: Pick<Operation, "aborting">,
    private readonly gate: Gate,
  ) {}

  /** Why the harness has stopped, if it has. */
  get ended(): BelayError | undefined {
    return this.host.lifetime.ended;
  }

  /** Whether the harness is closing with a grace period, and can still write. */
  get isClosing(): boolean {
    return this.#interrupt === "close";
  }

  /** A boundary for tidying up after an abort, which this one would not let start. */
  afterAbort(): Effects {
    return new Effects(this.host, this.lane, this.op, this.gate);
  }

  interrupt(why: Interrupt): void {
    if (this.#interrupt !== "halt") this.#interrupt = why;
    for (const stop of [...this.#waiting]) stop(why);
  }

  /** Throws if nothing new may start. */
  assertActive(): void {
    this.host.lifetime.assertRunning();
    if (this.op.aborting) throw new Aborted();
  }

  /** Stores what was written, as firmly as what comes next needs. */
  commitBefore(next: Next): Promise<void> {
    const { writer, options } = this.host;
    const sync = mustSync(next);
    if (!options.pauseAll || this.op.aborting || !(sync || writer.dirty)) return writer.commit(sync);
    return this.#park({ type: "storage_write", lane: this.lane, sync }, () => writer.commit(sync));
  }

  /** Has an effect, once its intent is stored. */
  async perform<T>(action: Action & Next, onInterrupt: OnInterrupt, work: Work<T>): Promise<T> {
    await this.commitBefore(action);
    // A tool whose intent is stored counts as running: were a close to stop it here, it would be left uncertain.
    if (onInterrupt === "abandon" || this.#interrupt === "halt") this.assertActive();
    else if (this.op.aborting && action.type !== "hook") throw new Aborted();
    const { manual, pauseAll } = this.host.options;
    const isCall = action.type === "provider_request" || action.type === "tool_call";
    if (!manual || !(isCall || pauseAll) || this.op.aborting) return this.wait(work, onInterrupt);
    return this.#park(action, (injection) => this.wait((task) => work(task, injection), onInterrupt));
  }

  sleep(ms: number): Promise<void> {
    return this.perform({ type: "timer", lane: this.lane, ms }, "abandon", (task, injection) => {
      return new Promise((resolve) => {
        const timer = setTimeout(resolve, injection ? 0 : ms);
        task.onEnd = () => clearTimeout(timer);
      });
    });
  }

  /** Waits for code that is not ours, for only as long as `onInterrupt` allows after an interrupt. */
  wait<T>(work: Work<T>, onInterrupt: OnInterrupt = "abandon"): Promise<T> {
    return new Promise((resolve, reject) => {
      const task = new Task();
      let grace: ReturnType<typeof setTimeout> | undefined;
      const end = () => {
        task.over = true;
        task.onEnd?.();
        clearTimeout(grace);
        this.#waiting.delete(stop);
      };
      const abandon = () => {
        end();
        reject(this.ended ?? new Aborted(true));
        task.cancel();
      };
      const stop = (why: Interrupt) => {
        if (onInterrupt === "abandon" || why === "halt") return abandon();
        if (why === "close") return;
        grace ??= setTimeout(abandon, ABORT_GRACE_MS);
        if (onInterrupt === "signal") task.cancel();
      };
      this.#waiting.add(stop);
      promiseOf(work, task).then(
        (value) => {
          end();
          resolve(value);
        },
        (thrown) => {
          end();
          reject(thrown);
        },
      );
      if (this.#interrupt) stop(this.#interrupt);
    });
  }

  #park<T>(action: Action, perform: (injection?: Injection) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const stop = () => {
        this.#waiting.delete(stop);
        withdraw();
        // The lane has yet to see the abort at its next boundary, and a write is still wanted.
        if (!this.ended && (action.type === "storage_write" || action.type === "hook")) resolve(perform());
        else reject(this.ended ?? new Aborted());
      };
      const withdraw = this.gate.park({
        action,
        release: async (injection) => {
          // An abort interrupts only once it is stored.
          if (this.op.aborting) return stop();
          this.#waiting.delete(stop);
          withdraw();
          const effect = perform(injection);
          resolve(effect);
          return effect;
        },
      });
      this.#waiting.add(stop);
      if (this.#interrupt) stop();
    });
  }
}
