import { AgentHarness, startPool } from "belay-harness";
import { httpHandler } from "belay-harness/http";
import { scriptedModel } from "belay-harness/testing";
import { expect, onTestFinished, test } from "vitest";
import { readLog } from "../../src/console/log.js";
import { call, rig, spyTool } from "../support/rig.js";

test("pages end by size, and together hold each entry once", async () => {
  const { session } = await rig([])
    .open()
    .then(async (harness) => {
      for (let n = 0; n < 5; n++) await harness.append("note", `${n}`.repeat(900_000));
      return harness;
    });
  const pages = [await readLog(session)];
  while (pages.at(-1).after < pages.at(-1).end) pages.push(await readLog(session, pages.at(-1).after));
  expect(pages).toHaveLength(2);
  expect(pages.flatMap(({ items }) => items.map(({ data }) => data[0]))).toEqual(["0", "1", "2", "3", "4"]);
  expect((await readLog(session, pages[1].after)).items).toEqual([]);
  await expect(readLog(session, -1)).rejects.toThrow("after must be");
});

test("a page has neither a run's context nor a digest of it, but has an argument of that name", async () => {
  const harness = await rig([call("look", { context: "mine" }), "done"], { tools: [spyTool("look")] }).open();
  await harness.prompt("go", { context: { user: "secret" } });
  await harness.nextRun("later", { context: { user: "secret" } });
  const [{ intent }] = await harness.session.records();
  const page = JSON.stringify(await readLog(harness.session));
  expect(page).not.toContain("secret");
  expect(page).not.toContain(intent.digest);
  expect(page).toContain('"context":"mine"');
});

test("recent decisions name who made them, and come only from sessions that the caller may read", async () => {
  const [model, tools] = [scriptedModel([call("pay"), "done"]), [spyTool("pay", { needsApproval: true })]];
  const pool = await startPool({
    store: "memory",
    harness: (session) => AgentHarness.create({ session, model, tools }),
  });
  onTestFinished(() => pool.close());
  for (const id of ["a:open", "a:closed", "b:other"]) {
    const { pending } = await (await pool.lane(id).submit("go")).wait();
    await (await pool.lane(id).deny(pending[0].callId, "Too much", { by: "dana" })).wait();
  }
  const handler = httpHandler({ pool, authorize: (_, { sessionId }) => sessionId !== "a:closed" && { prefix: "a:" } });
  const { items } = await (await handler(new Request("http://belay.test/decisions"))).json();
  expect(items).toMatchObject([{ sessionId: "a:open", kind: "denied", toolName: "pay", by: "dana", note: "Too much" }]);
});
