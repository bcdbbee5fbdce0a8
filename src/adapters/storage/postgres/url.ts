import type { Storage } from "../../../core/ports/index.js";

// Not a property of the store, where logging it would show the password.
const urls = new WeakMap<Storage, string>();

export function noteUrl(storage: Storage, url: string): Storage {
  urls.set(storage, url);
  return storage;
}

/** The URL of a store that `postgresStorage` made. */
export const postgresUrlOf = (storage: Storage): string | undefined => urls.get(storage);

export const isPostgresUrl = (store: unknown): boolean =>
  typeof store === "string" && /^postgres(ql)?:\/\//i.test(store);
