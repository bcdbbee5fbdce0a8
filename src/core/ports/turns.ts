/** Runs the calls that concern one id in the order made. Calls for other ids do not wait. */
export class Turns {
  /** By id, the end of the last call that is still under way. */
  readonly #last = new Map<string, Promise<unknown>>();

  run<T>(id: string, call: () => T | Promise<T>): Promise<T> {
    const result = Promise.resolve(this.#last.get(id)).then(call);
    const leave = () => this.#last.get(id) === over && this.#last.delete(id);
    const over: Promise<unknown> = result.then(leave, leave);
    this.#last.set(id, over);
    return result;
  }

  /** Resolves when the calls made so far have ended. */
  settled(): Promise<unknown> {
    return Promise.all(this.#last.values());
  }
}
