import { type Item, SessionError } from "../../../core/ports/index.js";
import type { Log } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { type Connection, isDeadlock } from "./connection.js";
import * as format1 from "./format-1.js";
import { formatOf, isOtherFormat } from "./schema.js";
import type { Server } from "./server.js";
import { SessionLog } from "./session-log.js";

/** Reads a store in whichever format it has, which may change at any moment. Gives `undefined` if there is no store. */
export async function inAnyFormat<T>(
  server: Server,
  current: () => Promise<T>,
  old: (connection: Connection) => Promise<T>,
): Promise<T | undefined> {
  for (let tries = 1; ; tries++) {
    try {
      const format = tries === 1 ? undefined : await server.read(formatOf);
      if (tries > 1 && !format) return undefined;
      return await (format === 1 ? server.read(old) : current());
    } catch (thrown) {
      if (!(isOtherFormat(thrown) || isDeadlock(thrown)) || tries === 3) throw thrown;
    }
  }
}

/** Opens a session without taking it. Each read first catches up with its writer. */
export async function openReader(server: Server, id: string): Promise<Log> {
  const log = new SessionLog(id, server.index);
  const catchUp = async () => log.update(await server.stateOf(log));
  const found = await inAnyFormat(server, catchUp, async (connection) => {
    log.number = await format1.findSession(connection, id);
    return log.number !== undefined;
  });
  const notFound = async () => refusals.notFound(id, await server.read(async ({ place }) => place));
  if (!found) throw await notFound();

  async function current(look: () => Promise<Item[]>): Promise<Item[]> {
    if (!(await catchUp())) throw await notFound();
    return look().catch(async (thrown) => {
      // Items also go missing when their session is deleted.
      const isDamage = thrown instanceof SessionError && thrown.code === "session_corrupt";
      throw isDamage && !(await catchUp()) ? await notFound() : thrown;
    });
  }
  const reading = async (look: () => Promise<Item[]>, old: (connection: Connection) => Promise<Item[]>) =>
    (await inAnyFormat(server, () => current(look), old)) ?? [];
  const session = log.number as number;
  return {
    end: 0,
    append: () => Promise.reject(refusals.readOnly(id)),
    read: (range) =>
      reading(
        () => log.read(range),
        (connection) => format1.read(connection, session, range),
      ),
    latest: (keyPrefix) =>
      reading(
        () => log.latest(keyPrefix),
        (connection) => format1.latest(connection, session, keyPrefix),
      ),
    close() {},
  };
}
