import { Connection } from "./connection.js";

// A new connection costs the server several times what a short run does, so one that a writer is done with is kept for
// a moment. A spare holds no lock, and does not keep the process alive.

const KEPT_MS = 1000;

/** By URL, since an application may make a store for each session. The newest is last. */
const spares = new Map<string, { connection: Connection; timer: NodeJS.Timeout }[]>();

/** Runs `work` on a connection of its own, which it keeps if it succeeds. A spare that turns out lost is replaced. */
export async function borrow<T>(url: string, work: (connection: Connection) => Promise<T>): Promise<T> {
  for (;;) {
    const spare = take(url, "pop");
    const connection = spare ?? (await Connection.open(url));
    try {
      return await work(connection);
    } catch (thrown) {
      await giveBack(url, connection);
      if (!spare?.lost) throw thrown;
    }
  }
}

/** Releases a connection's locks, and keeps it for the next writer. */
export async function giveBack(url: string, connection: Connection): Promise<void> {
  if (!connection.lost) await connection.query("SELECT pg_advisory_unlock_all()").catch(() => connection.close());
  if (connection.lost) return connection.close();
  connection.keepProcessAlive(false);
  const timer = setTimeout(() => take(url, "shift")?.close(), KEPT_MS).unref();
  spares.set(url, [...(spares.get(url) ?? []), { connection, timer }]);
}

function take(url: string, end: "pop" | "shift"): Connection | undefined {
  const list = spares.get(url);
  const spare = list?.[end]();
  if (list?.length === 0) spares.delete(url);
  clearTimeout(spare?.timer);
  spare?.connection.keepProcessAlive(true);
  return spare?.connection;
}
