import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { Connection } from "../../../src/adapters/storage/postgres/connection.js";
import { postgresStorage } from "../../../src/adapters/storage/postgres/storage.js";
import { unwrap } from "../../../src/core/ports/index.js";
import { storageConformance } from "../../../src/testing/conformance/storage.js";
import { skipPostgres, sql, startPostgres } from "../../support/postgres.js";
import { append, failure, item, open, range, readAll } from "./fixtures.js";
import { testAcrossProcesses } from "./processes.js";

describe.skipIf(skipPostgres)("PostgreSQL", () => {
  let server: Awaited<ReturnType<typeof startPostgres>>;
  let schemas = 0;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.stop());

  /** The URL of an empty store. A schema is much cheaper to make than a database. */
  async function emptyUrl() {
    const name = `store_${++schemas}`;
    await sql(server.url, `CREATE SCHEMA ${name}`);
    return `${server.url}?application_name=${name}&options=-csearch_path%3D${name}`;
  }

  for (const { name, run } of storageConformance(async () => postgresStorage(await emptyUrl()))) test(name, run);
  testAcrossProcesses("postgres", postgresStorage, emptyUrl);

  const OTHERS =
    "pg_stat_activity WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
  const tables = (url) => sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()");
  const expectConnections = (url, count) =>
    vi.waitFor(async () => expect(await sql(url, `SELECT pid FROM ${OTHERS}`)).toHaveLength(count), 20_000);

  test("nothing but a writer creates tables", async () => {
    const url = await emptyUrl();
    expect(unwrap(await postgresStorage(url).list())).toEqual([]);
    expect(await postgresStorage(url).delete("s")).toMatchObject(failure("session_not_found"));
    expect(await tables(url)).toEqual([]);
  });

  test("readers share one connection, and none is left behind", async () => {
    const url = await emptyUrl();
    const storage = postgresStorage(url);
    const handles = [await open(storage)];
    for (let at = 0; at < 10; at++) handles.push(await open(storage, "s", { readOnly: true }));
    await Promise.all([storage.list(), storage.open("s"), storage.open("x", { readOnly: true }), storage.delete("s")]);
    await expectConnections(url, 2);
    for (const handle of handles) unwrap(await handle.close());
    await expectConnections(url, 0);
  });

  test("a closed writer's connection serves the next, without its lock, unless it was lost meanwhile", async () => {
    const url = await emptyUrl();
    const storage = postgresStorage(url);
    const first = await open(storage, "a");
    const [{ pid }] = await sql(url, `SELECT pid FROM ${OTHERS}`);
    await first.close();
    const second = await open(storage, "b");
    const locks = await sql(url, `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND pid = ${pid}`);
    expect(locks).toEqual([{ pid }]);
    await second.close();
    await sql(url, `SELECT pg_terminate_backend(${pid}, 20000)`);
    unwrap(await append(await open(storage, "a"), 0));
  });

  test("the server is told to drop a vanished client within 11 seconds, but never an idle one", async () => {
    const connection = await Connection.open(`${server.url}?options=-cidle_session_timeout%3D60000`);
    const names = ["tcp_keepalives_idle", "tcp_keepalives_interval", "tcp_keepalives_count", "idle_session_timeout"];
    const settings = await connection.query("SELECT current_setting(name) FROM unnest($1::text[]) name", [names]);
    await connection.close();
    expect(settings.flat()).toEqual(["5", "2", "3", "0"]);
  });

  test("stores in two schemas share no lock", async () => {
    await open(postgresStorage(await emptyUrl()));
    expect((await append(await open(postgresStorage(await emptyUrl())), 0)).ok).toBe(true);
  });

  test("a writer whose connection was cut is fenced", async () => {
    const url = await emptyUrl();
    const stale = await open(postgresStorage(url));
    await sql(url, `SELECT pg_terminate_backend(pid, 20000) FROM ${OTHERS}`);
    const next = await open(postgresStorage(url));
    expect(await append(stale, 0, 0)).toMatchObject(failure("session_fenced", /connection/));
    unwrap(await stale.close());
    unwrap(await append(next, 0));
  });

  test("a writer that is still connected is fenced once another has claimed its session", async () => {
    const url = await emptyUrl();
    const stale = await open(postgresStorage(url));
    await sql(url, "UPDATE belay_sessions SET writer = writer + 1");
    expect(await append(stale, 0)).toMatchObject(failure("session_fenced", /another writer/));
    expect([await readAll(stale), unwrap(await stale.latest(""))]).toEqual([[], []]);
  });

  test("a crash of the server loses no batch, synced or not, and a reader carries on", async () => {
    const storage = postgresStorage(`${await emptyUrl()}%20-csynchronous_commit%3Doff`);
    const writer = await open(storage);
    const reader = await open(storage, "s", { readOnly: true });
    unwrap(await append(writer, 0, 3, false));
    await server.restart({ crash: true });
    expect(await append(writer, 3)).toMatchObject(failure("session_fenced"));
    unwrap(await append(await open(storage), 3));
    expect(await readAll(reader)).toEqual(range(1, 4));
  });

  test("a page of large items is cut short", async () => {
    const handle = await open(postgresStorage(await emptyUrl()));
    const items = [1, 2, 3, 4].map((seq) => item(seq, `"${"x".repeat(3e6)}"`));
    unwrap(await handle.append(items, { expectedSeq: 0, sync: true }));
    expect(unwrap(await handle.read({ limit: 1000, reverse: true })).map(({ seq }) => seq)).toEqual([4, 3, 2]);
  });

  test("a newer format is refused by name", async () => {
    const url = await emptyUrl();
    await (await open(postgresStorage(url))).close();
    await sql(url, "UPDATE belay_format SET version = 2");
    expect(await postgresStorage(url).open("s")).toMatchObject(failure("unsupported_format", /format 2/));
  });

  test("another program's table of the same name is refused untouched", async () => {
    const url = await emptyUrl();
    await sql(url, "CREATE TABLE belay_items (rope text)");
    expect(await postgresStorage(url).open("s")).toMatchObject(failure("not_a_store"));
    expect(await tables(url)).toEqual([{ tablename: "belay_items" }]);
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
});
