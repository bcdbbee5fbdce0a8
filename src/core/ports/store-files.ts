/** Given what follows a prefix in a path, says whether that is one of the store's files. */
type Owns = (rest: string) => boolean;

// On the global object, so that two copies of this package in one process know of each other's stores.
const KEY = Symbol.for("belay.storeFiles");
const shared = globalThis as { [KEY]?: Map<string, Owns> };

/** Where the stores that this process has opened keep their files, by the prefix of their absolute paths. */
export function storeFiles(): ReadonlyMap<string, Owns> {
  return shared[KEY] ?? new Map();
}

/** Keeps every file tool of this process away from a store's files, from now on. The first word on a prefix stands. */
export function noteStoreFiles(prefixes: readonly string[], owns: Owns = () => true): void {
  shared[KEY] ??= new Map();
  for (const prefix of prefixes) if (!shared[KEY].has(prefix)) shared[KEY].set(prefix, owns);
}
