import { defaultStorage, openStore, Session, type Storage } from "../entry/index.js";
import type { Options } from "./options.js";

/** The store that `--store` or `BELAY_STORE` names, or else the default one. */
export function openStorage({ store }: Options): Promise<Storage> {
  return store === undefined ? defaultStorage() : openStore(store);
}

/** Opens a session that exists, as its writer. A mistyped id is refused, and creates nothing. */
export async function openExisting(storage: Storage, id: string | undefined): Promise<Session> {
  const reader = await Session.open(storage, id, { readOnly: true });
  try {
    return await Session.open(storage, id);
  } finally {
    await reader.close();
  }
}

/** Lends `work` the session that the options name, read-only, so that it works beside a live writer. */
export async function readSession<T>(options: Options, work: (session: Session) => Promise<T>): Promise<T> {
  const session = await Session.open(await openStorage(options), options.session, { readOnly: true });
  try {
    return await work(session);
  } finally {
    await session.close();
  }
}
