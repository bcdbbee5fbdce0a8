import { join } from "node:path";
import { AgentHarness, createAgentSession, getModel, openStore, protectPaths, Session } from "belay-harness";
import { nodeEnv } from "belay-harness/node";
import { builtinTools } from "belay-harness/tools";
import { connectPool } from "belay-harness/worker";
import { describe, expect, test } from "vitest";
import { connect } from "../rpc/host.js";
import { agentSandbox, bash, call } from "../support/cli-agent.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";

const write = (path) => call("write", { path, content: "new" });

function guard(harness) {
  harness.hooks.on("before_tool", ({ args }) =>
    args.path === "secret" ? { block: { reason: "No." } } : { ask: true },
  );
}

/** An RPC host on the sandbox's default store. */
function rpcHost(cli, answers = {}, options = {}) {
  const host = connect(answers, { ...options, defaults: { store: `sqlite:${cli.home}/.belay/sessions.db` } });
  const model = { model: "openai-compatible/test", baseUrl: cli.server.baseURL, cwd: cli.cwd };
  return {
    ...host,
    /** Opens the session, leaves a run suspended, and closes it. */
    async begin(params) {
      await host.call("session/open", { ...model, ...params });
      const outcome = await host.prompt();
      await host.call("session/close");
      return outcome;
    },
  };
}

const library = async (cli, options) =>
  createAgentSession({ agentDir: join(cli.home, ".belay"), sessionId: "s", ...options });

test.skipIf(skipPostgres)(
  "a run begun in each front end ends in each other, with its tools, guard and system prompt",
  { timeout: 180_000 },
  async (context) => {
    const postgres = await startPostgres();
    context.onTestFinished(() => postgres.stop());
    const script = ({ messages }) => [write(messages[0].text), write("secret"), "Done."][(messages.length - 1) / 2];
    const files = { "guard.mjs": `export default ${guard}`, "work/AGENTS.md": "Be kind." };
    const cli = await agentSandbox(context, script, { files });
    const store = postgres.url;
    Object.assign(cli.env, { BELAY_STORE: store });
    const [storage, pool] = await Promise.all([openStore(store), connectPool(store)]);
    context.onTestFinished(() => pool.close());

    const [model, baseUrl, cwd] = ["openai-compatible/test", cli.server.baseURL, cli.at("work")];
    const settings = { cwd, tools: ["read", "write"], systemPrompt: "Be brief.", discover: true };
    const code = ["--extension", "guard.mjs", "--yes"];
    const flags = [
      ...cli.flags.slice(2),
      "--cwd",
      cwd,
      "--tools",
      "read,write",
      "--system-prompt",
      "Be brief.",
      ...code,
    ];
    const host = connect({}, { extensions: [guard], defaults: { store } });
    const overRpc = async (sessionId, params, method, more) => {
      await host.call("session/open", { sessionId, ...params });
      return host.call(method, { sessionId, ...more }).finally(() => host.call("session/close", { sessionId }));
    };
    const inLibrary = async (sessionId, options, work) => {
      const { harness } = await createAgentSession({ storage, sessionId, extensions: [guard], ...options });
      return work(harness).finally(() => harness.close());
    };
    const ownModel = getModel("openai-compatible", "test", { baseURL: baseUrl });
    const start = {
      cli: (id) => cli.run(["run", id, "--session", id, ...flags]),
      rpc: (id) => overRpc(id, { model, baseUrl, ...settings }, "lane/prompt", { prompt: id }),
      library: (id) => inLibrary(id, { model: ownModel, ...settings }, (harness) => harness.prompt(id)),
      worker: async (id) => (await pool.lane(id).submit(id)).wait(),
    };
    // A program's model is code, so its address has to be given again.
    const address = (id) => (id.startsWith("library") ? baseUrl : undefined);
    const finish = {
      cli: (id, callId) =>
        cli.run(["approve", callId, "--session", id, ...code, ...(address(id) ? ["--base-url", baseUrl] : [])]),
      rpc: (id, callId) => overRpc(id, { baseUrl: address(id) }, "lane/approve", { callId }),
      library: (id, callId) => inLibrary(id, {}, (harness) => harness.approve(callId)),
      worker: async (id, callId) => (await pool.lane(id).approve(callId)).wait(),
    };
    const names = Object.keys(start);
    const pairs = names.flatMap((from) =>
      names.flatMap((to) => (from === to ? [] : { from, to, id: `${from}-${to}` })),
    );
    const withWorker = async (options, work) => {
      const worker = cli.start(["worker", ...options]);
      await Promise.all(pairs.map(work));
      worker.process.kill("SIGTERM");
      await worker.done;
    };
    const read = async (id, work) => {
      const session = await Session.open(storage, id, { readOnly: true });
      return work(session).finally(() => session.close());
    };

    await withWorker(flags, ({ from, id }) => start[from](id));
    await withWorker([...cli.flags.slice(2), ...code], async ({ to, id }) => {
      const { operation } = await read(id, (session) => session.status());
      await finish[to](id, operation.pending[0].callId);
    });

    for (const { id } of pairs) {
      const last = cli.server.requests.findLast(({ messages }) => messages[0].text === id);
      expect(cli.read(`work/${id}`), id).toBe("new");
      expect(last.tools, id).toEqual(["read", "write"]);
      expect(last.system, id).toMatch(/^Be brief\..*Be kind\./s);
      expect(last.messages.at(-1).text, id).toContain("No.");
      expect((await read(id, (session) => session.status())).operation, id).toBeUndefined();
    }
    expect(cli.read("work/secret")).toBeUndefined();
  },
);

describe("what a session requires", { timeout: 120_000 }, () => {
  test("a command for a host's shell does not run on this machine, and can be denied there", async (context) => {
    const cli = await agentSandbox(context, [bash("touch made"), "Very well."]);
    const host = rpcHost(cli);
    const params = { tools: ["bash"], requireApproval: true, hostAdapters: ["shell"] };
    await host.begin(params);
    expect(await cli.on("approve")).toMatchObject({ status: 1, stderr: expect.stringContaining("its host's shell") });
    expect((await cli.on("deny")).status).toBe(3);
    await host.call("session/open", params);
    expect(await host.call("lane/resume")).toMatchObject({ text: "Very well." });
    expect(cli.read("made")).toBeUndefined();
  });

  test("a host's protected paths hold on the command line", async (context) => {
    const cli = await agentSandbox(context, [call("ls"), write(".env"), "Done."]);
    await rpcHost(cli).begin({ tools: ["ls", "write"], protectPaths: [".env"], budget: { turns: 1 } });
    expect((await cli.on("resume", "--yes", "--max-turns", "9")).status).toBe(0);
    expect(cli.results()[1]).toContain(".env is protected");
  });

  test("a hook that a program adds after opening is required, until it is added again or waived", async (context) => {
    const cli = await agentSandbox(context, ["One", "Two", "Three"]);
    const model = getModel("openai-compatible", "test", { baseURL: cli.server.baseURL });
    const protect = ({ hooks }) => hooks.on("before_tool", protectPaths(nodeEnv(), [".env"]));
    const first = await library(cli, { model });
    protect(first.harness);
    await first.session.prompt("Hi").finally(first.session.close);

    const second = await library(cli, { model });
    await expect(second.session.prompt("Hi")).rejects.toMatchObject({ code: "requirement_missing" });
    protect(second.harness);
    expect((await second.session.prompt("Hi").finally(second.session.close)).text).toBe("Two");

    const third = await library(cli, { model, without: ["guard"] });
    expect((await third.session.prompt("Hi").finally(third.session.close)).text).toBe("Three");
  });

  test("deny needs no key or directory", async (context) => {
    const cli = await agentSandbox(context, [bash("touch made"), "Very well."], { provider: "openai" });
    await cli.prompt("Go");
    const denied = await cli.run(["deny", "--session", "s"], { env: { OPENAI_API_KEY: undefined } });
    expect(denied).toMatchObject({ status: 3, stderr: expect.stringContaining("OPENAI_API_KEY") });
    expect((await cli.on("resume")).stdout).toBe("Very well.\n");
  });
});

describe("what a session keeps", { timeout: 120_000 }, () => {
  test("a bare opening writes nothing, and a tool that the host did not name needs consent", async (context) => {
    const cli = await agentSandbox(context, ["Hello", write("a")]);
    await cli.prompt("Hi", "--tools", "read,write", "--system-prompt", "Be brief.", "--yes");
    const host = rpcHost(cli);
    const storage = await openStore(`sqlite:${cli.home}/.belay/sessions.db`);
    const reader = (await storage.open("s", { readOnly: true })).value;
    context.onTestFinished(() => reader.close());
    const lastItem = () => reader.read({ reverse: true, limit: 1 });
    const before = await lastItem();
    await host.call("session/open");
    expect(await lastItem()).toEqual(before);
    expect(await host.prompt()).toMatchObject({ reason: "approval" });
    expect(cli.server.requests[1]).toMatchObject({ tools: ["read", "write"], system: "Be brief." });
  });

  test("the settings of the first release are read, where no tools meant all", async (context) => {
    const cli = await agentSandbox(context, ["Hello"]);
    const session = await Session.open(await openStore("memory"));
    await session.setFact("belay.settings", {
      model: "openai-compatible/old",
      systemPrompt: "Be brief.",
      extensions: [],
    });
    await session.setConfig({ baseUrls: { "openai-compatible": cli.server.baseURL }, cwd: cli.cwd });
    const agent = await library(cli, { session, sessionId: undefined });
    await agent.session.prompt("Hi").finally(agent.session.close);
    expect(cli.server.requests[0]).toMatchObject({ body: { model: "old" }, system: "Be brief." });
    expect(cli.server.requests[0].tools).toHaveLength(7);
  });
});

test("a program's own run keeps its guard although `belay run` has kept settings in its session", async (context) => {
  const cli = await agentSandbox(context, ["Hello.", write("note"), write("secret"), "Done."]);
  expect((await cli.prompt("Hi")).status).toBe(0);
  const session = await Session.open(await openStore(`sqlite:${cli.home}/.belay/sessions.db`), "s");
  const model = getModel("openai-compatible", "test", { baseURL: cli.server.baseURL });
  const tools = builtinTools(nodeEnv({ cwd: cli.cwd }));
  const { harness } = await AgentHarness.create({ session, model, tools, extensions: [guard] });
  expect((await harness.prompt("Go")).reason).toBe("approval");
  await harness.close();

  const { stderr } = await cli.on("approve", "--yes");
  expect(cli.read("secret")).toBeUndefined();
  expect(stderr).toContain("a program's own harness");
  expect((await cli.on("approve", "--yes", "--without", "guard")).status).toBe(0);
});
