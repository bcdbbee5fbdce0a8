// Scenarios for crashTest that between them cover every operation. They run on any store.
import assert from "node:assert/strict";
import { subagent, textOf } from "belay-harness";
import { crashTest, scriptedModel } from "belay-harness/testing";
import { call, calls, transient } from "../support/rig.js";
import { auditConversation, auditLog, readLog } from "./audit.js";

/** Tries the crashes of one scenario. After each, the log must keep the promises, and then the scenario's own check. */
export function crashScenario(name, storage, options = {}) {
  const scenario = () => {
    const outside = new Outside();
    const { check, ...rest } = SCENARIOS[name](outside);
    return {
      ...rest,
      async check(result, harness) {
        const log = await readLog(storage, harness.session.id);
        for (const { messages } of outside.requests) auditConversation(messages);
        auditLog(log, outside.starts);
        const said = (role) => log.flatMap(({ message }) => (message?.role === role ? textOf(message.content) : []));
        await check(result, { harness, log, said, count: (type) => log.filter((item) => item.type === type).length });
      },
    };
  };
  return crashTest(scenario, { storage, ...options });
}

/** What outlives a process: the tools' effects, and what the provider was asked. */
class Outside {
  starts = [];
  requests = [];

  times = (name) => this.starts.filter(({ toolName }) => toolName === name).length;

  tool(name, { execute = () => "ok", ...options } = {}) {
    const run = (args, ctx) => {
      if (!options.readOnly) this.starts.push({ toolName: name, callId: ctx.callId, key: ctx.idempotencyKey });
      return execute(args, ctx);
    };
    return { name, description: name, parameters: { type: "object" }, execute: run, ...options };
  }

  model(script, info = {}) {
    const model = scriptedModel(script, info);
    const note = (ask) => (request, ctx) => this.requests.push(request) && ask(request, ctx);
    return {
      ...model,
      generate: note(model.generate),
      deferred: { ...model.deferred, submit: note(model.deferred.submit) },
    };
  }
}

const go = (lane, options = {}) => lane.prompt("go", { runId: "go", ...options });
const completes = (outcome, text = "Done.") => assert.deepEqual([outcome.status, outcome.text], ["completed", text]);

/** Takes a run through its suspensions to its end. */
async function seeThrough(lane, running, approves = (_call) => true) {
  let outcome = await running;
  while (outcome.status === "suspended") {
    const [waiting] = outcome.pending ?? [];
    if (waiting) outcome = await lane[approves(waiting) ? "approve" : "deny"](waiting.callId);
    else outcome = await lane.resume({ budget: { turns: 10 } });
  }
  return outcome;
}

/** Has a conversation, then does an operation that has no runId, unless a process before this one did. */
const afterTalking = (prompts, operate) => async (harness, suspended) => {
  for (const lane of suspended) await lane.resume();
  for (const [index, text] of prompts.entries()) await harness.prompt(text, { runId: String(index) });
  const records = await harness.session.records();
  const started = records.find(({ intent }) => intent && intent.kind !== "run");
  const outcome = started ? await harness.session.getOutcome(started.runId) : await operate(harness);
  assert.equal(outcome.status, "completed");
  return go(harness);
};

export const SCENARIOS = {
  "parallel tools": (outside) => ({
    agent: {
      model: outside.model([calls(["read"], ["put"], ["send"]), "Done."]),
      tools: [outside.tool("read", { readOnly: true }), outside.tool("put", { replay: "safe" }), outside.tool("send")],
    },
    run: (harness) => go(harness),
    check(outcome, { said }) {
      completes(outcome);
      assert.deepEqual(said("user"), ["go"]);
      assert.equal(said("toolResult").filter((text) => text === "ok").length, outcome.uncertain ? 2 : 3);
      assert.ok(outside.times("send") === 1 || (outside.times("send") === 0 && outcome.uncertain));
      assert.equal(new Set(outside.starts.filter(({ toolName }) => toolName === "put").map(({ key }) => key)).size, 1);
    },
  }),

  "a tool that recovers": (outside) => {
    const recover = () => (outside.times("ship") ? { status: "done", result: "ok" } : { status: "not_run" });
    return {
      agent: { model: outside.model([call("ship"), "Done."]), tools: [outside.tool("ship", { recover })] },
      run: (harness) => go(harness),
      check: (outcome, { said }) =>
        assert.deepEqual([outside.times("ship"), outcome.uncertain, said("toolResult")], [1, undefined, ["ok"]]),
    };
  },

  "a model that repeats an interrupted call": (outside) => {
    const model = outside.model(({ messages }) =>
      /^(go|This call was interrupted)/.test(textOf(messages.at(-1).content)) ? call("refund") : "Done.",
    );
    return {
      agent: { model, tools: [outside.tool("refund")] },
      run: (harness) => seeThrough(harness, go(harness), () => outside.times("refund") === 0),
      check(outcome) {
        completes(outcome);
        assert.equal(outside.times("refund"), 1);
      },
    };
  },

  "one once key on two lanes": (outside) => ({
    agent: { model: outside.model([call("pay"), "Done."]), tools: [outside.tool("pay", { once: () => "1042" })] },
    async run(harness) {
      if (!harness.lanes().includes("side")) await harness.createLane("side");
      return Promise.all([harness, harness.lane("side")].map((lane) => seeThrough(lane, go(lane), () => false)));
    },
    check(outcomes) {
      for (const outcome of outcomes) completes(outcome);
      assert.ok(outside.times("pay") === 1 || (outside.times("pay") === 0 && outcomes.some((one) => one.uncertain)));
    },
  }),

  "queues and deferred writes": (outside) => {
    const notes = [];
    let queued = null;
    return {
      // The model waits, so that the run is still open when the input comes.
      agent: { model: outside.model(() => queued.then(() => "Done.")) },
      async run(harness) {
        const running = go(harness);
        queued = Promise.all([
          ...["steer", "followUp", "nextRun"].map((queue) => harness[queue](queue, { id: queue })),
          harness.append("note").then(({ id }) => notes.push(id)),
        ]);
        await Promise.all([running, queued]);
        return harness.prompt("again", { runId: "again" });
      },
      check(outcome, { said, log }) {
        completes(outcome);
        assert.deepEqual(said("user"), ["go", "steer", "followUp", "nextRun", "again"]);
        for (const id of notes) assert.equal(log.filter((item) => item.id === id).length, 1);
      },
    };
  },

  "an abort during a tool": (outside) => {
    let lane = null;
    const execute = async (_, { signal }) => {
      const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
      void lane.followUp("later", { id: "later" });
      void lane.abort();
      await stopped;
      throw new Error("Stopped.");
    };
    return {
      agent: { model: outside.model([call("send"), "Done.", "Done."]), tools: [outside.tool("send", { execute })] },
      run(harness) {
        lane = harness;
        return go(harness);
      },
      check(outcome, { count }) {
        assert.equal(outcome.status, count("abort_requested") ? "aborted" : "completed");
        assert.equal(outcome.unconsumed?.length ?? 0, count("abort_requested"));
        assert.ok(outside.times("send") <= 1 && outcome.uncertain.length === 1);
      },
    };
  },

  "deferred requests": (outside) => ({
    agent: { model: outside.model([call("send"), "Done."]), tools: [outside.tool("send")] },
    run: (harness) => seeThrough(harness, go(harness, { deferred: true })),
    check(outcome, { count }) {
      completes(outcome);
      assert.equal(count("step_deferred"), 2);
      assert.ok(outside.times("send") <= 1);
    },
  }),

  "an approval and a denial": (outside) => ({
    agent: {
      model: outside.model([calls(["allowed"], ["denied"]), "Done."]),
      tools: ["allowed", "denied"].map((name) => outside.tool(name, { needsApproval: true })),
    },
    run: (harness) => seeThrough(harness, go(harness), ({ toolName }) => toolName === "allowed"),
    check(outcome, { count }) {
      completes(outcome);
      assert.deepEqual([count("approval_requested"), count("approval_answered"), outside.times("denied")], [2, 2, 0]);
      assert.ok(outside.times("allowed") === 1 || (outside.times("allowed") === 0 && outcome.uncertain));
    },
  }),

  "a subagent that needs approval": (outside) => {
    const tools = [outside.tool("send", { needsApproval: true })];
    const clerk = subagent({ name: "clerk", description: "", tools, model: outside.model([call("send"), "Sent."]) });
    return {
      agent: { model: outside.model([call("clerk", { task: "Send it" }), "Done."]), tools: [clerk] },
      run: (harness) => seeThrough(harness, go(harness)),
      check(outcome, { harness, said }) {
        completes(outcome);
        assert.deepEqual(
          [harness.lanes().length, said("user"), said("toolResult").at(-1)],
          [2, ["go", "Send it"], "Sent."],
        );
        assert.ok(outside.times("send") === 1 || (outside.times("send") === 0 && outcome.uncertain));
      },
    };
  },

  "a retry, a repair and a budget": (outside) => {
    const script = ({ messages }) => (outside.requests.length === 1 ? transient() : messages.length > 1 ? "{}" : "No.");
    return {
      agent: { model: outside.model(script), budget: { turns: 1 } },
      run: (harness) => seeThrough(harness, go(harness, { outputSchema: { type: "object" } })),
      check: (outcome, { said }) => assert.deepEqual([outcome.output, said("assistant")], [{}, ["No.", "{}"]]),
    };
  },

  "an overflow": (outside) => {
    const overflow = { failure: { kind: "overflow", message: "Too long." } };
    const script = ({ step, messages }) => (step === "assistant" && messages.length === 3 ? overflow : "Done.");
    return {
      agent: { model: outside.model(script) },
      run: (harness) => harness.prompt("first", { runId: "first" }).then(() => go(harness)),
      check(outcome, { count }) {
        completes(outcome);
        assert.deepEqual([count("compaction"), count("step_failed")], [1, 1]);
      },
    };
  },

  "a compaction in pieces": (outside) => {
    // Each summary lists the marks that it was shown, so one that skips a piece loses a mark.
    const marks = (messages) => [...new Set(textOf(messages[0].content).match(/[①②③]/g))].sort().join("");
    const model = outside.model(({ step, messages }) => (step === "assistant" ? "Done." : `Saw ${marks(messages)}`), {
      contextWindow: 1000,
    });
    return {
      agent: { model, compaction: false },
      run: afterTalking([[..."①②③"].join(" word".repeat(150))], (harness) => harness.compact()),
      check(outcome, { count }) {
        completes(outcome);
        assert.ok(count("summary_progress") > 1);
        assert.deepEqual([count("compaction"), marks(outside.requests.at(-1).messages)], [1, "①②③"]);
      },
    };
  },

  "a navigation with a summary": (outside) => ({
    agent: { model: outside.model(({ step }) => (step === "assistant" ? "Done." : "It was said.")) },
    run: afterTalking(["first"], (harness) => harness.navigateTree(null, { summarize: true })),
    async check(_, { harness }) {
      const branch = await harness.session.getBranch();
      assert.deepEqual(
        branch.map((entry) => entry.summary ?? textOf(entry.message.content)),
        ["It was said.", "go", "Done."],
      );
    },
  }),
};
