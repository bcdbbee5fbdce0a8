import { afterAll, beforeAll, describe, test } from "vitest";
import { postgresStorage } from "../../../src/adapters/storage/postgres/storage.js";
import { storageConformance } from "../../../src/testing/conformance/storage.js";
import { skipPostgres, sql, startPostgres } from "../../support/postgres.js";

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
});
