import type { Socket } from "node:net";
import type { Client } from "pg";
import { messageOf, SessionError } from "../../../core/ports/index.js";

const CONNECT_LIMIT_MS = 10_000;
const QUERY_LIMIT_MS = 60_000;

const SETTINGS = {
  // The server drops a client that has been unreachable for 11 seconds, and its lock with it.
  tcp_keepalives_idle: 5,
  tcp_keepalives_interval: 2,
  tcp_keepalives_count: 3,
  tcp_user_timeout: 11_000,
  // A writer is idle for as long as its tool runs.
  idle_session_timeout: 0,
  default_transaction_isolation: "'read committed'",
  // Each query has one right index. Plans are kept, and one made while the tables were small must not scan them.
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_sort: "off",
  jit: "off",
};

const SET_UP = `${Object.entries(SETTINGS)
  .map(([name, value]) => `SET ${name} = ${value};`)
  .join("")}
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

/** A statement that the server prepares once for each connection. */
export interface Prepared {
  name: string;
  text: string;
}

/** One connection to the server. It is never made again: a lock that it held would be gone. */
export class Connection {
  /** The server dropped it, or it was closed. */
  lost = false;
  readonly #client: Client;
  #queue: Promise<unknown> = Promise.resolve();

  static async open(url: string): Promise<Connection> {
    const { Client } = await loadPg();
    let connection: Connection | undefined;
    try {
      connection = new Connection(
        new Client({
          connectionString: checked(url),
          fallback_application_name: "belay",
          keepAlive: true,
          keepAliveInitialDelayMillis: 5000,
          connectionTimeoutMillis: CONNECT_LIMIT_MS,
          query_timeout: QUERY_LIMIT_MS,
        }),
      );
      await connection.#client.connect();
      await connection.#client.query(SET_UP);
      return connection;
    } catch (thrown) {
      await connection?.close();
      // No `cause`: the error for a bad URL carries the URL, password and all.
      throw connectFailure(connection?.place, thrown);
    }
  }

  private constructor(client: Client) {
    this.#client = client;
    // Without a listener, a dropped connection would end the process.
    client.on("error", () => {
      this.lost = true;
    });
  }

  /** Names the database in messages, without the user or the password. */
  get place(): string {
    const { host, port, database } = this.#client;
    return `PostgreSQL at ${host}:${port}/${database}`;
  }

  /** The rows of a statement, as arrays. Statements run one after another. */
  query<Row extends unknown[]>(statement: string | Prepared, values?: unknown[]): Promise<Row[]> {
    const config = typeof statement === "string" ? { text: statement } : statement;
    const rows = this.#queue.then(async () => {
      try {
        return (await this.#client.query<Row>({ ...config, values, rowMode: "array" })).rows;
      } catch (thrown) {
        // Only an ordinary refusal by the server leaves the connection in a known state.
        const { code, severity } = thrown as { code?: string; severity?: string };
        if (!severity || /^(08|57P)/.test(code ?? "")) await this.close();
        throw thrown;
      }
    });
    this.#queue = rows.catch(() => {});
    return rows;
  }

  keepProcessAlive(keep: boolean): void {
    (this.#client.connection.stream as Socket)[keep ? "ref" : "unref"]();
  }

  async close(): Promise<void> {
    this.lost = true;
    // A server that has vanished never answers the goodbye.
    const timer = setTimeout(() => this.#client.connection.stream.destroy(), CONNECT_LIMIT_MS);
    await this.#client.end().finally(() => clearTimeout(timer));
  }
}

async function loadPg() {
  try {
    return (await import("pg")).default;
  } catch (cause) {
    const message = `A PostgreSQL store needs the "pg" package, which did not load. Run "npm install pg".`;
    throw new SessionError("storage_failed", message, { cause });
  }
}

/** An unescaped "/", "?" or "#" in a password would make parts of it the host and the database, which errors show. */
function checked(url: string): string {
  const afterHost = /^postgres(?:ql)?:\/\/[^/?#]*(.*)$/is.exec(url)?.[1];
  if (afterHost === undefined || afterHost.replace(/[?&]\w+=[^&]*/g, "").includes("@")) throw new Error("Invalid URL");
  return url;
}

function connectFailure(place: string | undefined, thrown: unknown): SessionError {
  const { code } = thrown as { code?: string };
  // Where a name has several addresses, Node's error has a code and no message.
  const why = messageOf(thrown) || code;
  const advice =
    code === "53300"
      ? "Each session that is open for writing holds one connection: close some, or raise max_connections."
      : "Check the URL, and that the server (version 14 or later) is running.";
  return new SessionError(
    "storage_failed",
    place
      ? `Cannot connect to ${place} (${why}). ${advice}`
      : `Cannot use the store's URL (${why}). Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded.`,
  );
}
