import { storageOf } from "../../agent/places.js";
import type { Options } from "../options.js";
import { note } from "../terminal.js";

/** `belay delete`. */
export default async function remove({ store, session }: Options & { session: string }): Promise<void> {
  const deleted = await (await storageOf(store)).delete(session);
  if (!deleted.ok) {
    const { error } = deleted;
    if (error.code !== "session_locked") throw error;
    // A worker may hold it, and the pool can end its runs. A store that has no pool needs none of the pool's packages.
    const { withPoolClient } = await import("../pool-client.js");
    await withPoolClient(store, session, (pool) => pool.delete(session)).catch((other) => {
      throw other.code === "dependency_missing" ? error : other;
    });
  }
  note(`Deleted session ${session}.`);
}
