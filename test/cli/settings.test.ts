import { join } from "node:path";
import { AgentHarness, getModel, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { describe, expect, test } from "vitest";
import { agentSandbox, bash, call } from "../support/cli-agent.js";
import { skipPostgres, startPostgres } from "../support/postgres.js";
import { providerServer } from "../support/provider-server.js";

const storeOf = (cli) => sqliteStorage(join(cli.home, ".belay", "sessions.db"));

describe.concurrent("what a session keeps", { timeout: 120_000 }, () => {
  test("a later run needs only the session, and an import drops what is local", async (context) => {
    const cli = await agentSandbox(context, ["One", call("ls"), "Two"], { files: { "sub/inner.txt": "" } });
    await cli.prompt("Hi", "--cwd", "sub", "--tools", "ls, read", "--thinking", "low", "--system-prompt", "Be brief.");
    await cli.run(["run", "Again", "--session", "s"], { cwd: cli.home });
    expect(cli.server.requests.at(-1)).toMatchObject({
      tools: ["ls", "read"],
      system: "Be brief.",
      body: { reasoning_effort: "low" },
    });
    expect(cli.results()).toEqual(["inner.txt"]);

    const original = await Session.open(storeOf(cli), "s", { readOnly: true });
    await (await Session.import(storeOf(cli), "copy", original.export())).close();
    await original.close();
    const { settings } = JSON.parse((await cli.run(["show", "--session", "copy", "--json"])).stdout);
    expect(settings).toEqual({
      model: "openai-compatible/test",
      thinking: "low",
      systemPrompt: "Be brief.",
      extensions: [],
    });
  });

  test("another provider's key never goes to a stored base URL, and --model beats a branch's choice", async (context) => {
    const cli = await agentSandbox(context, ["First", "Third"]);
    const other = await providerServer(["Second"], { apiKey: "other-key" });
    context.onTestFinished(() => other.close());
    Object.assign(cli.env, { OPENAI_API_KEY: "other-key", OPENAI_BASE_URL: other.baseURL });
    await cli.prompt("Hi");
    const model = getModel("openai", "chosen");
    const { harness } = await AgentHarness.create({ session: await Session.open(storeOf(cli), "s"), model });
    await harness.setModel(model);
    await harness.close();

    expect((await cli.on("run", "Hi")).stdout).toBe("Second\n");
    expect((await cli.on("run", "Hi", "--model", "openai-compatible/back")).stdout).toBe("Third\n");
    expect(cli.server.requests.map(({ body }) => body.model)).toEqual(["test", "back"]);
    expect(JSON.stringify(cli.server.requests)).not.toContain("other-key");
  });

  test("a price and a body are kept, unless the body holds a credential, and a file is attached", async (context) => {
    const cli = await agentSandbox(context, ["One", "Two", "Three"], { files: { "notes.md": "Buy milk" } });
    await cli.prompt("Read", "--attach", "notes.md", "--price", "3,15", "--body", '{"temperature":0.2}');
    expect(cli.server.requests[0].messages[0].text).toContain("Buy milk");
    await cli.on("run", "Again");
    expect((await cli.on("run", "Again", "--body", '{"api_key":"hunter2"}')).stderr).toMatch(/Done: .*\$/);
    expect(cli.server.requests[1].body.temperature).toBe(0.2);
    expect((await cli.on("show", "--json")).stdout).not.toContain("hunter2");
    expect((await cli.on("run", "Again")).stderr).toContain("held credentials");
  });

  test("a base URL with credentials is not kept, and no default takes its place", async (context) => {
    const cli = await agentSandbox(context, ["Hello"], { provider: "openai" });
    cli.env.OPENAI_BASE_URL = cli.server.baseURL;
    expect((await cli.prompt("Hi", "--base-url", `${cli.server.baseURL}?token=hunter2`)).status).toBe(0);
    expect((await cli.on("show", "--json")).stdout).not.toContain("hunter2");
    expect((await cli.on("run", "Hi")).stderr).toMatch(/held credentials.*--base-url/);
    expect(cli.server.requests).toHaveLength(1);
  });

  test.skipIf(skipPostgres)("the store's password reaches neither the shell nor a message", async (context) => {
    const postgres = await startPostgres();
    context.onTestFinished(() => postgres.stop());
    const store = postgres.url.replace("belay@", "belay:hunter%402@");
    const cli = await agentSandbox(context, [bash("env; ps -o args= -p $PPID"), "Seen."]);
    Object.assign(cli.env, { DATABASE_URL: store, DB_PASS: "hunter@2", HARMLESS: "visible" });
    const asked = await cli.prompt("Look", "--store", store);
    expect(asked.stderr).toContain('--store "$STORE_URL"');
    expect((await cli.on("approve", "--store", store)).status).toBe(0);
    expect(cli.results()[0]).toContain("HARMLESS=visible");
    expect(cli.results()[0] + asked.stderr).not.toContain("hunter");
  });
});
