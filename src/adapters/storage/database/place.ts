import { dirname } from "node:path";
import { createDirectory, createFile } from "../disk.js";
import { sqliteDriver } from "../native/sqlite.js";
import { whenFree } from "./busy.js";
import { Database, type Layout } from "./database.js";

/** Where a database is or will be. It connects when it is used, and again if its files have been replaced. */
export class DatabasePlace {
  #holds = 0;
  #kept: { database: Database; release(): Promise<void> } | undefined;

  constructor(
    readonly path: string,
    private readonly layout: Layout,
    /** Hears the real path of the file whenever it is used. */
    private readonly onUse?: (real: string) => void,
  ) {}

  /** Runs `work` on the database, or gives `undefined` if there is no such file. */
  async use<T>(work: (database: Database) => Promise<T>): Promise<T | undefined> {
    const open = await sqliteDriver();
    const held = await whenFree(() => {
      const database = Database.connect(this.path, this.layout, open);
      return database && { database, release: database.hold() };
    });
    if (!held) return undefined;
    const { database, release } = held;
    this.onUse?.(database.path);
    if (this.#holds > 0 && this.#kept?.database !== database) {
      void this.#kept?.release();
      this.#kept = { database, release: database.hold() };
    }
    try {
      return await work(database);
    } finally {
      await release();
    }
  }

  /** Runs `work` on the database, having created it or brought it to the current format. */
  async withCurrent<T>(work: (database: Database) => Promise<T>): Promise<T> {
    for (;;) {
      const done = await this.use(async (database) => {
        await database.upgrade();
        return { value: await work(database) };
      });
      if (done) return done.value;
      await createDirectory(dirname(this.path));
      createFile(this.path);
    }
  }

  get isHeld(): boolean {
    return this.#holds > 0;
  }

  /** Keeps the connection between uses, until the returned function is called. */
  hold(): () => Promise<void> {
    let isHeld = true;
    this.#holds++;
    return async () => {
      if (!isHeld) return;
      isHeld = false;
      if (--this.#holds > 0) return;
      const kept = this.#kept;
      this.#kept = undefined;
      await kept?.release();
    };
  }
}
