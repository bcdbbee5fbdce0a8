// A changed byte in the catalogue or its indexes must not hide a session from a pool.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { AgentHarness, Session, startPool } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import Database from "better-sqlite3";
import { expect, onTestFinished, test, vi } from "vitest";
import { allSessions } from "../../../src/pool/catalogue.js";
import { call, scratchDir, spyTool } from "../../support/rig.js";

const NOW = 1_800_000_000_000;
const TOMORROW = NOW + 86_400_000;
const QUERIES = [
  [{ dueBy: TOMORROW }, ["u/later"]],
  [{ needsPerson: true }, ["u/asks"]],
  [{ state: "waiting" }, ["u/asks", "u/later"]],
  [{ state: "waiting", prefix: "u/a" }, ["u/asks"]],
  [{}, ["idle", "u/asks", "u/later"]],
];

const model = scriptedModel(({ messages }) => (JSON.stringify(messages).includes("Pay") ? call("pay") : "Done."));
const harness = (session) => AgentHarness.create({ session, model, tools: [spyTool("pay", { needsApproval: true })] });

async function build() {
  // So that every run of the test meets the same bytes.
  vi.setSystemTime(NOW);
  onTestFinished(() => void vi.useRealTimers());
  const file = join(scratchDir(), "a.db");
  const pool = await startPool({ store: `sqlite:${file}`, harness });
  await (await pool.lane("idle").submit("Hi")).wait();
  await (await pool.lane("u/asks").submit("Pay")).wait();
  await pool.lane("u/later").submit("Hi", { at: TOMORROW });
  await pool.close();
  return file;
}

/** The sessions that a pool's query gives, or the code of its error. */
async function find(storage, query) {
  const ids = new Set();
  try {
    for await (const { id } of allSessions(storage, query)) ids.add(id);
    return [...ids].sort();
  } catch (error) {
    return error.code;
  }
}

test("each byte of the catalogue's pages can change, and a query is right or says that the store is damaged", async () => {
  const file = await build();
  const database = new Database(file);
  const size = database.pragma("page_size", { simple: true });
  const pages = database.prepare("SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'catalogue'").pluck().all();
  database.close();
  const whole = readFileSync(file);
  const places = pages
    .flatMap((page) => Array.from({ length: size }, (_, at) => (page - 1) * size + at))
    .filter((at) => whole[at] !== 0);
  let right = 0;
  for (const at of places) {
    const changed = Buffer.from(whole);
    changed[at] ^= 1 << (at % 8);
    const copy = join(scratchDir(), "a.db");
    writeFileSync(copy, changed);
    const storage = sqliteStorage(copy);
    const release = storage.hold();
    for (const [query, ids] of QUERIES) {
      const found = await find(storage, query);
      if (found === "session_corrupt") continue;
      expect(found, `${JSON.stringify(query)} with byte ${at} changed`).toEqual(ids);
      right++;
    }
    await release();
  }
  expect(right).toBeGreaterThan(0.9 * places.length * QUERIES.length);
}, 600_000);

test.each(["id", "state"])("a session is found although its entry's %s has become a blob", async (column) => {
  const file = await build();
  new Database(file).exec(`UPDATE catalogue SET ${column} = CAST(${column} AS BLOB)`).close();
  const { value } = await sqliteStorage(file).catalogue({ needsPerson: true, limit: 9 });
  expect(value.sessions).toEqual([{ id: "u/asks", updatedAt: expect.any(Number) }]);
});

test("an entry that lies under another session's number does not stand for that session", async () => {
  const file = await build();
  const database = new Database(file);
  database.exec("UPDATE catalogue SET session = -session; UPDATE catalogue SET session = 4 + session").close();
  const { value } = await sqliteStorage(file).catalogue({ limit: 9 });
  expect(value.sessions.filter(({ summary }) => summary).map(({ id }) => id)).toEqual(["u/asks"]);
});

test("a session whose entry is damaged stays due while other writers come and go, until a new summary mends it", async () => {
  const file = await build();
  new Database(file).exec("UPDATE catalogue SET checksum = checksum + 1").close();
  const storage = sqliteStorage(file);
  await (await Session.open(storage, "u/later")).close();
  expect(await find(storage, { dueBy: TOMORROW })).toEqual(["u/later"]);

  const pool = await startPool({ store: storage, harness });
  onTestFinished(() => pool.close());
  await (await pool.lane("u/later").submit("Hi")).wait();
  const { value } = await storage.catalogue({ prefix: "u/later", limit: 1 });
  expect(value.sessions[0].summary).toBeDefined();
});
