import { type Item, ok, type Storage, type StorageHandle, unwrap } from "../../core/ports/index.js";
import type { Process } from "./process.js";

/** One session of any store, as a series of processes sees it, with the knowledge of what has not been synced. */
export class Disk {
  /** Every stored batch, of which the first `synced` would survive a loss of power. */
  readonly batches: (readonly Item[])[] = [];
  synced = 0;
  readonly #handles: StorageHandle[] = [];

  constructor(
    readonly storage: Storage,
    readonly id: string,
  ) {}

  /** The store, with each write to this session an effect of `process`. */
  mount(process: Process): Storage {
    const { storage } = this;
    return {
      paths: storage.paths,
      list: () => storage.list(),
      delete: (id) => storage.delete(id),
      open: async (id, options) => {
        if (id !== this.id || options?.readOnly) return storage.open(id, options);
        const opened = await storage.open(id);
        return opened.ok ? ok(this.#watch(opened.value, process)) : opened;
      },
    };
  }

  /** Releases the lock, as the death of its process would. */
  async release(): Promise<void> {
    for (const handle of this.#handles.splice(0)) await handle.close();
  }

  /** Drops the batches since the last sync, except the first `spared` of them. Returns how many items went. */
  async losePower(spared = 0): Promise<number> {
    const lost = this.batches.splice(this.synced + spared).flat().length;
    this.synced = this.batches.length;
    if (lost === 0) return 0;
    // A log cannot be cut short, so it is written again.
    unwrap(await this.storage.delete(this.id));
    const handle = unwrap(await this.storage.open(this.id));
    unwrap(await handle.append(this.batches.flat(), { expectedSeq: 0, sync: false }));
    unwrap(await handle.close());
    return lost;
  }

  #watch(handle: StorageHandle, process: Process): StorageHandle {
    this.#handles.push(handle);
    return {
      append: (items, options) =>
        process.have({ type: "write", items, sync: options.sync }, async () => {
          const result = await handle.append(items, options);
          if (result.ok) this.batches.push(items);
          if (result.ok && options.sync) this.synced = this.batches.length;
          return result;
        }),
      read: (query) => process.whileAlive(() => handle.read(query)),
      latest: (prefix) => process.whileAlive(() => handle.latest(prefix)),
      close: () => process.whileAlive(() => handle.close()),
    };
  }
}
