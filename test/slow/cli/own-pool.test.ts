import { join } from "node:path";
import { AgentHarness, startPool } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { eventually, sandbox } from "../../support/cli.js";
import { scratchDir } from "../../support/rig.js";

const call = (name) => ({ toolCalls: [{ name }] });
const tool = (name, execute, more) => ({ name, description: name, parameters: { type: "object" }, execute, ...more });

/** A program's pool with one run in it, which has gone as far as it can, and the command line beside it. */
async function beside(context, script, tools, budget = undefined) {
  const store = `sqlite:${join(scratchDir(), "own.db")}`;
  const model = scriptedModel(script);
  const harness = (session) => AgentHarness.create({ session, model, tools });
  const pool = await startPool({ store, harness, onProblem() {} });
  context.onTestFinished(() => pool.close({ graceMs: 0 }));
  const lane = pool.lane("s");
  const run = await lane.submit("Go", { budget });
  await run.wait();
  const cli = sandbox(context);
  const belay = (...args) => cli.run([...args, "--store", store]);
  // The worker lets go of the session a moment after the run has stopped.
  const on = (...args) =>
    eventually(async () => {
      const result = await belay(...args, "--session", "s");
      expect(result.stderr).not.toContain("`belay show` works meanwhile");
      return result;
    });
  return { lane, belay, on, ended: () => eventually(async () => expect((await run.wait()).status).toBe("completed")) };
}

describe("the command line beside a program's own pool", { timeout: 120_000 }, () => {
  const refund = tool("refund", () => "Refunded", { needsApproval: true });
  const parcel = tool("parcel", (_, ctx) => ctx.waitFor("parcel"), { readOnly: true });
  const look = tool("look", () => "Found", { readOnly: true });

  test.for([
    [["approve"], refund],
    [["deny"], refund],
    [["signal", "parcel", "1"], parcel],
    [["resume", "--max-turns", "5"], look, { turns: 1 }],
  ])("leaves the run to the pool after $0", async ([words, used, budget], context) => {
    const { on, ended } = await beside(context, [call(used.name), "Done."], [used], budget);
    expect(await on(...words)).toMatchObject({ status: 0, stderr: "Stored. The pool's worker goes on with it.\n" });
    await ended();
  });

  test("gives a settled step its result as a value", async (context) => {
    const cards = [];
    const charge = async (_, ctx) => cards.push(await ctx.step("card", () => Promise.reject(new Error("Timed out"))));
    const script = [call("charge"), "Unsure.", call("charge"), "Done."];
    const { lane, on } = await beside(context, script, [tool("charge", charge, { replay: "steps" })]);
    expect((await on("settle", "--done", "--result", '{"id":"ch_9"}')).status).toBe(0);
    await (await lane.submit("Again")).wait();
    expect(cards).toEqual([{ id: "ch_9" }]);
  });

  test("shows that a run failed, and why", async (context) => {
    const { belay, on } = await beside(context, [{ failure: { kind: "fatal", message: "No such model." } }], []);
    expect((await on("show")).stdout).toMatch(/The last run failed \(\w+\): .*No such model\./);
    await eventually(async () => expect((await belay("sessions")).stdout).toContain("its last run failed"));
  });
});
