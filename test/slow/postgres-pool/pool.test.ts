import { connectPool } from "belay-harness/worker";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { skipPostgres, startPostgres } from "../../support/postgres.js";
import { testCommands } from "./cli.js";
import { testFailures } from "./failures.js";
import { testRequests } from "./requests.js";

// The failures mostly wait, so they start first and the rest run meanwhile, all on one server.
vi.setConfig({ maxConcurrency: 12 });

describe.skipIf(skipPostgres)("a pool of workers", { timeout: 150_000 }, () => {
  const postgres = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(postgres, await startPostgres()));
  afterAll(() => postgres.stop());

  describe.concurrent("at work", () => {
    testFailures(postgres);
    testRequests(postgres);
    testCommands(postgres);
  });

  test("without pg-boss, the error says what to install", async () => {
    vi.doMock("pg-boss", () => Promise.reject(new Error("Cannot find package")));
    await expect(connectPool(postgres.url)).rejects.toThrow('Run "npm install pg-boss"');
  });
});
