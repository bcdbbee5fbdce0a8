import { afterAll, beforeAll, describe, vi } from "vitest";
import { postgresStorage } from "../../src/entry/postgres.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";
import { testQueries } from "./behaviour/queries.js";
import { testRecovery } from "./behaviour/recovery.js";
import { testRequests } from "./behaviour/requests.js";
import { testWaiting } from "./behaviour/waiting.js";
import { testWatch } from "./behaviour/watch.js";
import { LOCAL_STORES, storeRig } from "./stores.js";

// Most of the time goes on waiting for polls, so all the tests run at once.
vi.setConfig({ maxConcurrency: 40, testTimeout: 90_000 });

function testPool(makeStore) {
  for (const suite of [testRecovery, testRequests, testWaiting, testQueries, testWatch]) {
    suite((context) => storeRig(context, makeStore));
  }
}

describe.concurrent("a pool", () => {
  for (const [kind, makeStore] of Object.entries(LOCAL_STORES)) describe(`on ${kind}`, () => testPool(makeStore));

  describe.skipIf(skipPostgres)("on postgres", () => {
    let server: Awaited<ReturnType<typeof startPostgres>>;
    beforeAll(async () => {
      server = await startPostgres();
    });
    afterAll(() => server.stop());
    testPool(async () => postgresStorage(await server.createSchema()));
  });
});
