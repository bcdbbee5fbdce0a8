import { err, type ModelContext, type ModelDelta, type ModelFailure, messageOf, type Result } from "../ports/index.js";
import type { Runtime } from "../runtime.js";
import type { Action, Gate, Injection } from "./gate.js";
import { Aborted } from "./interruptions.js";
import type { Operation } from "./state.js";
import { Task } from "./task.js";

/** How long an abort waits for an effect whose result is worth having. */
const ABORT_GRACE_MS = 1000;

/** `close` starts the grace of a closing harness, and `cut` ends it. */
type Interrupt = "abort" | "close" | "cut";

/**
 * How an effect takes an interrupt. `drop` is abandoned at once. The others are waited for through a grace:
 * `signal` is told of an abort at its start, and `finish` only at its end.
 */
export type Patience = "drop" | "signal" | "finish";

type Work<T> = (task: Task, injection?: Injection) => T | Promise<T>;

/** Calls a function that may throw, or return a value or a promise. */
function attempt<Argument, T>(call: (argument: Argument) => T | Promise<T>, argument: Argument): Promise<T> {
  try {
    return Promise.resolve(call(argument));
  } catch (thrown) {
    return Promise.reject(thrown);
  }
}

/**
 * The boundary that every effect of an operation crosses. It commits what was written before the effect starts,
 * parks in manual drive, and stops waiting when the operation is aborted or the harness closes.
 */
export class Effects {
  readonly #waiting = new Set<(why: Interrupt) => void>();
  #interrupt: Interrupt | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly lane: string,
    private readonly op: Pick<Operation, "aborting">,
    private readonly gate: Gate,
  ) {}

  interrupt(why: Interrupt): void {
    if (this.#interrupt !== "cut") this.#interrupt = why;
    for (const stop of [...this.#waiting]) stop(why);
  }

  /** Throws if nothing new may start. */
  proceed(): void {
    this.runtime.assertRunning();
    if (this.op.aborting) throw new Aborted();
  }

  commit(sync = false): Promise<void> {
    const { writer } = this.runtime.log;
    if (!this.runtime.options.pauseAll || this.op.aborting || !(sync || writer.dirty)) return writer.commit(sync);
    return this.#park({ type: "storage_write", lane: this.lane, sync }, () => writer.commit(sync));
  }

  /** Has an effect. With `sync`, its intent is on disk first. */
  async cross<T>(action: Action, patience: Patience, work: Work<T>, sync = false): Promise<T> {
    await this.commit(sync);
    // A tool whose intent is stored counts as running: were a close to stop it here, it would be left uncertain.
    if (patience === "drop" || this.#interrupt === "cut") this.proceed();
    else if (this.op.aborting && action.type !== "hook") throw new Aborted();
    const { manual, pauseAll } = this.runtime.options;
    const isCall = action.type === "provider_request" || action.type === "tool_call";
    if (!manual || !(isCall || pauseAll) || this.op.aborting) return this.wait(work, patience);
    return this.#park(action, (injection) => this.wait((task) => work(task, injection), patience));
  }

  sleep(ms: number): Promise<void> {
    return this.cross({ type: "timer", lane: this.lane, ms }, "drop", (task, injection) => {
      return new Promise((resolve) => {
        const timer = setTimeout(resolve, injection ? 0 : ms);
        task.onEnd = () => clearTimeout(timer);
      });
    });
  }

  /** Calls a model, and gives up on it if it falls silent. */
  callModel<T>(
    task: Task,
    call: (ctx: ModelContext) => Promise<Result<T, ModelFailure>>,
    onDelta?: (delta: ModelDelta) => void,
    limit = this.runtime.options.retry.idleTimeoutMs,
  ): Promise<Result<T, ModelFailure>> {
    return new Promise((resolve) => {
      let heard = performance.now();
      const watch = () => {
        const left = heard + limit - performance.now();
        if (left > 0) timer = setTimeout(watch, left);
        else {
          resolve(err({ kind: "transient", message: `The model was silent for ${limit / 1000} seconds.` }));
          task.cancel();
        }
      };
      let timer = setTimeout(watch, limit);
      task.onEnd = () => clearTimeout(timer);
      const ctx = task.equip<ModelContext>({
        update(delta) {
          heard = performance.now();
          if (delta?.delta && !task.over) onDelta?.(delta);
        },
      });
      attempt(call, ctx).then(resolve, (thrown) => resolve(err({ kind: "fatal", message: messageOf(thrown) })));
    });
  }

  /** Waits for code that is not ours, for only as long as `patience` allows after an interrupt. */
  wait<T>(work: Work<T>, patience: Patience = "drop"): Promise<T> {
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
        reject(this.runtime.halted ?? new Aborted(true));
        task.cancel();
      };
      const stop = (why: Interrupt) => {
        if (patience === "drop" || why === "cut") return abandon();
        if (why === "close") return;
        grace ??= setTimeout(abandon, ABORT_GRACE_MS);
        if (patience === "signal") task.cancel();
      };
      this.#waiting.add(stop);
      attempt(work, task).then(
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
        if (!this.runtime.halted && (action.type === "storage_write" || action.type === "hook")) resolve(perform());
        else reject(this.runtime.halted ?? new Aborted());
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
