// An agent whose model, tools and hooks do at random all that real ones can, and check what they are asked to do.
import assert from "node:assert/strict";
import { err, ok, ToolError, textOf, toolResult } from "belay-harness";
import { auditConversation, contentOf, resultIdOf } from "./audit.js";
import { TICK_MS, ticks } from "./clock.js";
import { waitingTools } from "./simulated-waits.js";

const parameters = {
  "~standard": { validate: (value) => ({ value }), jsonSchema: { input: () => ({ type: "object" }) } },
};
const USAGE = { input: 3, output: 2, cacheRead: 0, cacheWrite: 0, cost: 0.25 };
/** What a picky server refuses: some prompts, and some results. */
const REFUSED = /input \d*3\b|done (send|read|ask)|It broke|Not run/;

/** `world` has the dice, the log so far, how much of it is synced, and `check`, which notes a broken promise. */
export function simulatedAgent(world, config) {
  const { dice, starts } = world;
  const unlucky = (odds) => world.faulty && dice.oneIn(odds);
  const stored = (matches) => world.log.findLast(matches);
  const isSynced = (item) => item?.seq <= world.syncedSeq();
  const notRun = new Set();
  const refused = new Set();
  const asked = new WeakSet();

  function reply({ step, tools, messages = [] }) {
    if (config.picky && messages.some(({ content }) => REFUSED.test(textOf(content))))
      return err({ kind: "refused", message: "refused" });
    if (world.faulty && world.now() < world.downUntil) return err({ kind: "transient", message: "down" });
    if (unlucky(7)) {
      const kind = dice.pick(["transient", "transient", "transient", "fatal", "overflow", "too_large"]);
      return err({ kind, message: kind, usage: dice.oneIn(2) ? USAGE : undefined });
    }
    const text = unlucky(25) ? "" : config.wordy && dice.oneIn(2) ? "word ".repeat(120) : "{}";
    const count =
      step !== "assistant" || tools.length === 0 || dice.below(9) < (world.faulty ? 4 : 8)
        ? 0
        : dice.pick([1, 1, 2, 3]);
    const calls = Array.from({ length: count }, () => {
      // Dwelling on a few tools brings out their clashes.
      const liked = tools.filter(({ name }) => config.liked.includes(name));
      const { name } = dice.pick(liked.length > 0 && !dice.oneIn(5) ? liked : tools);
      return { type: "toolCall", name: unlucky(30) ? "nothing" : name, args: { n: dice.below(2) } };
    });
    const stopReason = unlucky(12) ? dice.pick(["length", "pause", "refusal"]) : "stop";
    return ok({ content: [{ type: "text", text }, ...calls], stopReason, usage: USAGE });
  }

  function checkRequest({ step, messages, cacheKey, probe }) {
    auditConversation(messages);
    assert.ok(!world.faulted, "A request was made after a write had failed.");
    // A search for what was refused belongs to the attempt that failed.
    if (step !== "assistant" || probe) return;
    const lane = cacheKey.slice(cacheKey.indexOf("/") + 1);
    const attempt = stored((item) => item.lane === lane && item.type === "step_attempt");
    assert.ok(attempt && !asked.has(attempt), "A request was made with no stored attempt of its own.");
    assert.ok(attempt.attempt <= config.maxAttempts, "A step has had too many attempts.");
    assert.ok(!stored((item) => item.id === attempt.resultEntryId), "A stored reply was asked for again.");
    asked.add(attempt);
  }

  const model = (id) => ({
    provider: "simulated",
    id,
    contextWindow: config.wordy ? 1000 : 100_000,
    async generate(request, ctx) {
      world.check(() => checkRequest(request));
      await dice.dawdle();
      ctx.update({ type: "text_delta", delta: "." });
      if (unlucky(80)) await ticks(40);
      if (unlucky(80)) throw new Error("The adapter has a bug.");
      return reply(request);
    },
    deferred: {
      async submit(request) {
        world.check(() => checkRequest(request));
        await dice.dawdle();
        return unlucky(8) ? err({ kind: "transient", message: "busy" }) : ok(request.tools.map(({ name }) => name));
      },
      async poll(names) {
        await dice.dawdle();
        if (unlucky(4)) return dice.oneIn(2) ? ok({ status: "pending" }) : err({ kind: "transient", message: "down" });
        const result = reply({ step: "assistant", tools: names.map((name) => ({ name })) });
        return ok(result.ok ? { status: "done", reply: result.value } : { status: "failed", failure: result.error });
      },
      cancel: () => dice.dawdle().then(() => ok()),
    },
  });

  function checkStart(tool, args, { callId, idempotencyKey }) {
    const intent = stored((item) => item.type === "tool_started" && item.callId === callId);
    assert.ok(intent, "A tool started before its intent was stored.");
    assert.ok(
      !stored((item) => item.lane === intent.lane && resultIdOf(item) === callId),
      "A call that has a result started again.",
    );
    const aborted = stored(
      (item) => item.type === "abort_requested" && item.runId === intent.runId && item.lane === intent.lane,
    );
    assert.ok(!aborted, "A tool started after its run was aborted.");
    assert.ok(!world.faulted, "A tool started after a write had failed.");
    if (tool.readOnly) return;
    assert.ok(isSynced(intent), "A tool started before its intent was synced.");
    const answer = stored((item) => item.type === "approval_answered" && item.callId === callId);
    const request = stored((item) => item.type === "approval_requested" && item.callId === callId);
    const isWithdrawn = request?.repeats && stored(({ name, value }) => name === request.repeats && value?.settled);
    if ((request && !isWithdrawn) || tool.needsApproval)
      assert.ok(answer?.approved, "A call started without its approval.");
    if (request && !isWithdrawn)
      assert.deepEqual(args, (answer?.edited ?? request).args, "A call started with arguments that nobody approved.");

    const claim = tool.once && stored((item) => item.kind === "once" && item.value?.callId === callId);
    if (tool.once) assert.ok(isSynced(claim), "A tool started before its once key was claimed.");

    const before = starts.findLast((start) => start.callId === callId);
    if (before) assert.equal(idempotencyKey, before.idempotencyKey, "A call's idempotency key changed.");
    // Whoever says that a start had no effect answers for it.
    const isVoid = (id) =>
      refused.has(id) || stored(({ name, value }) => name === id && value?.settled?.status === "not_run");
    const vouchedFor = notRun.delete(callId) || (before && isVoid(callId));
    if (vouchedFor || (before && tool.replay === "safe") || tool.replay === "steps") return;
    assert.ok(!before, `A call of ${tool.name} started twice.`);

    // A repeat that fails in its turn takes the first call's place, so what is said of it holds for both.
    const isAnsweredFor = (start) =>
      stored(({ kind, name }) => kind === "uncertain" && name === start.callId)?.value === null &&
      stored(({ value }) => value?.idempotencyKey === start.idempotencyKey && value.settled?.status === "not_run");
    const twins = starts.filter(
      (start) => start.toolName === tool.name && start.n === args.n && !isVoid(start.callId) && !isAnsweredFor(start),
    );
    const resultOf = (start) => stored((item) => resultIdOf(item) === start.callId);
    if (tool.once) {
      const succeeded = twins.some((twin) => /(^|\n)done/.test(textOf(contentOf(resultOf(twin)))));
      assert.ok(!succeeded, "A once key with a stored success was used again.");
      assert.ok(twins.length === 0 || request?.repeats, "A once key was used again without approval.");
    }
    const asking = stored((item) => item.message?.content.some((block) => block.callId === callId));
    const doubt = twins.find((twin) => {
      const mark = stored((item) => item.kind === "uncertain" && item.name === twin.callId);
      const cutOff = resultOf(twin)?.seq < asking.seq && /may have/.test(textOf(contentOf(resultOf(twin))));
      return cutOff && mark?.value !== null && !mark?.value.settled;
    });
    assert.ok(!doubt || request?.repeats, "The model repeated an uncertain call without approval.");
  }

  async function work(name, ctx) {
    await dice.dawdle();
    ctx.update("working");
    if (unlucky(40)) await ticks(45);
    // Long enough for a sibling's wait to end.
    else if (unlucky(8)) await ticks(14);
    if (unlucky(10)) throw new Error("It broke.");
    if (unlucky(15)) {
      refused.add(ctx.callId);
      throw new ToolError("Nothing happened.");
    }
    if (unlucky(20))
      return toolResult({ content: "It timed out, and may have worked.", isError: true, uncertain: true });
    return unlucky(25) ? toolResult({ content: `done ${name}`, terminate: true }) : `done ${name}`;
  }

  function tool(name, options, execute = (_args, ctx) => work(name, ctx)) {
    const self = { name, description: "", parameters, ...options };
    self.execute = (args, ctx) => {
      world.check(() => checkStart(self, args, ctx));
      const { callId, idempotencyKey } = ctx;
      if (!self.readOnly) starts.push({ toolName: name, n: args.n, callId, idempotencyKey, ...options });
      return execute(args, ctx);
    };
    return self;
  }

  async function recover(_args, ctx) {
    await dice.dawdle();
    const status = dice.pick(["done", "not_run", "unknown"]);
    if (status === "not_run") notRun.add(ctx.callId);
    return { status, result: "recovered" };
  }

  const subagent = (name, tools, background = false) =>
    tool(name, { replay: "safe", delegates: true, background }, async (_, ctx) => {
      await dice.dawdle();
      return (await ctx.delegate({ prompt: "task", tools })).text;
    });
  const plainTools = [
    tool("read", { readOnly: true }),
    tool("put", { replay: "safe" }),
    tool("send", { timeoutMs: 20 * TICK_MS }),
    tool("ship", { recover, executionMode: "sequential" }),
    tool("pay", { once: ({ n }) => String(n) }),
    tool("wire", { once: ({ n }) => String(n), recover }),
    tool("drop", { needsApproval: true }),
    ...waitingTools(world, tool, unlucky),
  ];

  function addHooks({ hooks }) {
    const sometimes = (name, odds, ...results) =>
      hooks.on(name, async () => {
        await dice.dawdle();
        if (unlucky(60)) throw new Error("The hook has a bug.");
        return unlucky(odds) ? dice.pick(results) : undefined;
      });
    for (const name of ["before_run", "transform_context", "before_request", "after_response", "before_resume"]) {
      sometimes(name, 1);
    }
    sometimes("before_tool", 5, { block: { reason: "no" } }, { ask: true }, { args: { n: 1 } });
    sometimes("after_tool", 12, { terminate: true });
    sometimes("before_run_end", 6, { followUp: "more" });
    sometimes("before_compaction", 4, { decline: true }, { summary: "short" });
    sometimes("before_navigation", 4, { decline: true }, { summary: "short" });
  }

  return {
    model: model("first"),
    models: [model("second")],
    tools: [
      ...plainTools,
      subagent("ask", [...plainTools, subagent("dig", plainTools)]),
      subagent("aside", plainTools, true),
    ],
    toolExecution: config.sequential ? "sequential" : "parallel",
    retry: { maxAttempts: config.maxAttempts, baseDelayMs: TICK_MS, idleTimeoutMs: 30 * TICK_MS },
    ...(config.pauseAt && { drive: "manual", pauseAt: config.pauseAt }),
    budget: { turns: config.turns },
    now: world.now,
    extensions: config.hooks ? [addHooks] : [],
    shouldStopAfterTurn: config.hooks ? () => dice.dawdle().then(() => unlucky(10)) : undefined,
  };
}
