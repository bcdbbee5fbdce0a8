// One file runs all of these, so that they share one server.
import { afterAll, beforeAll, describe, test } from "vitest";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { storageConformance } from "../../../../src/testing/conformance/storage.js";
import { skipPostgres, startPostgres } from "../../../support/postgres.js";
import { testAcrossProcesses } from "../processes.js";
import { testConnections } from "./connections.js";
import { testDamage } from "./damage.js";
import { testFormats } from "./formats.js";
import { testSharing } from "./sharing.js";

describe.skipIf(skipPostgres)("PostgreSQL", () => {
  const server = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(server, await startPostgres()));
  afterAll(() => server.stop?.());

  const checks = storageConformance(async () => postgresStorage(await server.createSchema()));
  for (const { name, run } of checks) test(name, run);
  testAcrossProcesses("postgres", postgresStorage, () => server.createSchema());
  describe("sessions that share a process", () => testSharing(server));
  describe("connections", () => testConnections(server));
  describe("damage", () => testDamage(server));
  describe("formats", () => testFormats(server));
});
