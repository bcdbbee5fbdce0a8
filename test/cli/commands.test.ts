import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { AgentHarness, Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { scriptedModel } from "belay-harness/testing";
import { describe, expect, test } from "vitest";
import { COMMANDS } from "../../src/cli/commands.js";
import { AGENT, BUDGET, PROMPT, SHARED } from "../../src/cli/options.js";
import { sandbox } from "../support/cli.js";
import { agentSandbox } from "../support/cli-agent.js";

const npmStart = (cli, ...args) =>
  promisify(execFile)(process.execPath, ["scripts/start.mjs", ...args], { env: { ...cli.env, INIT_CWD: cli.cwd } });

describe.concurrent("belay", { timeout: 120_000 }, () => {
  test("prints its help when bare, and exits with 2 on wrong usage", async (context) => {
    const cli = sandbox(context);
    expect(await cli.run([])).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Usage: belay/) });
    expect(await cli.run(["resum"])).toMatchObject({ status: 2, stderr: expect.stringMatching(/Did you mean resume/) });
    expect(await cli.run(["show"])).toMatchObject({ status: 2, stderr: expect.stringMatching(/--session/) });
    expect(await cli.run(["chat"])).toMatchObject({ status: 2, stderr: expect.stringMatching(/needs a terminal/) });
  });

  test("has every command and option of its own in the manual", () => {
    const manual = readFileSync("docs/cli.md", "utf8");
    const names = [
      ...Object.keys(COMMANDS).map((usage) => `belay ${usage.split(" ")[0]}`),
      ...Object.values({ ...AGENT, ...PROMPT, ...BUDGET, ...SHARED }).map(({ long }) => long),
    ];
    expect(names.filter((name) => !manual.includes(name))).toEqual([]);
  });

  test("npm start runs the demo, which kills a process, repeats nothing and cleans up", async (context) => {
    const cli = sandbox(context);
    const { stdout, stderr } = await npmStart(cli);
    expect(stderr).toBe("");
    expect(stdout).toMatch(
      /scripted.*1 test failed.*1 test passed.*kill -9.*opens the same session.*team has been told/s,
    );
    expect(stdout).toMatch(
      /4 model replies and 3 tool results.*0 model requests, 0 tool calls.*1 message in the outbox/s,
    );
    expect(stdout).toContain('npm start -- run "');
    expect([cli.env.TMPDIR, cli.home, cli.cwd].flatMap((dir) => readdirSync(dir))).toEqual([]);
  });

  test("npm start -- run works where npm was run", async (context) => {
    const cli = await agentSandbox(context, ["Hello"]);
    expect((await npmStart(cli, "run", "Hi", ...cli.flags)).stdout).toBe("Hello\n");
    expect(cli.server.requests[0].system).toContain(cli.cwd);
  });

  test("forks, compacts and deletes a session", async (context) => {
    const cli = await agentSandbox(context, ["One", "They said hello."]);
    await cli.prompt("Hello");
    expect((await cli.on("fork", "copy")).stdout).toBe("copy\n");
    expect((await cli.on("delete")).status).toBe(0);
    expect(await cli.run(["compact", "--session", "copy"])).toMatchObject({ status: 0, stdout: "" });
    expect((await cli.run(["show", "--session", "copy"])).stdout).toMatch(/One\n\[compacted from .*They said hello/);
    expect((await cli.run(["sessions"])).stdout).toMatch(/^copy {2}[\d-]+ [\d:]+ {2}Hello\n$/);
  });

  test("sessions lists an old session that waits, and pages through the idle ones", async (context) => {
    const cli = sandbox(context);
    const storage = sqliteStorage(join(cli.home, ".belay", "sessions.db"));
    const { harness } = await AgentHarness.create({
      session: await Session.open(storage, "old"),
      model: scriptedModel([]),
    });
    await harness.prompt("Wait", { deferred: true });
    for (let index = 0; index < 30; index++) await (await Session.open(storage, `idle-${index}`)).close();
    await harness.close();
    const { stdout, stderr } = await cli.run(["sessions"]);
    expect(stdout).toMatch(/^old .* Wait\n {2}waits for the provider$/m);
    expect(stdout.match(/^idle/gm).length).toBeLessThanOrEqual(20);
    expect(stderr).toMatch(/^ {2}belay sessions '?--cursor=/m);

    const page = async (...args) =>
      JSON.parse((await cli.run(["sessions", "--json", "--state", "idle", ...args])).stdout);
    const first = await page("--limit", "25");
    const second = await page("--cursor", first.cursor);
    expect(new Set([...first.sessions, ...second.sessions].map(({ id }) => id)).size).toBe(30);
    expect(second.cursor).toBeUndefined();
  });

  test("sessions --json gives the name that each session has now, and why one waits", async (context) => {
    const cli = sandbox(context);
    const storage = sqliteStorage(join(cli.home, ".belay", "sessions.db"));
    const names = { renamed: "New", cleared: null, long: "x".repeat(500) };
    for (const [id, last] of Object.entries(names)) {
      for (const name of ["Old", last]) {
        const session = await Session.open(storage, id);
        await session.setName(name);
        await session.close();
      }
    }
    const session = await Session.open(storage, "renamed");
    await (await session.fork({ id: "copy" })).close();
    await session.close();
    const { harness } = await AgentHarness.create({
      session: await Session.open(storage, "waiting"),
      model: scriptedModel([]),
    });
    await harness.prompt("Wait", { deferred: true });
    await harness.close();

    const listed = JSON.parse((await cli.run(["sessions", "--json"])).stdout);
    const rows = Object.fromEntries(listed.map((row) => [row.id, row]));
    expect(rows.renamed).toMatchObject({ name: "New", open: [], uncertain: [] });
    expect(rows.copy.name).toBe("New");
    expect(rows.cleared.name).toBeUndefined();
    expect(rows.long.name).toBe(names.long);
    expect(rows.waiting).toMatchObject({ reason: "deferred", open: [{ lane: "main" }] });
  });
});
