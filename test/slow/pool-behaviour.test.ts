import { postgresStorage } from "belay-harness/postgres";
import { afterAll, beforeAll, describe } from "vitest";
import { testPool } from "../pool/behaviour/suite.js";
import { LOCAL_STORES } from "../pool/stores.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";

describe.concurrent("a pool", () => {
  for (const kind of ["memory", "jsonl", "custom"]) describe(`on ${kind}`, () => testPool(LOCAL_STORES[kind]));

  describe.skipIf(skipPostgres)("on postgres", () => {
    let server: Awaited<ReturnType<typeof startPostgres>>;
    beforeAll(async () => {
      server = await startPostgres();
    });
    afterAll(() => server.stop());
    testPool(async () => postgresStorage(await server.createSchema()));
  });
});
