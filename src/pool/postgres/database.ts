import type { Pool } from "pg";
import { postgresStorage } from "../../adapters/storage/postgres/storage.js";
import { AgentHarnessError, BelayError, messageOf, SessionError, type Storage } from "../../core/ports/index.js";

const CONNECTIONS = 4;
const CONNECT_LIMIT_MS = 10_000;
const QUERY_LIMIT_MS = 60_000;

/** Runs a statement. This is also what pg-boss asks of a database. */
export interface Sql {
  executeSql<Row>(text: string, values?: unknown[]): Promise<{ rows: Row[] }>;
}

/** The PostgreSQL database of a pool: its sessions, and a few connections for everything else. */
export class Database implements Sql {
  /** For pg-boss, which reads the server's errors. */
  readonly raw: Sql = { executeSql: (text, values) => this.pool.query(text, values) as never };

  private constructor(
    readonly storage: Storage,
    private readonly pool: Pool,
  ) {}

  /** `name` is the `application_name` of every connection, the sessions' included. */
  static async open(store: string, name?: string): Promise<Database> {
    if (typeof store !== "string" || !/^postgres(ql)?:\/\//i.test(store)) {
      throw new AgentHarnessError("invalid_argument", 'A pool of workers needs a store of the form "postgres://…".');
    }
    const url = name ? `${store}${store.includes("?") ? "&" : "?"}application_name=${name}` : store;
    const storage = postgresStorage(url);
    // The store says what is wrong with a URL or a server, and keeps the password out of it. No session has this id.
    const probe = await storage.open("", { readOnly: true });
    if (probe.ok) await probe.value.close();
    else if (probe.error.code !== "session_not_found") throw probe.error;

    const { Pool } = (await import("pg")).default;
    const pool = new Pool({
      connectionString: url,
      fallback_application_name: "belay",
      max: CONNECTIONS,
      keepAlive: true,
      connectionTimeoutMillis: CONNECT_LIMIT_MS,
      query_timeout: QUERY_LIMIT_MS,
    });
    // Without listeners, a dropped connection would end the process. The statement that was using it still fails.
    pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
    return new Database(storage, pool);
  }

  executeSql<Row>(text: string, values?: unknown[]): Promise<{ rows: Row[] }> {
    return this.raw.executeSql<Row>(text, values).catch((thrown) => Promise.reject(this.explain(thrown)));
  }

  /** Resolves once the transaction is on the server's disk, whatever the server's default. */
  async transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    try {
      const client = await this.pool.connect();
      let committed = false;
      try {
        await client.query(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';
          SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`);
        const result = await work({ executeSql: (text, values) => client.query(text, values) as never });
        await client.query("COMMIT");
        committed = true;
        return result;
      } finally {
        // Ending the connection rolls back.
        client.release(!committed);
      }
    } catch (thrown) {
      throw this.explain(thrown);
    }
  }

  /** The message of anything thrown, fit for a log or an outcome. The application's own errors may quote the URL. */
  describe(thrown: unknown): string {
    // Where a name has several addresses, Node's error has a code and no message.
    const message = messageOf(thrown) || String((thrown as { code?: string }).code);
    return (this.storage.secrets ?? []).reduce((text, password) => text.replaceAll(password, "***"), message);
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  /** Anything thrown, as one of our errors. */
  explain(thrown: unknown): BelayError {
    if (thrown instanceof BelayError) return thrown;
    const advice = "Check the server and this role's rights, then try again.";
    return new SessionError("storage_failed", `The pool's database failed (${this.describe(thrown)}). ${advice}`);
  }
}
