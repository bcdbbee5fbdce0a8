/** Wakes one loop. A signal while the loop is busy ends its next wait at once. */
export class Wakeup {
  isSignalled = false;
  #wake: (() => void) | undefined;

  signal(): void {
    this.isSignalled = true;
    this.#wake?.();
  }

  /** Waits for a signal, but no longer than `ms`. */
  async wait(ms = Infinity): Promise<void> {
    if (!this.isSignalled) {
      let timer: ReturnType<typeof setTimeout> | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        if (ms < Infinity) timer = setTimeout(resolve, ms);
      });
      clearTimeout(timer);
    }
    this.isSignalled = false;
  }
}
