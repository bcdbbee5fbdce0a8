import { unescape as percentDecode } from "node:querystring";
import { messageOf, SessionError, type Storage } from "../../../core/ports/index.js";
import { type Log, logStorage } from "../log-storage.js";
import { refusals } from "../refusals.js";
import type { Connection } from "./connection.js";
import * as queries from "./queries.js";
import { ensureSchema } from "./schema.js";
import { SharedConnection } from "./shared-connection.js";
import { borrow, giveBack } from "./spare-connections.js";

/**
 * A store in a PostgreSQL database (version 14 or later), for sessions that move between machines. It needs the `pg`
 * package, and creates its tables on the first write. Each session that is open for writing holds one connection.
 */
export function postgresStorage(url: string): Storage {
  const shared = new SharedConnection(url);

  function openWriter(id: string): Promise<Log> {
    return borrow(url, async (connection) => {
      await ensureSchema(connection, true);
      // Goes round again only if another process creates or deletes the session at this moment.
      for (;;) {
        const session = (await queries.findSession(connection, id)) ?? (await queries.createSession(connection, id));
        if (session === undefined) continue;
        if (!(await queries.tryLock(connection, session))) throw refusals.locked(id);
        const claim = await queries.claim(connection, session);
        if (claim) return { ...writerLog(id, connection, claim), close: () => giveBack(url, connection) };
      }
    });
  }

  async function openReader(id: string): Promise<Log> {
    const close = shared.hold();
    try {
      const session = await shared.use((connection) => find(connection, id));
      return {
        end: 0,
        append: () => Promise.reject(refusals.readOnly(id)),
        read: (range) => shared.use((connection) => queries.read(connection, session, range)),
        latest: (keyPrefix) => shared.use((connection) => queries.latest(connection, session, keyPrefix)),
        close,
      };
    } catch (thrown) {
      await close();
      throw thrown;
    }
  }

  const storage = logStorage({
    open: (id, readOnly) => (readOnly ? openReader(id) : openWriter(id)),
    list: () =>
      shared.use(async (connection) =>
        (await ensureSchema(connection, false)) ? queries.listSessions(connection) : [],
      ),
    delete: (id) =>
      borrow(url, async (connection) => {
        const look = async () =>
          (await ensureSchema(connection, false)) ? queries.findSession(connection, id) : undefined;
        let session = await look();
        // A prompt may have been sent that no worker has come for. One that comes just now creates the session.
        const hadRequests = session === undefined && (await queries.deleteRequests(connection, id));
        session ??= await look();
        if (session === undefined && !hadRequests) throw refusals.notFound(id, connection.place);
        if (session !== undefined) {
          if (!(await queries.tryLock(connection, session))) throw refusals.locked(id);
          await queries.deleteRequests(connection, id);
          await queries.deleteSession(connection, session);
        }
        await giveBack(url, connection);
      }),
    explain: (cause) =>
      new SessionError(
        "storage_failed",
        `The PostgreSQL store failed (${messageOf(cause)}). Check the server and this role's rights, then try again.`,
        { cause },
      ),
  });
  return { ...storage, secrets: passwordsOf(url) };
}

/** As written and decoded. The driver takes one from the environment if the URL has none. */
function passwordsOf(url: string): string[] {
  const written = [
    /^\w+:\/\/[^:/]*:([^/]+)@/.exec(url)?.[1],
    /[?&]\w*password=([^&]+)/i.exec(url)?.[1],
    process.env.PGPASSWORD,
  ];
  return [...new Set(written.flatMap((password) => (password ? [password, percentDecode(password)] : [])))];
}

async function find(connection: Connection, id: string): Promise<number> {
  const session = (await ensureSchema(connection, false)) ? await queries.findSession(connection, id) : undefined;
  if (session === undefined) throw refusals.notFound(id, connection.place);
  return session;
}

function writerLog(id: string, connection: Connection, claim: queries.Claim): Omit<Log, "close"> {
  return {
    end: claim.end,
    // Every commit is synced. One that was not could be lost when the server restarts, with no power loss at all.
    async append(items) {
      const stored = await queries.append(connection, claim, items).catch((thrown) => {
        if (!connection.lost) throw thrown;
        throw refusals.fenced(id, `the connection that held its lock was lost (${messageOf(thrown)})`);
      });
      if (!stored) throw refusals.fenced(id, "another writer has taken it over");
      claim.end += items.length;
    },
    read: (range) => queries.read(connection, claim.session, range),
    latest: (keyPrefix) => queries.latest(connection, claim.session, keyPrefix),
  };
}
