// One file runs all of these, so that they share one server.
import { afterAll, beforeAll, describe } from "vitest";
import { postgresStorage } from "../../src/adapters/storage/postgres/storage.js";
import { testConnections } from "../adapters/storage/postgres/connections.js";
import { testFormats } from "../adapters/storage/postgres/formats.js";
import { testAcrossProcesses } from "../adapters/storage/processes.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";

describe.skipIf(skipPostgres)("PostgreSQL", () => {
  const server = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(server, await startPostgres()));
  afterAll(() => server.stop?.());

  testAcrossProcesses("postgres", postgresStorage, () => server.createSchema());
  describe("connections", () => testConnections(server));
  describe("formats", () => testFormats(server));
});
