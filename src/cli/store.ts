import { storageOf } from "../agent/places.js";
import { Session } from "../core/session.js";
import type { Options } from "./options.js";

/** Lends `work` the session that the options name, read-only, so that it works beside a live writer. */
export async function readSession<T>(options: Options, work: (session: Session) => Promise<T>): Promise<T> {
  const session = await Session.open(await storageOf(options.store), options.session, { readOnly: true });
  return work(session).finally(() => session.close());
}
