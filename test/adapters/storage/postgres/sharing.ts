import { expect, test, vi } from "vitest";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { unwrap } from "../../../../src/core/ports/index.js";
import { sql } from "../../../support/postgres.js";
import { append, failure, item, open, range, readAll } from "../fixtures.js";
import { CONNECTIONS, elsewhere } from "./connections.js";

export function testSharing(server) {
  const ids = (count) => Array.from({ length: count }, (_, at) => `s${at}`);

  test("500 writers and their readers use two connections and a few transactions, and leave none behind", async () => {
    const url = await server.createSchema();
    const writers = await Promise.all(ids(500).map((id) => open(postgresStorage(url), id)));
    await Promise.all(writers.map(async (writer) => unwrap(await append(writer, 0, 2))));
    const readers = await Promise.all(ids(500).map((id) => open(postgresStorage(url), id, { readOnly: true })));
    expect(await Promise.all(readers.map(readAll))).toEqual(Array(500).fill(range(1, 2)));
    expect(await sql(url, "SELECT DISTINCT xmin::text FROM belay_items")).toHaveLength(2);
    expect(await sql(url, `SELECT FROM ${CONNECTIONS}`)).toHaveLength(2);
    await Promise.all([...writers, ...readers].map((handle) => handle.close()));
    await vi.waitFor(async () => expect(await sql(url, `SELECT FROM ${CONNECTIONS}`)).toEqual([]), 20_000);
  });

  test("a batch that the server refuses, or whose session was taken over, fails no other in its transaction", async () => {
    const url = await server.createSchema();
    const writers = await Promise.all(ids(9).map((id) => open(postgresStorage(url), id)));
    await sql(url, `UPDATE belay_sessions SET owner = 1 WHERE id = '"s5"'`);
    const results = await Promise.all(
      writers.map((writer, at) => writer.append([item(1, at === 2 ? "\0" : "1")], { expectedSeq: 0, sync: true })),
    );
    expect(results[2]).toMatchObject(failure("storage_failed"));
    expect(results[5]).toMatchObject(failure("session_fenced", /another writer/));
    expect(results.filter(({ ok }) => ok)).toHaveLength(7);
    expect(await sql(url, "SELECT FROM belay_items")).toHaveLength(7);
  });

  test("another process can have a session as soon as it is closed, while this one keeps the rest", async () => {
    const url = await server.createSchema();
    const [closed] = await Promise.all(ids(2).map((id) => open(postgresStorage(url), id)));
    unwrap(await closed.close());
    await open(elsewhere(url), "s0");
    expect(await elsewhere(url).open("s1")).toMatchObject(failure("session_locked"));
  });

  test("stores in two schemas share no lock", async () => {
    await open(postgresStorage(await server.createSchema()));
    expect((await append(await open(postgresStorage(await server.createSchema())), 0)).ok).toBe(true);
  });

  test("a page of large items is cut short", async () => {
    const handle = await open(postgresStorage(await server.createSchema()));
    const items = [1, 2, 3, 4].map((seq) => item(seq, `"${"x".repeat(3e6)}"`));
    unwrap(await handle.append(items, { expectedSeq: 0, sync: true }));
    expect(unwrap(await handle.read({ limit: 1000, reverse: true })).map(({ seq }) => seq)).toEqual([4, 3, 2]);
  });

  test("a stream is read whole in both directions, however its items were batched", async () => {
    const handle = await open(postgresStorage(await server.createSchema()));
    const items = range(1, 3000).map((made) => ({ ...made, stream: made.seq % 700 === 1 ? "rare" : "common" }));
    unwrap(await handle.append(items.slice(0, 2900), { expectedSeq: 0, sync: true }));
    unwrap(await handle.append(items.slice(2900), { expectedSeq: 2900, sync: true }));
    const seqs = async (query) => unwrap(await handle.read({ limit: 3, ...query })).map(({ seq }) => seq);
    expect(await seqs({ stream: "rare", reverse: true })).toEqual([2801, 2101, 1401]);
    expect(await seqs({ stream: "rare", after: 1 })).toEqual([701, 1401, 2101]);
    expect(await seqs({ stream: "common", before: 5, reverse: true })).toEqual([4, 3, 2]);
    expect(await seqs({ stream: "common", after: 998 })).toEqual([999, 1000, 1001]);
  });

  test("a deleted session leaves no row in any table, and its reader is told so", async () => {
    const url = await server.createSchema();
    const storage = postgresStorage(url);
    const writer = await open(storage);
    const summary = { state: "idle", needsPerson: false, body: "1" };
    unwrap(await writer.append(range(1, 200), { expectedSeq: 0, sync: true, summary }));
    await writer.close();
    const reader = await open(storage, "s", { readOnly: true });
    unwrap(await storage.delete("s"));
    expect(await tablesWithRows(url)).toEqual(["belay_format"]);
    unwrap(await append(await open(storage), 0));
    expect(await reader.read({ limit: 1 })).toMatchObject(failure("session_not_found"));
  });
}

export async function tablesWithRows(url) {
  const tables = await sql(
    url,
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename <> 'belay_pool'",
  );
  const selects = tables.map(({ tablename }) => `SELECT '${tablename}' AS name FROM ${tablename}`);
  return (await sql(url, selects.join(" UNION "))).map(({ name }) => name);
}
