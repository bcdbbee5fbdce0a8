import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { eventually } from "../../support/cli.js";
import { agentSandbox, bash, call, offered, SLOW } from "../../support/cli-agent.js";

/** Starts a run, and waits until it is in the middle of `SLOW`. */
async function midCommand(cli) {
  const child = cli.start(["run", "Go", "--yes", ...cli.flags], { input: "" });
  await eventually(() => expect(cli.read("starts")).toBe("started\n"));
  return child;
}

async function kill(child, signal = "SIGKILL") {
  child.process.kill(signal);
  return child.done;
}

describe.skipIf(process.platform === "win32").concurrent("going on with a run", { timeout: 120_000 }, () => {
  test.for(["anthropic", "openai"])(
    "after SIGKILL in bash, with %s, nothing is done twice",
    async (provider, context) => {
      const cli = await agentSandbox(context, [call("ls"), bash(SLOW), "Finished."], { provider });
      const child = await midCommand(cli);
      expect(await cli.on("resume")).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(/open in another writer/),
      });
      await kill(child);

      const resumed = await cli.run(["resume", "--session", "s"], { cwd: cli.home });
      expect(resumed).toMatchObject({ status: 0, stdout: "Finished.\n" });
      expect(resumed.stderr).toMatch(/Uncertain: bash echo started/);
      expect(cli.read("starts")).toBe("started\n");
      expect(cli.server.requests.map(({ messages, refused }) => refused ?? messages.length)).toEqual([1, 3, 5]);
      expect(cli.results()[1]).toMatch(/may have taken effect/);
    },
  );

  test("--yes does not cover the repeat of an uncertain command, until settle says it had not run", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), bash(SLOW), "Finished."], { provider: "openai" });
    await kill(await midCommand(cli));
    const { status, stderr } = await cli.on("resume", "--yes");
    expect(status).toBe(3);
    expect(cli.read("starts")).toBe("started\n");
    const [[, callId]] = offered(stderr, "settle");
    expect((await cli.on("show")).stdout).toContain(`belay settle ${callId} --done --session s`);

    const settle = ["settle", callId, "--not-run", "--session", "s"];
    expect((await cli.run(settle, { env: { OPENAI_API_KEY: undefined } })).status).toBe(0);
    cli.write("go", "");
    expect(await cli.on("resume", "--yes")).toMatchObject({
      status: 0,
      stderr: expect.not.stringMatching(/Uncertain/),
    });
    expect(cli.read("starts")).toBe("started\nstarted\n");
  });

  test("run first finishes what a crash left open, and prints only its own answer", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), "Old answer.", "New answer."]);
    await kill(await midCommand(cli));
    const { status, stdout, stderr } = await cli.on("run", "Next");
    expect({ status, stdout }).toEqual({ status: 0, stdout: "New answer.\n" });
    expect(stderr).toMatch(/Resuming.*Old answer\..*Uncertain/s);
  });

  test("a missing key leaves the run open, and show and abort need neither key nor directory", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW)], { provider: "openai" });
    await kill(await midCommand(cli));
    rmSync(cli.cwd, { recursive: true });
    const bare = (...args) =>
      cli.run([...args, "--session", "s"], { cwd: cli.home, env: { OPENAI_API_KEY: undefined } });
    expect(await bare("resume")).toMatchObject({ status: 1, stderr: expect.stringMatching(/Set OPENAI_API_KEY/) });
    expect((await bare("show")).stdout).toMatch(/at work, or cut off, in: bash echo started/);
    expect(await bare("abort")).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/Uncertain: bash.*Aborted/s),
    });
  });

  test("Ctrl-C aborts the run", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW)]);
    const aborted = await kill(await midCommand(cli), "SIGINT");
    expect(aborted).toMatchObject({ status: 130, stdout: "", stderr: expect.stringMatching(/Uncertain.*Aborted/s) });
    expect(await cli.on("resume")).toMatchObject({ status: 0, stderr: "There is nothing to resume.\n" });
  });

  test("SIGTERM lets a running command finish, and leaves the run resumable", async (context) => {
    const cli = await agentSandbox(context, [bash(SLOW), "Finished."]);
    const child = await midCommand(cli);
    child.process.kill("SIGTERM");
    await child.until(/Stopping/);
    cli.write("go", "");
    const { status, stderr } = await child.done;
    expect(status).toBe(3);
    const resumed = await cli.run(offered(stderr, "resume")[0]);
    expect(resumed).toMatchObject({ status: 0, stdout: "Finished.\n", stderr: expect.not.stringMatching(/Uncertain/) });
  });

  test.for(["anthropic", "openai"])("another process redeems a request deferred to %s", async (provider, context) => {
    const cli = await agentSandbox(context, ["Later.", "Never."], { provider });
    const { status, stderr } = await cli.prompt("Hi", "--deferred");
    expect(status).toBe(3);
    cli.server.finishJobs();
    expect(await cli.run(offered(stderr, "resume")[0])).toMatchObject({ status: 0, stdout: "Later.\n" });
    await cli.on("run", "Again", "--deferred");
    await cli.on("abort");
    expect(cli.server.jobs.map((job) => job.status)).toEqual(["done", "cancelled"]);
  });

  test("a budget holds across processes until resume lifts it", async (context) => {
    const cli = await agentSandbox(context, [call("ls"), "Finished."]);
    expect((await cli.prompt("Go", "--max-turns", "1")).status).toBe(3);
    expect((await cli.run(["sessions"])).stdout).toMatch(/waits for a higher budget\n/);
    expect(await cli.on("run", "More")).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/prompt was not accepted/),
    });
    expect((await cli.on("resume", "--max-dollars", "1")).stderr).toMatch(/no known price\..* Use --max-tokens/);
    expect(cli.server.requests).toHaveLength(1);
    expect(await cli.on("resume", "--max-turns", "5")).toMatchObject({ status: 0, stdout: "Finished.\n" });
  });

  test("a mistyped session is refused, and not created", async (context) => {
    const cli = await agentSandbox(context, ["Hello"]);
    await cli.prompt("Hi");
    for (const command of ["resume", "show", "approve", "abort", "delete"]) {
      const result = await cli.run([command, "--session", "z"]);
      expect(result).toMatchObject({ status: 1, stderr: expect.stringMatching(/^belay: Session "z" is not in/) });
    }
    expect(JSON.parse((await cli.run(["sessions", "--json"])).stdout)).toMatchObject([{ id: "s", open: [] }]);
  });
});
