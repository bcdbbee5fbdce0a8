import { defineTool, memoryStorage, subagent } from "belay-harness";
import { CrashTestError, crashTest, scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { call, never, STORES } from "../support/rig.js";

/** An agent that refunds one order, with the tool's options and the way that it gets the tool left open. */
const shop =
  (options = {}, equip = (refund) => ({ tools: [refund] })) =>
  () => {
    const refunds = [];
    const refund = defineTool({
      name: "refund",
      description: "Refund an order",
      parameters: z.object({ order: z.string() }),
      execute: ({ order }) => refunds.push(order),
      ...options,
    });
    return {
      agent: { model: scriptedModel([call("refund", { order: "1042" }), "Done."]), ...equip(refund) },
      run: (harness) => harness.prompt("Refund order 1042", { runId: "r" }),
      check: () => expect(refunds.length).toBeLessThanOrEqual(1),
    };
  };

const failure = (attempt) => attempt.then(expect.unreachable, (error) => error);

describe("crashTest", () => {
  test("passes a sound agent, with a history for each side of each effect", async () => {
    // Five writes, two requests and one call.
    expect(await crashTest(shop())).toEqual({ histories: 1 + 2 * 8 });
  });

  test("catches a tool that is wrongly marked safe, with a trace that can be replayed", async () => {
    const error = await failure(crashTest(shop({ replay: "safe" })));
    expect(error).toBeInstanceOf(CrashTestError);
    expect(error.message).toMatchInlineSnapshot(`
      "The scenario failed after a crash: expected 2 to be less than or equal to 1

        write session
        write+sync operation_started, user message, step_attempt
        request assistant
        write+sync assistant message, tool_started
        tool refund {"order":"1042"}
        -- CRASH after tool refund {"order":"1042"}
        -- restart
        write+sync operation_resumed, tool_started
        tool refund {"order":"1042"}   <- this call starts again: the tool is marked safe to replay
        write toolResult message, step_attempt
        request assistant
        write+sync assistant message, operation_finished

      Run this history alone with { only: "crash 10" }."
    `);
    expect((await failure(crashTest(shop({ replay: "safe" }), { only: error.only }))).message).toBe(error.message);
    expect(await crashTest(shop(), { only: error.only })).toEqual({ histories: 1 });
  });

  test.each([
    ["an extension's tool", (refund) => ({ extensions: [(harness) => harness.addTool(refund)] })],
    [
      "a subagent's tool",
      (refund) => {
        const model = scriptedModel([call("refund", { order: "1042" }), "Done."]);
        const clerk = subagent({ name: "clerk", description: "", tools: [refund], model });
        return { tools: [clerk], model: scriptedModel([call("clerk", { task: "Refund" }), "Done."]) };
      },
    ],
  ])("crashes around %s", async (_, equip) => {
    await crashTest(shop({}, equip));
    await expect(crashTest(shop({ replay: "safe" }, equip))).rejects.toThrow("CRASH after tool refund");
  });

  test("catches a hook with an effect", async () => {
    const scenario = () => {
      let mails = 0;
      const extensions = [(harness) => harness.hooks.on("before_run_end", () => void mails++)];
      return { ...shop({}, (refund) => ({ tools: [refund], extensions }))(), check: () => mails === 1 };
    };
    await expect(crashTest(scenario)).rejects.toThrow(/check returned false.*CRASH after hook before_run_end/s);
  });

  test.each(Object.keys(STORES))("finds on %s what only a loss of power brings out", async (store) => {
    // It knows its own call again, but a read-only call is not synced first, and comes back as another.
    const scenario = () => {
      const keys = new Set();
      const execute = (_, ctx) => keys.add(ctx.idempotencyKey).size;
      return { ...shop({ readOnly: true, execute })(), check: () => keys.size === 1 };
    };
    const storage = STORES[store]();
    await crashTest(scenario, { storage });
    await expect(crashTest(scenario, { storage, powerLoss: true })).rejects.toThrow("POWER LOSS after tool refund");
    expect(await storage.list()).toEqual({ ok: true, value: [] });
  });

  test("finds with pairs what only a second crash brings out", async () => {
    const scenario = () => {
      let starts = 0;
      return { ...shop({ replay: "safe", execute: () => starts++ })(), check: () => starts <= 2 };
    };
    await crashTest(scenario);
    expect((await failure(crashTest(scenario, { pairs: true }))).only).toMatch(/^crash \d+, crash \d+$/);
  });

  test("runs nothing of a process that has died", async () => {
    await crashTest(() => {
      let endings = 0;
      const { agent, run } = shop()();
      return { agent, run: (harness) => run(harness).finally(() => endings++), check: () => endings === 1 };
    });
  });

  test("says what is wrong with a scenario", async () => {
    const changed = (changes) => () => ({ ...shop()(), ...changes });
    const storage = memoryStorage();
    await expect(crashTest(changed({ check: () => false }))).rejects.toThrow("with no crash at all");
    await expect(crashTest(changed({ run: (harness) => harness.prompt("Hi") }))).rejects.toThrow("a runId");
    await expect(crashTest(changed({ run: never }), { timeoutMs: 5, storage })).rejects.toThrow("did not finish");
    await expect(crashTest(shop(), { only: "crash 999" })).rejects.toThrow("There is no point 999");
    await expect(crashTest(shop(), { only: "7" })).rejects.toThrow("Copy it from a failure");
    await expect(crashTest(shop()())).rejects.toThrow("takes a function");
  });
});
