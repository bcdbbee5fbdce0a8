import { storageOf } from "../agent/places.js";
import { ok, type Storage, type StorageHandle } from "../core/ports/index.js";
import { invalidArgument } from "./errors.js";
import type { Host } from "./host/host.js";
import { hostStorage } from "./host/storage.js";
import type { OpenParams, StoreChoice } from "./protocol/declarations.js";
import type { Outbox } from "./wire/outbox.js";

/** The stores that a connection has named. Each is made once, so `memory` lasts as long as the connection. */
export class Stores {
  readonly #stores = new Map<string | undefined, Promise<Storage>>();

  constructor(
    private readonly host: Host,
    private readonly fallback: string | undefined,
  ) {}

  async get({ store, hostAdapters, storagePaths }: StoreChoice & Pick<OpenParams, "storagePaths">): Promise<Storage> {
    if (hostAdapters?.includes("storage")) {
      if (store !== undefined) throw invalidArgument("Give either `store` or the host's storage, and not both.");
      return paced(hostStorage(this.host, storagePaths), this.host.outbox);
    }
    const spec = store ?? this.fallback;
    const storage = this.#stores.get(spec) ?? storageOf(spec);
    this.#stores.set(spec, storage);
    return paced(await storage, this.host.outbox);
  }
}

/** A port with its optional parts too, so that a wrapper cannot lose one. */
type Whole<Port> = Port & Record<keyof Port, unknown>;

/** Every effect waits for the write before it, so holding back writes holds back runs while the host is behind. */
function paced(storage: Storage, outbox: Outbox): Storage {
  return {
    paths: storage.paths,
    secrets: storage.secrets,
    list: () => storage.list(),
    catalogue: storage.catalogue?.bind(storage),
    delete: (id) => storage.delete(id),
    hold: storage.hold?.bind(storage),
    async open(id, options) {
      const opened = await storage.open(id, options);
      if (!opened.ok) return opened;
      const handle = opened.value;
      return ok({
        append: (...args) =>
          outbox.isFull ? outbox.room().then(() => handle.append(...args)) : handle.append(...args),
        read: (query) => handle.read(query),
        latest: (keyPrefix) => handle.latest(keyPrefix),
        onLost: handle.onLost?.bind(handle),
        close: () => handle.close(),
      } satisfies Whole<StorageHandle>);
    },
  } satisfies Whole<Storage>;
}
