// Writes the golden stores: node test/golden/scenario.mjs DIR. Once a format is released, its files are never remade.
import { join } from "node:path";
import { AgentHarness, defineTool, Session, subagent, textOf, toolResult } from "belay-harness";
import { jsonlStorage } from "belay-harness/jsonl";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";

export const stores = (dir) => ({
  sqlite: sqliteStorage(join(dir, "store.db")),
  jsonl: jsonlStorage(join(dir, "jsonl")),
});

/** The agent. With `hang`, whatever is told to hang does, so that closing the harness leaves it open. */
export async function open(
  storage,
  { hang = false, effects = [], now = () => 1_800_000_000_000, session: given } = {},
) {
  const stall = () => (hang ? new Promise(() => {}) : undefined);
  const usage = { input: 10, output: 2, cacheRead: 0, cacheWrite: 0, cost: 0.01 };
  let failures = 0;
  // A prompt names the tools to call. Anything else is answered in words.
  const model = scriptedModel(async ({ step, messages }) => {
    const said = textOf(messages.at(-1).content);
    if (said.includes("HANG")) await stall();
    if (step !== "assistant") return "A summary.";
    if (said === "flaky" && failures++ === 0) return { failure: { kind: "transient", message: "Overloaded.", usage } };
    if (!said.startsWith("call ")) return { text: said.includes("schema") ? '{"n":1}' : `Answer to: ${said}`, usage };
    const toolCalls = said
      .split(" ")
      .slice(1)
      .map((name) => ({ name, args: { task: "call risky" } }));
    return { toolCalls, usage };
  });
  const tool = (name, options, answer = () => "ok") =>
    defineTool({
      name,
      description: name,
      parameters: { type: "object" },
      ...options,
      execute: (_, ctx) => effects.push(name) && answer(ctx),
    });
  const risky = tool("risky", { needsApproval: true });
  const tools = [
    risky,
    tool("pay", { once: () => "order-1" }),
    tool("stuck", {}, stall),
    tool("doubtful", {}, () => toolResult({ content: "Timed out.", isError: true, uncertain: true })),
    tool("last", {}, () => toolResult({ content: "bye", terminate: true })),
    tool("parcel", { replay: "steps" }, async (ctx) => {
      await ctx.step("label", () => effects.push("label"));
      await ctx.sleep(1000);
      return ctx.step("refund", async () => effects.push("refund") && "refunded");
    }),
    tool("ask", { readOnly: true }, (ctx) => ctx.waitFor("reply", { schema: { type: "string" }, data: { q: 1 } })),
    tool("later", { background: true, needsApproval: true }),
    subagent({ name: "helper", description: "helper", tools: [risky] }),
  ];
  const session = given ?? (await Session.open(storage, "golden"));
  return { model, ...(await AgentHarness.create({ session, model, tools, now, retry: { baseDelayMs: 0 } })) };
}

export async function write(storage) {
  const { harness, model } = await open(storage, { hang: true });
  const { session } = harness;
  const leaf = async (lane) => (await lane.snapshot()).leafId;
  await Promise.all([harness.setModel(model), harness.setThinkingLevel("low"), harness.setActiveTools(null)]);
  await harness.prompt(
    [
      { type: "text", text: "é 😀 \u2028 \ud800" },
      { type: "image", data: "AAAA", mimeType: "image/png" },
    ],
    { runId: "first" },
  );
  const start = await leaf(harness);
  await Promise.all([
    session.setName("Golden"),
    session.setLabel(start, "start"),
    session.setFact("n", 1),
    session.setConfig({ a: 1 }),
  ]);
  await harness.prompt("flaky");
  await harness.prompt("count", { outputSchema: { type: "object", required: ["n"] } });
  await harness.approve((await harness.prompt("call risky")).pending[0].callId);
  await harness.prompt("call pay doubtful last");
  await harness.navigateTree(start, { summarize: true });
  await harness.prompt("more");
  await harness.compact();
  await harness.append("note", { a: [1] });
  await harness.cancelQueued((await harness.nextRun("never")).id);
  await harness.nextRun("queued", { id: "q" });

  const leave = async (name, work) => {
    const lane = await harness.createLane(name, start);
    Promise.resolve(work(lane)).catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, 100));
    return lane;
  };
  await leave("approval", (lane) => lane.prompt("call risky"));
  await leave("subagent", (lane) => lane.prompt("call helper"));
  await leave("deferred", (lane) => lane.prompt("later", { deferred: true }));
  await leave("budget", (lane) => lane.prompt("call pay", { budget: { turns: 1 } }));
  await leave("tool", (lane) => lane.prompt("call stuck"));
  await leave("compaction", (lane) => lane.prompt("go").then(() => lane.compact({ instructions: "HANG" })));
  await leave("navigation", (lane) => lane.navigateTree(null, { summarize: true, instructions: "HANG" }));
  await leave("timer", (lane) => lane.prompt("call parcel", { context: { user: "u7" } }));
  await leave("signal", (lane) =>
    lane
      .prompt("call ask")
      .then(() => lane.signal("reply", 7))
      .then(() => lane.resume()),
  );
  await leave("background", (lane) => lane.prompt("call later"));
  const step = await leave("step/é", (lane) => lane.prompt("HANG"));
  await Promise.all([step.steer("steer"), step.followUp("follow"), step.append("late")]);
  const aborting = await leave("aborting", (lane) => lane.prompt("call stuck"));
  aborting.abort().catch(() => {});
  await aborting.append("after the abort");
  await harness.close({ graceMs: 0 });
}

if (process.argv[1] === import.meta.filename)
  for (const storage of Object.values(stores(process.argv[2]))) await write(storage);
