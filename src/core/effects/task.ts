const TASK = Symbol("task");

// One getter for all contexts: an object literal with its own would give each a new shape, which is slow.
const SIGNAL = {
  enumerable: true,
  configurable: true,
  get(this: { [TASK]: Task }) {
    return this[TASK].signal;
  },
};

/** An effect in flight. Its signal is made on demand, since that costs more than the rest of a turn's bookkeeping. */
export class Task {
  over = false;
  onEnd: (() => void) | undefined;
  #controller: AbortController | undefined;

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  cancel(): void {
    this.#controller ??= new AbortController();
    this.#controller.abort();
  }

  /** Gives a model's or a tool's context this task's `signal`. */
  withSignal<Context extends { readonly signal: AbortSignal }>(context: Omit<Context, "signal">): Context {
    (context as unknown as { [TASK]: Task })[TASK] = this;
    return Object.defineProperty(context, "signal", SIGNAL) as Context;
  }
}
