import type { Connection } from "./connection.js";

/** Something on a connection of its own, which is made when first needed and again when it has been lost. */
export class Reconnecting<T extends { connection: Connection }> {
  current: T | undefined;
  #connecting: Promise<T> | undefined;

  constructor(private readonly connect: (previous: T | undefined) => Promise<T>) {}

  /** Runs `work`, and once more if a connection that was already there turns out to be lost. */
  async use<Result>(work: (value: T) => Promise<Result>): Promise<Result> {
    const { current } = this;
    try {
      if (current && !current.connection.lost) return await work(current);
    } catch (thrown) {
      if (!current?.connection.lost) throw thrown;
      if (this.current !== current) return this.use(work);
    }
    this.#connecting ??= this.connect(current)
      .then((made) => (this.current = made))
      .finally(() => (this.#connecting = undefined));
    return work(await this.#connecting);
  }

  async close(): Promise<void> {
    await this.#connecting?.catch(() => {});
    await this.current?.connection.close();
  }
}
