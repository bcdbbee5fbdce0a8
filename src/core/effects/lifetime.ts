import { AgentHarnessError, type BelayError } from "../ports/index.js";

/** Why waiting should stop. `close` starts the grace of a closing harness, and `halt` ends it. */
export type Interrupt = "abort" | "close" | "halt";

interface Interruptible {
  interrupt(why: Interrupt): void;
}

/** Whether a harness may still start anything, and the work that its end must interrupt. */
export class Lifetime {
  /** Why nothing new may start: the harness was closed, or a write failed. */
  ended: BelayError | undefined;
  readonly #work = new Map<Interruptible, Promise<unknown>>();

  assertRunning(): void {
    if (this.ended) throw this.ended;
  }

  /** Passes the harness's end on to some work, until that is done. */
  track(work: Interruptible, done: Promise<unknown>): void {
    const forget = () => this.#work.delete(work);
    this.#work.set(work, done.then(forget, forget));
  }

  /** Stops all work at once, since nothing more can be stored. */
  fail(error: BelayError): void {
    this.ended = error;
    this.#interrupt("halt");
  }

  /** Starts nothing new, and gives running tools `graceMs` to finish. A second call can only shorten that. */
  async close(graceMs: number): Promise<void> {
    this.ended ??= new AgentHarnessError("harness_closed", "The harness is closed. Open the session again to go on.");
    if (this.#work.size === 0) return;
    this.#interrupt(graceMs > 0 ? "close" : "halt");
    const timer = setTimeout(() => this.#interrupt("halt"), graceMs);
    await Promise.all(this.#work.values());
    clearTimeout(timer);
  }

  #interrupt(why: Interrupt): void {
    for (const work of this.#work.keys()) work.interrupt(why);
  }
}
