import fc from "fast-check";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { unwrap } from "../../../../src/core/ports/index.js";
import { sql } from "../../../support/postgres.js";
import { append, failure, open } from "../fixtures.js";
import { tablesWithRows } from "./sharing.js";

const COLUMNS = {
  belay_items: ["session", "seq", "stream", "key", "body", "checksum"],
  belay_index: ["session", "name", "upto", "seqs[1]"],
  belay_index_copy: ["session", "name", "upto", "seqs[1]"],
  belay_sessions: ["id_hash", "id", "last_seq", "indexed", "checksum"],
  belay_catalogue: ["id_hash", "id", "session", "state", "due_at", "summary", "checksum"],
};

/** The value with one bit changed. Text stays printable ASCII, since the server would refuse anything else. */
function flipped(value, at) {
  if (typeof value === "number") return value ^ (1 << (at % 9));
  const bytes = Buffer.from(value);
  bytes[at % bytes.length] ^= 1 << (at % 3);
  return Buffer.isBuffer(value) ? bytes : bytes.toString();
}

/** All that a session's writer and the catalogue can be asked. */
async function everything(storage, id) {
  const handle = unwrap(await storage.open(id));
  try {
    const seen = { keys: new Set(unwrap(await handle.latest(""))), once: unwrap(await handle.latest("once/3/")) };
    for (const stream of [undefined, "s0", "s1"]) {
      seen[stream] = [];
      for (let page = [null]; page.length > 0; seen[stream].push(...page)) {
        page = unwrap(await handle.read({ stream, after: seen[stream].at(-1)?.seq, limit: 100 }));
      }
    }
    return seen;
  } finally {
    await handle.close();
  }
}

export function testDamage(server) {
  test("a flipped bit or a lost row, in any table, gives the stored data or session_corrupt", async () => {
    const url = await server.createSchema();
    const storage = postgresStorage(url);
    const summary = { state: "waiting", dueAt: 100, needsPerson: true, body: '{"order":1042}' };
    for (const id of ["a", "b"]) {
      const handle = await open(storage, id);
      // The long item sends the first batch to the index, and the second stays in the tail.
      const items = Array.from({ length: 16 }, (_, at) => {
        const body = JSON.stringify(at === 0 ? "x".repeat(40_000) : `${id} ${at}`);
        return { seq: at + 1, stream: `s${at % 2}`, key: `once/${at < 12 ? at % 8 : at - 8}/`, body };
      });
      unwrap(await handle.append(items.slice(0, 12), { expectedSeq: 0, sync: true }));
      unwrap(await handle.append(items.slice(12), { expectedSeq: 12, sync: true, summary }));
      await handle.close();
    }
    const stored = { a: await everything(storage, "a"), b: await everything(storage, "b") };

    const client = new pg.Client({
      connectionString: url,
      types: { getTypeParser: (type) => (type === 20 ? Number : pg.types.getTypeParser(type)) },
    });
    await client.connect();
    onTestFinished(() => client.end());
    const tables = Object.keys(COLUMNS);
    await client.query(
      `SET synchronous_commit = off; ${tables.map((name) => `CREATE TABLE saved_${name} AS TABLE ${name};`).join("")}`,
    );
    const restore = tables
      .map((name) => `DELETE FROM ${name}; INSERT INTO ${name} OVERRIDING SYSTEM VALUE TABLE saved_${name};`)
      .join("");

    const places = Object.entries(COLUMNS).flatMap(([table, columns]) =>
      [...columns, null].map((column) => [table, column]),
    );
    const noticed = new Set();
    const draws = fc.sample(fc.tuple(fc.nat(), fc.nat()), { seed: 14, numRuns: places.length * 4 });
    for (const [draw, [row, at]] of draws.entries()) {
      const [table, column] = places[draw % places.length];
      const { rows } = await client.query(
        `SELECT ctid::text, ${column ?? 1} AS value FROM ${table} ORDER BY 2, ${table}::text`,
      );
      const { ctid, value } = rows[row % rows.length];
      const damage = column
        ? client.query(`UPDATE ${table} SET ${column} = $2 WHERE ctid = $1`, [ctid, flipped(value, at)])
        : client.query(`DELETE FROM ${table} WHERE ctid = $1`, [ctid]);
      // The server itself refuses two rows with one key.
      await damage.catch((error) => expect(error.code).toBe("23505"));
      const what = `${table}.${column} was ${String(value).slice(0, 40)}`;
      for (const id of ["a", "b"]) {
        const seen = await everything(storage, id).catch((error) => error);
        if (seen.code === "session_corrupt") noticed.add(table);
        else expect(seen, what).toEqual(stored[id]);
      }
      for (const entry of unwrap(await storage.catalogue({ limit: 9 })).sessions) {
        expect(["a", "b"], what).toContain(entry.id);
        expect(entry.summary ?? summary, what).toEqual(summary);
      }
      await client.query(restore);
    }
    expect(noticed).toEqual(new Set(tables));
  });

  test("a session that has lost its row is not made afresh, and can be deleted whole", async () => {
    const url = await server.createSchema();
    const storage = postgresStorage(url);
    const handle = await open(storage);
    unwrap(await append(handle, 0, 200));
    await handle.close();
    await sql(url, "DELETE FROM belay_sessions");
    expect(await storage.open("s")).toMatchObject(failure("session_corrupt"));
    unwrap(await storage.delete("s"));
    expect(await tablesWithRows(url)).toEqual(["belay_format"]);
  });
}
