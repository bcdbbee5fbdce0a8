import { memoryStorage } from "belay-harness";
import { postgresStorage } from "belay-harness/postgres";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { crashScenario, SCENARIOS } from "../reliability/scenarios.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";

const names = Object.keys(SCENARIOS);
const slow = { timeout: 240_000 };

test.each(names)("%s: every crash and loss of power, and every pair of them", slow, async (name) => {
  const { histories } = await crashScenario(name, memoryStorage(), { pairs: true, powerLoss: true });
  expect(histories).toBeGreaterThan(100);
});

describe.skipIf(skipPostgres)("on PostgreSQL", () => {
  let server = null;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server?.stop());

  test("every crash of every scenario", slow, async () => {
    const storage = postgresStorage(server.url);
    for (const name of names) expect((await crashScenario(name, storage)).histories).toBeGreaterThan(10);
  });
});
