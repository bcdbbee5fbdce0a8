import { unescape as percentDecode } from "node:querystring";
import { messageOf, SessionError, type Storage } from "../../../core/ports/index.js";
import { type Log, logStorage } from "../log-storage.js";
import { refusals } from "../refusals.js";
import { findSessions, listSessions } from "./catalogue.js";
import { type Connection, codeOf } from "./connection.js";
import * as format1 from "./format-1.js";
import { inAnyFormat, openReader } from "./reader.js";
import { formatOf } from "./schema.js";
import { Server } from "./server.js";
import { SessionLog } from "./session-log.js";
import { noteUrl } from "./url.js";

/**
 * A store in a PostgreSQL database (version 14 or later), for sessions that move between machines. It needs the `pg`
 * package, and creates its tables on the first write. All the sessions of a process share two connections.
 */
export function postgresStorage(url: string): Storage {
  async function using<T>(work: (server: Server) => Promise<T>): Promise<T> {
    const server = Server.hold(url);
    return work(server).finally(() => server.release());
  }

  async function open(server: Server, id: string, readOnly: boolean, create: boolean): Promise<Log> {
    const log = await (readOnly
      ? openReader(server, id)
      : server.owner.use((owner) => owner.open(new SessionLog(id, server.index), create)));
    Server.hold(url);
    return { ...log, close: async () => Promise.resolve(log.close()).finally(() => server.release()) };
  }

  /** Asks about the whole store, through the catalogue that its format has. */
  function query<T>(ask: (connection: Connection, table: string) => Promise<T>) {
    const current = async (connection: Connection) =>
      (await Promise.all([formatOf(connection), ask(connection, "belay_catalogue")]))[1];
    const old = (connection: Connection) => ask(connection, format1.CATALOGUE);
    return using((server) => inAnyFormat(server, () => server.read(current), old));
  }

  const storage = logStorage({
    open: (id, readOnly, create) => using((server) => open(server, id, readOnly, create)),
    list: async () => (await query(listSessions)) ?? [],
    catalogue: async (wanted) =>
      (await query((connection, table) => findSessions(connection, table, wanted))) ?? { sessions: [] },
    delete: (id) =>
      using(async (server) => {
        const [format, place] = await server.read(
          async (connection) => [await formatOf(connection), connection.place] as const,
        );
        if (!format || !(await server.delete(id))) throw refusals.notFound(id, place);
      }),
    explain: explainFailure,
  });
  return noteUrl({ ...storage, secrets: passwordsOf(url) }, url);
}

/** Words a failure of the driver or the server. */
export function explainFailure(cause: unknown): SessionError {
  // The server's own checks found damage to a table or an index.
  const isDamage = ["XX001", "XX002"].includes(codeOf(cause));
  const advice = isDamage ? "Restore it from a backup." : "Check the server and this role's rights, then try again.";
  const message = `The PostgreSQL store failed (${messageOf(cause)}). ${advice}`;
  return new SessionError(isDamage ? "session_corrupt" : "storage_failed", message, { cause });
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
