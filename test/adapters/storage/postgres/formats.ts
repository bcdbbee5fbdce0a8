import pg from "pg";
import { expect, onTestFinished, test, vi } from "vitest";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { unwrap } from "../../../../src/core/ports/index.js";
import { open as openAgent } from "../../../golden/scenario.mjs";
import { sql } from "../../../support/postgres.js";
import { failure, open, readAll } from "../fixtures.js";
import { start } from "../processes.js";

/** The first release's writes, each cut down to the columns and tables that it names. */
const FORMAT_1_WRITES = [
  "INSERT INTO belay_sessions (id_hash, id) VALUES ('x', 'x')",
  "UPDATE belay_sessions SET writer = writer + 1",
  "UPDATE belay_sessions SET last_seq = last_seq + 1, updated_at = now() WHERE writer = 1",
  "DELETE FROM belay_keys",
  "INSERT INTO belay_requests (session, session_hash, run_hash, identity_hash, digest, body) VALUES (1, 1, 1, 1, 1, 1)",
];

async function connect(url) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

const formatOf = async (url) => (await sql(url, "SELECT version FROM belay_format"))[0].version;

async function contents(reader) {
  const keys = new Set(unwrap(await reader.latest("")));
  return {
    items: await readAll(reader),
    keys,
    last: unwrap(await reader.read({ stream: "lane/main", limit: 1, reverse: true })),
  };
}

export function testFormats(server) {
  const tables = (url) => sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()");

  test("nothing but a writer creates tables", async () => {
    const url = await server.createSchema();
    expect(unwrap(await postgresStorage(url).list())).toEqual([]);
    expect(unwrap(await postgresStorage(url).catalogue({ limit: 1 }))).toEqual({ sessions: [] });
    expect(await postgresStorage(url).delete("s")).toMatchObject(failure("session_not_found"));
    expect(await tables(url)).toEqual([]);
  });

  test("a newer format is refused by name", async () => {
    const url = await server.createSchema();
    await (await open(postgresStorage(url))).close();
    await sql(url, "UPDATE belay_format SET version = 3");
    const refusal = failure("unsupported_format", /format 3/);
    expect(await postgresStorage(url).open("new")).toMatchObject(refusal);
    expect(await postgresStorage(url).open("s", { readOnly: true })).toMatchObject(refusal);
    expect(await postgresStorage(url).list()).toMatchObject(refusal);
    expect(await sql(url, "SELECT FROM belay_sessions")).toHaveLength(1);
  });

  test("another program's table of the same name is refused untouched", async () => {
    const url = await server.createSchema();
    await sql(url, "CREATE TABLE belay_items (rope text)");
    expect(await postgresStorage(url).open("s")).toMatchObject(failure("not_a_store"));
    expect(await tables(url)).toEqual([{ tablename: "belay_items" }]);
  });

  test("format 1 is read unchanged, and its reader sees the same after the first write has migrated it", async () => {
    const url = await server.createSchema({ format: 1 });
    const storage = postgresStorage(url);
    const reader = await open(storage, "golden", { readOnly: true });
    const before = await contents(reader);
    const listed = unwrap(await storage.list());
    expect(before.items).toHaveLength((await sql(url, "SELECT FROM belay_items WHERE session = 1")).length);
    expect(unwrap(await storage.catalogue({ unsummarised: true, limit: 9 })).sessions).toEqual(
      listed.toSorted((a, b) => b.updatedAt - a.updatedAt),
    );
    expect(await formatOf(url)).toBe(1);

    await open(storage, "new");
    expect(await formatOf(url)).toBe(2);
    expect(await contents(reader)).toEqual(before);
    expect(unwrap(await storage.list())).toEqual(expect.arrayContaining(listed));
  });

  test("migration is refused while a writer of format 1 has a session, and afterwards its every write fails", async () => {
    const url = await server.createSchema({ format: 1 });
    const old = await connect(url);
    await old.query("SELECT pg_advisory_lock('belay_sessions'::regclass::oid::integer, 1)");
    expect(await postgresStorage(url).open("new")).toMatchObject(failure("session_locked", /older Belay is writing/));
    for (const write of FORMAT_1_WRITES) await old.query(`BEGIN; ${write}; ROLLBACK`);
    await old.query("SELECT pg_advisory_unlock_all()");
    await open(postgresStorage(url), "new");
    for (const write of FORMAT_1_WRITES) await expect(old.query(write), write).rejects.toThrow();
  });

  test("a kill at the last step of the migration leaves format 1 whole", async () => {
    const url = await server.createSchema({ format: 1 });
    const reader = await open(postgresStorage(url), "golden", { readOnly: true });
    const before = await contents(reader);
    const blocker = await connect(url);
    await blocker.query("BEGIN; SELECT FROM belay_format FOR UPDATE");
    const { child, ended } = start("hold", "postgres", url);
    const blocked =
      "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE '%UPDATE belay_format%'";
    await vi.waitFor(async () => expect(await sql(url, blocked)).toHaveLength(1), 20_000);
    child.kill("SIGKILL");
    await ended;
    await blocker.query("ROLLBACK");
    expect(await contents(reader)).toEqual(before);
    expect(await formatOf(url)).toBe(1);
    expect(await contents(await open(postgresStorage(url), "golden"))).toEqual(before);
  });

  test.each([1, 2])("the golden store of format %i resumes every open run, and repeats no effect", async (format) => {
    const effects = [];
    const { harness, suspended } = await openAgent(postgresStorage(await server.createSchema({ format })), {
      effects,
      now: () => 1_800_000_002_000,
    });
    onTestFinished(() => harness.close());
    expect(suspended).toHaveLength(format === 1 ? 9 : 12);
    for (const lane of suspended) {
      const { pending, reason } = await lane.resume({ budget: { turns: 9 } });
      if (reason === "signal") await lane.signal("reply", "yes").then(() => lane.resume());
      if (pending) await lane.approve(pending[0].callId);
    }
    if (format === 2) await harness.lane("background").waitForIdle();
    expect(await harness.session.lanes({ open: true })).toEqual([]);
    await harness.prompt("call pay");
    // A tool that waits runs again from its first line, but none of its steps does.
    const again = format === 2 ? ["ask", "later", "parcel", "refund"] : [];
    expect(effects.sort()).toEqual([...again, "risky", "risky"]);
  });
}
