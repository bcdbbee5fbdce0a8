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

type Look = (log: Pick<SessionLog, "read" | "latest">) => Promise<Item[]>;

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
  const session = log.number as number;

  async function current(look: Look): Promise<Item[]> {
    if (!(await catchUp())) throw await notFound();
    return look(log).catch(async (thrown) => {
      // Items also go missing when their session is deleted.
      const isDamage = thrown instanceof SessionError && thrown.code === "session_corrupt";
      throw isDamage && !(await catchUp()) ? await notFound() : thrown;
    });
  }

  async function reading(look: Look): Promise<Item[]> {
    const old = (connection: Connection) => look(format1.oldLog(connection, session));
    return (await inAnyFormat(server, () => current(look), old)) ?? [];
  }

  return {
    end: 0,
    append: () => Promise.reject(refusals.readOnly(id)),
    read: (range) => reading((it) => it.read(range)),
    latest: (keyPrefix) => reading((it) => it.latest(keyPrefix)),
    close() {},
  };
}
