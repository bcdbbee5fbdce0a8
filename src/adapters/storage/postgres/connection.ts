import type { Socket } from "node:net";
import type { Client, ClientConfig } from "pg";
import { messageOf, SessionError } from "../../../core/ports/index.js";
import { loadFailure } from "../../load-failure.js";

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
  idle_in_transaction_session_timeout: "'30s'",
  // Each statement looks its rows up one by one. Plans are kept, and one made while the tables were small must not scan them.
  plan_cache_mode: "force_generic_plan",
  enable_seqscan: "off",
  enable_bitmapscan: "off",
  enable_hashjoin: "off",
  enable_mergejoin: "off",
  jit: "off",
};

const SET_UP = `${Object.entries(SETTINGS)
  .map(([name, value]) => `SET ${name} = ${value};`)
  .join("")}
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

const BOOLEAN = 16;
/** bigint, integer and double precision. */
const NUMBERS = [20, 23, 701];
/** Our own, since an application can change the driver's for the whole process. */
const types = {
  getTypeParser: (type: number) =>
    NUMBERS.includes(type) ? Number : type === BOOLEAN ? (text: string) => text === "t" : String,
} as ClientConfig["types"];

/** What every connection of ours is made with. */
export const driverSettings = (url: string): ClientConfig => ({
  connectionString: checked(url),
  fallback_application_name: "belay",
  keepAlive: true,
  keepAliveInitialDelayMillis: 1000,
  connectionTimeoutMillis: CONNECT_LIMIT_MS,
  query_timeout: QUERY_LIMIT_MS,
});

/** A statement that the server prepares once for each connection. */
export interface Prepared {
  name: string;
  text: string;
}

/** The server's code for an error. */
export const codeOf = (thrown: unknown) => (thrown as { code?: string }).code ?? "";

/** The server undid this statement, so that another which waited for it could go on. It is safe to repeat. */
export const isDeadlock = (thrown: unknown) => codeOf(thrown) === "40P01";

/** Whether the server refused a statement in the ordinary way, which undoes it and leaves the connection usable. */
function isRefusal(thrown: unknown): boolean {
  return (thrown as { severity?: string }).severity !== undefined && !/^(08|57P|25P03)/.test(codeOf(thrown));
}

/** Whether a statement that serves many sessions may have been refused for the sake of one: not for rights or tables. */
export const isRefusalOfRow = (thrown: unknown) => isRefusal(thrown) && !/^(42|25|53)/.test(codeOf(thrown));

/** One connection to the server. It is never made again: a lock that it held would be gone. */
export class Connection {
  /** Why it can no longer be used: it was dropped, or closed. */
  lost: Error | undefined;
  /** Called once, as soon as it is lost. */
  onLost: (why: Error) => void = () => {};
  readonly #client: Client;

  /** A statement is given up after a minute, and the connection with it, unless that is `patient`. */
  static async open(url: string, { patient = false } = {}): Promise<Connection> {
    const connection = await Connection.#connect(url, patient);
    try {
      await connection.#refuseTransactionPooling(url);
      await connection.query(SET_UP);
      return connection;
    } catch (thrown) {
      await connection.close();
      throw thrown;
    }
  }

  static async #connect(url: string, patient = false): Promise<Connection> {
    const { Client } = await loadPg();
    let connection: Connection | undefined;
    try {
      const config = { ...driverSettings(url), pipeline: true, types, ...(patient && { query_timeout: undefined }) };
      connection = new Connection(new Client(config));
      await connection.#client.connect();
      return connection;
    } catch (thrown) {
      connection?.abandon(thrown as Error);
      // No `cause`: the error for a bad URL carries the URL, password and all.
      throw connectFailure(connection?.place, thrown);
    }
  }

  private constructor(client: Client) {
    this.#client = client;
    client.on("error", (error) => this.abandon(error));
  }

  /** Names the database in messages, without the user or the password. */
  get place(): string {
    const { host, port, database } = this.#client;
    return `PostgreSQL at ${host}:${port}/${database}`;
  }

  /** The rows of a statement, as arrays. It is sent at once, and the server runs statements in the order sent. */
  async query<Row extends unknown[]>(statement: string | Prepared, values?: unknown[]): Promise<Row[]> {
    const config = typeof statement === "string" ? { text: statement } : statement;
    try {
      return (await this.#client.query<Row>({ ...config, values, rowMode: "array" })).rows;
    } catch (thrown) {
      if (!isRefusal(thrown)) this.abandon(thrown as Error);
      throw thrown;
    }
  }

  /** Runs statements as one transaction, sent in one go: no lock of its waits for this process. Gives each one's rows. */
  async transaction(statements: [statement: string | Prepared, values?: unknown[]][]): Promise<unknown[][][]> {
    const all = [["BEGIN"], ...statements, ["COMMIT"]] as typeof statements;
    return (await Promise.all(all.map(([statement, values]) => this.query(statement, values)))).slice(1, -1);
  }

  /** Hears what is sent to a channel, from now on. */
  async listen(channel: string, listener: (payload: string) => void): Promise<void> {
    this.#client.on("notification", ({ payload = "" }) => listener(payload));
    await this.query(`LISTEN ${this.#client.escapeIdentifier(channel)}`);
  }

  /** Gives the connection up without a word to the server. */
  abandon(why: Error): void {
    if (this.lost) return;
    this.lost = why;
    this.#client.connection.stream.destroy();
    this.onLost(why);
  }

  /** Text as an SQL literal. */
  literal(text: string): string {
    return this.#client.escapeLiteral(text);
  }

  keepProcessAlive(keep: boolean): void {
    (this.#client.connection.stream as Socket)[keep ? "ref" : "unref"]();
  }

  async close(): Promise<void> {
    if (this.lost) return;
    this.lost = new Error("The connection was closed.");
    // A server that has vanished never answers the goodbye.
    const timer = setTimeout(() => this.#client.connection.stream.destroy(), CONNECT_LIMIT_MS).unref();
    await this.#client.end().finally(() => clearTimeout(timer));
  }

  /**
   * A pooler greets us with a process id of its own. In session mode two clients then keep a server process each.
   * In transaction mode they share one, or move between them.
   */
  async #refuseTransactionPooling(url: string): Promise<void> {
    const processOf = async (connection: Connection) => (await connection.query("SELECT pg_backend_pid()"))[0]?.[0];
    const mine = await processOf(this);
    if (mine === (this.#client as Client & { processID: number }).processID) return;
    const other = await Connection.#connect(url);
    try {
      for (let round = 0; round < 5; round++) {
        if ((await processOf(other)) !== mine && (await processOf(this)) === mine) continue;
        throw new SessionError(
          "storage_failed",
          `${this.place} is a pooler in transaction mode, which cannot hold a writer's lock. Connect to the server itself, or set PgBouncer's pool_mode to session. Belay needs only a few connections for each process.`,
        );
      }
    } finally {
      await other.close();
    }
  }
}

export async function loadPg() {
  try {
    return (await import("pg")).default;
  } catch (cause) {
    const message = loadFailure("A PostgreSQL store", "pg", cause);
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
  const code = codeOf(thrown);
  // Where a name has several addresses, Node's error has a code and no message.
  const why = messageOf(thrown) || code;
  let advice = "Check the URL, and that the server (version 14 or later) is running.";
  if (code === "53300") advice = "Close some of its other clients, or raise max_connections.";
  if (/CERT|UNABLE_TO_VERIFY/.test(code)) {
    advice =
      "The server's certificate is not trusted. Name its authority's with sslrootcert=FILE in the URL, or add uselibpqcompat=true, with which sslmode=require encrypts without checking, as in psql.";
  }
  return new SessionError(
    "storage_failed",
    place
      ? `Cannot connect to ${place} (${why}). ${advice}`
      : `Cannot use the store's URL (${why}). Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded.`,
  );
}
