// One file runs all of these, so that they share one server.
import { afterAll, beforeAll, describe, test } from "vitest";
import { postgresStorage } from "../../../../src/adapters/storage/postgres/storage.js";
import { storageConformance } from "../../../../src/testing/conformance/storage.js";
import { skipPostgres, startPostgres } from "../../../support/postgres.js";
import { testDamage } from "./damage.js";
import { testSharing } from "./sharing.js";

describe.skipIf(skipPostgres)("PostgreSQL", () => {
  const server = {} as Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => void Object.assign(server, await startPostgres()));
  afterAll(() => server.stop?.());

  const checks = storageConformance(async () => postgresStorage(await server.createSchema()));
  for (const { name, run } of checks) test(name, run);
  describe("sessions that share a process", () => testSharing(server));
  describe("damage", () => testDamage(server));
});
