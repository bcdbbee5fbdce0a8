import { AgentHarness, HOOK_NAMES, Session } from "belay-harness";
import { openRpcDocument } from "belay-harness/rpc";
import { expect, onTestFinished, test } from "vitest";
import { CancellationTokenSource, ResponseError } from "vscode-jsonrpc/node";
import { reports } from "../../src/rpc/protocol/reports.js";
import { EVENT_TYPES } from "../../src/rpc/protocol/shapes.js";
import { eventually } from "../support/cli.js";
import { referenceServer } from "../support/mcp.js";
import { providerServer } from "../support/provider-server.js";
import { tempTree } from "../support/temp-tree.js";
import { connect, replies } from "./host.js";

const PAY = { name: "pay", parameters: { type: "object" } };
const paid = { "tool/execute": () => ({ content: "Paid" }) };
const refusal = (name, code) => ({ data: { name, code } });
const cancelled = (token) => new Promise((resolve) => token.onCancellationRequested(resolve));

async function provider(script, options) {
  const server = await providerServer(script, options);
  onTestFinished(() => server.close());
  return server;
}

test("every public method of the harness, lane and session has a counterpart", () => {
  const served = openRpcDocument().methods.map(({ name }) => name);
  const own = (object) =>
    Object.entries(Object.getOwnPropertyDescriptors(object))
      .filter(([name, { value }]) => typeof value === "function" && name !== "constructor")
      .map(([name]) => name);
  // `create` is part of session/open, and `lane` is a parameter.
  const ofSession = [AgentHarness, AgentHarness.prototype, Session, Session.prototype].flatMap(own);
  const wanted = [
    ...own(Object.getPrototypeOf(AgentHarness.prototype)).map((name) => `lane/${name}`),
    ...ofSession.filter((name) => name !== "create" && name !== "lane").map((name) => `session/${name}`),
  ];
  expect(wanted.length).toBeGreaterThan(40);
  expect(wanted.filter((name) => !served.includes(name))).toEqual([]);
});

test("every type of event can be subscribed to", () => {
  const types = reports().Event.options.flatMap(({ shape }) => [...shape.type.values]);
  expect(types.sort()).toEqual([...EVENT_TYPES].sort());
});

test("a host's tool is called with its key, reports progress, and the run's events precede its response", async () => {
  const host = connect({
    ...replies(["pay", { order: 1 }], "Done"),
    "tool/execute"({ sessionId, callId }) {
      host.connection.sendNotification("tool/update", { sessionId, callId, progress: 0.5 });
      return { content: "Paid", isError: null };
    },
  });
  expect(await host.open({ hostTools: [{ ...PAY, once: null }], cwd: null })).toEqual({
    sessionId: "s",
    suspended: [],
  });
  expect(await host.prompt({ runId: "r" })).toMatchObject({ status: "completed", runId: "r", text: "Done" });
  expect([host.events[0].type, host.events.at(-1).type]).toEqual(["run_start", "run_end"]);
  expect(host.events.find(({ type }) => type === "tool_update").progress).toBe(0.5);
  const [{ callId, ...call }] = host.asked("tool/execute");
  expect(call).toMatchObject({ lane: "main", name: "pay", args: { order: 1 }, idempotencyKey: callId });
  expect(await host.results()).toEqual(["Paid"]);
  for (const event of host.events) expect(reports().Event.parse(event)).toEqual(event);
});

test("only the tools that are named are offered, and a project's skills only on request", async () => {
  const cwd = tempTree({
    ".belay/skills/a/SKILL.md": "---\ndescription: A\n---\nBody",
    ".belay/skills/b/SKILL.md": "",
  });
  const host = connect(replies("1", "2"));
  await host.open({ cwd });
  await host.prompt();
  await host.call("session/setTools", { tools: ["ls"], hostTools: [PAY] });
  await host.prompt();
  const [first, second] = host.asked("model/generate").map(({ request }) => request);
  expect([first.tools, first.systemPrompt, second.tools.map(({ name }) => name)]).toEqual([[], "", ["ls", "pay"]]);
  await expect(host.call("session/setTools", { tools: ["rm"] })).rejects.toThrow('no tool "rm"');
  const { problems } = await host.open({ sessionId: "t", cwd, skillDirs: [".belay/skills"] });
  expect(problems).toEqual([expect.stringContaining("SKILL.md")]);
  expect(await host.call("lane/skill", { sessionId: "t", name: "a" })).toMatchObject({ text: "1" });
});

test.each([
  ["an error response", {}, () => new ResponseError(-32002, "Declined"), "Declined", true],
  ["an error that says nothing ran", {}, () => new ResponseError(1, "No order", { notRun: true }), "No order", false],
  ["a safe tool's error", { replay: "safe" }, () => new ResponseError(1, "Busy"), "Busy", false],
  ["an uncertain error", { replay: "safe" }, () => new ResponseError(1, "Lost", { uncertain: true }), "Lost", true],
  ["an uncertain result", {}, () => ({ content: "Lost", isError: true, uncertain: true }), "Lost", true],
  ["null", {}, () => null, "not valid", true],
  ["a misspelt field", {}, () => ({ content: "x", is_error: true }), "is_error", true],
  ["a bad answer from a read-only tool", { readOnly: true }, () => ({ content: 5 }), "not valid", false],
])(
  "%s is an error result, and uncertain only if the effect may have happened",
  async (_, options, answer, text, doubt) => {
    const host = connect({ ...replies(["pay"], "Done"), "tool/execute": answer });
    await host.open({ hostTools: [{ ...PAY, ...options }] });
    expect(await host.prompt()).toMatchObject({ status: "completed" });
    expect(host.events.find(({ type }) => type === "tool_end")).toMatchObject({ isError: true, uncertain: doubt });
    expect((await host.results())[0]).toContain(text);
  },
);

test("a misspelt tool option is refused, by name", async () => {
  const refused = connect().open({ hostTools: [{ ...PAY, needsAproval: true }] });
  await expect(refused).rejects.toThrow('hostTools.0: Unrecognized key: "needsAproval"');
});

test("the host decides on approval and business keys, and a key is paid once", async () => {
  const host = connect({
    ...replies(["pay", { order: 1 }], ["pay", { order: 1, again: true }], ["pay", { order: 2 }], "Done"),
    ...paid,
    "tool/once": ({ args }) => args.order,
    "tool/needsApproval": ({ args }) => args.order === 2,
  });
  await host.open({ hostTools: [{ ...PAY, once: true, needsApproval: "callback" }] });
  const { pending } = await host.prompt();
  expect(await host.call("lane/approve", { callId: pending[0].callId })).toMatchObject({ text: "Done" });
  expect(host.asked("tool/execute").map(({ args }) => args)).toEqual([{ order: 1 }, { order: 2 }]);
});

test.each([[{ block: { reason: "No" } }], ["block"], [false], [{ blok: true }], [new ResponseError(1, "Oops")]])(
  "a before_tool hook that answers %j keeps the tool from running",
  async (answer) => {
    const host = connect({ ...replies(["pay"], "Done"), ...paid, "hook/run": () => answer });
    await host.open({ hostTools: [PAY], hooks: ["before_tool"] });
    await host.prompt();
    expect(host.asked("hook/run")).toMatchObject([{ hook: "before_tool", event: { toolName: "pay", lane: "main" } }]);
    expect(await host.results()).toEqual([expect.stringContaining("blocked")]);
  },
);

test("the ready-made guards ask and block", async () => {
  const host = connect(replies(["write", { path: ".env", content: "" }], ["write", { path: "a", content: "" }]));
  await host.open({ cwd: tempTree({}), tools: ["write"], requireApproval: true, protectPaths: [".env"] });
  expect((await host.prompt()).pending).toMatchObject([{ args: { path: "a" } }]);
  expect((await host.results())[0]).toContain(".env is protected");
});

test("cancelling a prompt ends only the wait, and an abort cancels the host's tool", async () => {
  const host = connect({
    ...replies(["pay"]),
    "tool/execute": (_, token) => cancelled(token).then(() => new ResponseError(-32800, "Cancelled")),
  });
  await host.open({ hostTools: [PAY] });
  const source = new CancellationTokenSource();
  const waits = [host.prompt({ runId: "r" }, source.token), host.call("lane/waitForIdle", {}, source.token)];
  await eventually(() => expect(host.asked("tool/execute")).toHaveLength(1));
  source.cancel();
  for (const wait of await Promise.allSettled(waits)) expect(wait.reason.data.code).toBe("cancelled");
  expect(await host.call("lane/snapshot")).toMatchObject({ status: "running" });
  const again = host.prompt({ runId: "r" });
  await host.call("lane/abort");
  expect(await again).toMatchObject({ status: "aborted", uncertain: [{ toolName: "pay" }] });
});

test("many sessions and lanes work at once", async () => {
  let release = () => {};
  const all = new Promise((resolve) => (release = resolve));
  const host = connect({
    async "model/generate"({ sessionId, request }) {
      if (host.asked("model/generate").length === 25) release();
      return all.then(() => sessionId + request.messages[0].content[0].text);
    },
  });
  const runs = [..."abcde"].flatMap((sessionId) => {
    host.open({ sessionId, events: ["run_end"] });
    return [..."12345"].map(async (lane) => {
      await host.call("session/createLane", { sessionId, name: lane });
      expect((await host.prompt({ sessionId, lane, prompt: lane })).text).toBe(sessionId + lane);
    });
  });
  await Promise.all(runs);
  expect(host.events.map(({ type }) => type)).toEqual(Array(25).fill("run_end"));
});

test("requests that open, close, copy and delete a session take effect in the order sent", async () => {
  const host = connect(replies("Hello"));
  await host.open();
  await host.prompt();
  const source = await host.call("session/export");
  const answers = await Promise.all([
    host.call("session/fork", { id: "fork" }),
    host.open({ sessionId: "fork" }),
    host.call("session/close", { sessionId: "fork" }),
    host.call("session/delete", { sessionId: "fork" }),
    host.call("session/import", { sessionId: "fork", source }),
    host.open({ sessionId: "fork", readOnly: true }),
    host.call("session/getBranch", { sessionId: "fork" }),
  ]);
  expect(answers.at(-1)).toHaveLength(2);
  await expect(host.prompt({ sessionId: "fork" })).rejects.toMatchObject(refusal("SessionError", "session_read_only"));
  await expect(host.open()).rejects.toMatchObject(refusal("SessionError", "session_locked"));
  await expect(host.open({ sessionId: undefined, tools: ["rm"] })).rejects.toThrow("rm");
  const listed = await host.call("session/list", { sessionId: undefined });
  expect(listed.map(({ id }) => id).sort()).toEqual(["fork", "s"]);
});

test("a watch's events go on from its snapshot, in the middle of a reply", async () => {
  let finish = () => {};
  const say = (streamId, delta) =>
    host.connection.sendNotification("model/update", { streamId, delta: { type: "text_delta", delta } });
  const host = connect({
    async "model/generate"({ streamId }) {
      say(streamId, "Hel");
      await new Promise((resolve) => (finish = resolve));
      say(streamId, "lo");
      return "Hello";
    },
  });
  await host.open();
  const run = host.prompt();
  await eventually(() => expect(host.events.at(-1).type).toBe("message_update"));
  const { watchId, snapshot } = await host.call("lane/watch");
  finish();
  await run;
  expect(snapshot.streaming + host.watched[0].assistantMessageEvent.delta).toBe("Hello");
  await host.call("lane/unwatch", { watchId });
  await host.call("lane/append", { customType: "note" });
  expect(host.watched.at(-1).type).toBe("run_end");
});

test("a subagent uses the session's tools, and its approval is its parent's", async () => {
  const parent = replies(["ask", { task: "Pay" }], "Done")["model/generate"];
  const child = replies(["pay"], "I paid")["model/generate"];
  const host = connect({
    ...paid,
    "model/generate": (params) => (params.model.id === "small" ? child : parent)(params),
  });
  const subagents = [{ name: "ask", description: "Asks", tools: ["pay"], model: "host/small" }];
  await host.open({ hostTools: [{ ...PAY, needsApproval: true }], subagents });
  const [{ callId }] = (await host.prompt()).pending;
  expect(await host.call("lane/approve", { callId })).toMatchObject({ text: "Done" });
  expect(await host.results()).toEqual(["I paid"]);
});

test("an MCP server's tools stay when the host's are replaced", async () => {
  const host = connect(replies(["ref__echo", { message: "hi" }], "Done"));
  await host.open({ mcp: { mcpServers: { ref: referenceServer } } });
  await host.call("session/setTools", {});
  await host.prompt();
  expect(await host.results()).toEqual(["Echo: hi"]);
});

test("a key reaches its own server, and no other, nor an event, an error or the store", async () => {
  const apiKey = "sk-secret-0123456789";
  const [own, other] = await Promise.all([provider(["One", "Two"], { apiKey }), provider(["Three"])]);
  const host = connect();
  await host.open({
    hostAdapters: [],
    model: "openai-compatible/a",
    baseUrl: own.baseURL,
    apiKey,
    models: [{ model: "openai-compatible/b", contextWindow: 50_000 }],
  });
  await host.prompt();
  await host.call("lane/setModel", { model: "openai-compatible/b" });
  expect(await host.prompt()).toMatchObject({ text: "Two" });
  await host.call("lane/setModel", { model: "openai-compatible/c", baseUrl: other.baseURL });
  expect(await host.prompt()).toMatchObject({ text: "Three" });
  expect(JSON.stringify(other.requests)).not.toContain(apiKey);
  await host.call("lane/setModel", { model: "anthropic/d", baseUrl: other.baseURL, apiKey });
  const failed = await host.prompt();
  expect(failed.status).toBe("failed");
  const stored = await Promise.all(["session/records", "session/export"].map((method) => host.call(method)));
  expect(JSON.stringify([failed, host.events, stored])).not.toContain(apiKey);
});

test("the server's default address is not used for another provider", async () => {
  const server = await provider([]);
  const host = connect({}, { defaults: { model: "anthropic/a", baseUrl: server.baseURL } });
  await expect(host.open({ hostAdapters: [], model: "openai-compatible/b" })).rejects.toThrow("needs a base URL");
});

test("a deferred request with an output schema is redeemed after the session is opened again", async () => {
  const server = await provider(['{"total":3}']);
  const options = { hostAdapters: [], model: "openai/a", baseUrl: server.baseURL, apiKey: server.apiKey };
  const host = connect();
  await host.open(options);
  const outputSchema = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
  expect(await host.prompt({ deferred: true, outputSchema })).toMatchObject({ reason: "deferred" });
  await host.call("session/close");
  server.finishJobs();
  expect((await host.open(options)).suspended).toEqual(["main"]);
  expect(await host.call("lane/resume")).toMatchObject({ output: { total: 3 } });
});

test("the host's repeat key says which calls are the same", async () => {
  const host = connect({
    ...replies(["pay", { order: 1 }], ["pay", { order: 2 }], ["pay", { order: 1, note: "Again" }]),
    "tool/execute": ({ args }) => (args.order === 1 ? new ResponseError(1, "Timed out") : "Paid"),
    "tool/repeatKey": ({ args }) => args.order,
  });
  await host.open({ hostTools: [{ ...PAY, repeatKey: true }] });
  expect((await host.prompt()).pending).toMatchObject([{ args: { order: 1, note: "Again" } }]);
});

test("a host validates its own tool's arguments and fills in its defaults, before anyone is asked to approve", async () => {
  const host = connect({
    ...replies(["pay", { order: "" }], ["pay", { order: "José" }]),
    "tool/validate": ({ args }) => (args.order ? { args: { cents: 5, ...args } } : { problem: "Name an order." }),
  });
  const parameters = { type: "object", properties: { order: { type: "string", pattern: "(?i)^\\w+$" } } };
  await host.open({ hostTools: [{ name: "pay", parameters, validate: true, needsApproval: true }] });
  expect((await host.prompt()).pending).toMatchObject([{ args: { order: "José", cents: 5 } }]);
  expect((await host.results())[0]).toContain("Name an order.");
});

test("each hook is told what the reference says", async () => {
  const script = replies(["pay"], "Done")["model/generate"];
  const generate = (params) => (params.request.step === "assistant" ? script(params) : "Summary");
  const host = connect({ "model/generate": generate, ...paid, "hook/run": () => null });
  await host.open({ hostTools: [{ ...PAY, needsApproval: true }], hooks: HOOK_NAMES });
  const [{ callId }] = (await host.prompt({ context: { user: "u7" } })).pending;
  await host.call("lane/approve", { callId });
  await host.call("lane/compact");
  await host.call("lane/navigateTree", { entryId: null, summarize: true });
  const asked = host.asked("hook/run");
  expect(new Set(asked.map(({ hook }) => hook))).toEqual(new Set(HOOK_NAMES));
  for (const { hook, event } of asked) expect(reports().hookEvents[hook].parse(event)).toEqual(event);
});
