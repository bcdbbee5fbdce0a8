import { vi } from "vitest";
import { storeRig } from "../stores.js";
import { testQueries } from "./queries.js";
import { testRecovery } from "./recovery.js";
import { testRequests } from "./requests.js";
import { testWaiting } from "./waiting.js";
import { testWatch } from "./watch.js";

// Most of the time goes on waiting for polls, so all the tests run at once.
vi.setConfig({ maxConcurrency: 40, testTimeout: 90_000 });

/** What a pool does on every store. test/slow runs it on those that `npm test` leaves out. */
export function testPool(makeStore) {
  for (const suite of [testRecovery, testRequests, testWaiting, testQueries, testWatch]) {
    suite((context) => storeRig(context, makeStore));
  }
}
