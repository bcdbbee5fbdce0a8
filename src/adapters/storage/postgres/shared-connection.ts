import { Connection } from "./connection.js";

/** The one connection of all a store's readers. It lasts while any holds it, and is made again if it is lost. */
export class SharedConnection {
  #current: Promise<Connection> | undefined;
  #holders = 0;

  constructor(private readonly url: string) {}

  /** Keeps the connection open until the returned function is called. */
  hold(): () => Promise<void> {
    this.#holders++;
    return async () => {
      if (--this.#holders > 0) return;
      const last = this.#current;
      this.#current = undefined;
      await (await last?.catch(() => undefined))?.close();
    };
  }

  /** Runs `work`, which must only read: if the connection turns out to be lost, it runs once more on a new one. */
  async use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const release = this.hold();
    try {
      for (let retried = false; ; retried = true) {
        this.#current ??= Connection.open(this.url);
        const current = this.#current;
        let connection: Connection | undefined;
        try {
          connection = await current;
          return await work(connection);
        } catch (thrown) {
          if (connection?.lost !== false && this.#current === current) this.#current = undefined;
          if (retried || !connection?.lost) throw thrown;
        }
      }
    } finally {
      await release();
    }
  }
}
