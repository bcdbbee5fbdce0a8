// A refinement is code, so it cannot be stored with a wait or a request. It must hold in the next process all the same.
import { expect, test } from "vitest";
import { z } from "zod";
import { call, rig, spyTool } from "../support/rig.js";

const positive = z.object({ cents: z.number().refine((cents) => cents > 0, "must be positive") });

test("a signal that fails a refinement of the wait's schema ends no wait, after a restart too", async () => {
  const execute = (_args, ctx) => ctx.waitFor("price", { schema: positive });
  const r = rig([call("quote"), "Done."], { tools: [spyTool("quote", { replay: "steps", execute })] });
  await (await r.open()).prompt("go");
  await (await r.crash({ tools: [] })).signal("price", { cents: -1 });
  const { waiting } = await (await r.crash()).resume();
  expect(waiting).toMatchObject([{ rejected: expect.stringContaining("must be positive") }]);
});

test("edited arguments that fail a refinement of the tool's schema are refused, after a restart too", async () => {
  const tool = spyTool("refund", { needsApproval: true, parameters: positive });
  const r = rig([call("refund", { cents: 5 }), "Done."], { tools: [tool] });
  const [{ callId }] = (await (await r.open()).prompt("go")).pending;
  await expect((await r.crash()).approve(callId, { args: { cents: -1 } })).rejects.toThrow("must be positive");
  expect(tool.starts).toEqual([]);
});
