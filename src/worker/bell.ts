/** Wakes one loop. A ring while the loop is busy ends its next wait at once. */
export class Bell {
  rung = false;
  #wake: (() => void) | undefined;

  ring(): void {
    this.rung = true;
    this.#wake?.();
  }

  /** Waits for a ring, but no longer than `ms`. */
  async wait(ms: number): Promise<void> {
    if (!this.rung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, ms);
      });
      clearTimeout(timer);
    }
    this.rung = false;
  }
}
