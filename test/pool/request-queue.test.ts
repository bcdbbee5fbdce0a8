import { expect, test } from "vitest";
import { memoryStorage } from "../../src/adapters/storage/memory.js";
import { Session } from "../../src/core/session.js";
import { RequestQueue } from "../../src/pool/request-queue.js";

test("a worker that wakes after others have taken over still takes its try back, once", async () => {
  const queue = await RequestQueue.of(await Session.open(memoryStorage(), "s"));
  for (const id of ["frozen", "killed", "current"]) queue.countTry("main", id);
  for (const id of ["frozen", "frozen", "unknown"]) await queue.add({ kind: "lockLost", lane: "main", id });
  expect(queue.lanes.get("main")?.tries).toMatchObject({ count: 2, id: "current" });
});
