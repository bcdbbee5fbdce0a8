import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../../../src/adapters/storage/postgres/connection.js";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { unwrap } from "../../../../src/core/ports/index.js";
import { skipPgBouncer, sql, startPgBouncer } from "../../../support/postgres.js";
import { append, failure, open, range, readAll } from "../fixtures.js";

/** The store's connections, since each schema's URL has an `application_name` of its own. */
export const CONNECTIONS =
  "pg_stat_activity WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";

/** The same store, with connections of its own, as another process has. */
export const elsewhere = (url) =>
  postgresStorage(`${url}${url.includes("?") ? "&" : "?"}fallback_application_name=other`);

export function testConnections(server) {
  test("the server is told to drop a vanished client within 11 seconds, but never an idle one", async () => {
    const connection = await Connection.open(`${server.url}?options=-cidle_session_timeout%3D60000`);
    const names = ["tcp_keepalives_idle", "tcp_keepalives_interval", "tcp_keepalives_count", "idle_session_timeout"];
    const settings = await connection.query("SELECT current_setting(name) FROM unnest($1::text[]) name", [names]);
    await connection.close();
    expect(settings.flat()).toEqual(["5", "2", "3", "0"]);
  });

  test("a writer whose connection is cut hears of it unasked, and is fenced", async () => {
    const url = await server.createSchema();
    const stale = await open(postgresStorage(url));
    const lost = new Promise((resolve) => stale.onLost(resolve));
    await sql(url, `SELECT pg_terminate_backend(pid) FROM ${CONNECTIONS}`);
    expect(await lost).toMatchObject({ code: "session_fenced" });
    const next = await open(postgresStorage(url));
    expect(await append(stale, 0, 0)).toMatchObject(failure("session_fenced", /connection/));
    unwrap(await stale.close());
    expect(await elsewhere(url).open("s")).toMatchObject(failure("session_locked"));
    unwrap(await append(next, 0));
  });

  test("a crash of the server loses no batch, synced or not, and a reader carries on", async () => {
    const storage = postgresStorage(`${await server.createSchema()}%20-csynchronous_commit%3Doff`);
    const writer = await open(storage);
    const reader = await open(storage, "s", { readOnly: true });
    unwrap(await append(writer, 0, 3, false));
    await server.restart({ crash: true });
    expect(await append(writer, 3)).toMatchObject(failure("session_fenced"));
    unwrap(await append(await open(storage), 3));
    expect(await readAll(reader)).toEqual(range(1, 4));
  });

  test.skipIf(skipPgBouncer)(
    "PgBouncer works in session mode, and is refused by name in transaction mode",
    async () => {
      const bouncer = await startPgBouncer(await server.createDatabase());
      onTestFinished(bouncer.stop);
      const writer = await open(postgresStorage(bouncer.session));
      const refusal = failure("storage_failed", /pooler in transaction mode.*PgBouncer's pool_mode/);
      expect(await postgresStorage(bouncer.transaction).open("s")).toMatchObject(refusal);
      expect(await postgresStorage(bouncer.transaction).list()).toMatchObject(refusal);
      expect(await elsewhere(bouncer.session).open("s")).toMatchObject(failure("session_locked"));
      unwrap(await append(writer, 0));
      // Its other clients get the same server processes, so none of our settings may stay on them.
      expect(await sql(bouncer.transaction, "SHOW enable_seqscan")).toEqual([{ enable_seqscan: "on" }]);
    },
  );

  test("a self-signed certificate is named, with two ways out that both work", async () => {
    const url = `${await server.createSchema()}&sslmode=require`;
    const certificate = await server.offerTls();
    vi.spyOn(process, "emitWarning").mockImplementationOnce(() => {});
    const refusal = failure("storage_failed", /self.signed certificate.*sslrootcert=FILE.*uselibpqcompat=true/);
    expect(await postgresStorage(url).open("s")).toMatchObject(refusal);
    await open(postgresStorage(`${url}&sslrootcert=${certificate}`), "checked");
    await open(postgresStorage(`${url}&uselibpqcompat=true`), "unchecked");
  });

  test.each([
    ["hunter2", /Cannot connect to PostgreSQL at 127.0.0.1:\d+\/absent.*does not exist/],
    ["12/hunter2", /percent-encoded/],
    ["12#hunter2", /percent-encoded/],
    ["12?hunter2", /percent-encoded/],
  ])("no error shows the password %s", async (password, message) => {
    const result = await postgresStorage(`postgres://belay:${password}@${new URL(server.url).host}/absent`).list();
    expect(result).toMatchObject(failure("storage_failed", message));
    expect(inspect(result, { depth: 9 })).not.toContain("hunter2");
  });
}
