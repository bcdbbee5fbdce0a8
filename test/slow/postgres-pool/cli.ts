import { expect, test } from "vitest";
import { sandbox } from "../../support/cli.js";
import { sql } from "../../support/postgres.js";
import { providerServer } from "../../support/provider-server.js";

const PASSWORD = "correct-horse";

/** `belay worker` and `belay submit`. */
export function testCommands(postgres) {
  test("a worker made from options runs what is submitted, and the password reaches no shell, log or row", async (context) => {
    const command = "env; ps -o args= -p $PPID; echo ran >> proof.txt";
    const server = await providerServer([{ toolCalls: [{ name: "bash", args: { command } }] }, "All done"]);
    context.onTestFinished(() => server.close());
    const cli = sandbox(context);
    const store = postgres.url.replace("belay@", `belay:${PASSWORD}@`);
    cli.env.STORE_URL = store;
    const submit = (...args) => cli.run(["submit", "--store", store, "--session", "s", "--lane", "side", ...args]);

    expect(await submit("Look", "--run-id", "r")).toMatchObject({ status: 0, stdout: "r\n" });
    const model = ["--model", "openai-compatible/m", "--base-url", server.baseURL];
    const worker = cli.start(["worker", "--store", store, ...model, "--tools", "bash"]);
    const asked = await submit("--run-id", "r", "--wait");
    expect(asked.status).toBe(3);
    const [, callId] = /belay submit --approve (\S+) --lane side --session s --store "\$STORE_URL"/.exec(asked.stderr);
    const steered = await submit("--steer", "Be brief", "--run-id", "i", "--json");
    expect(JSON.parse(steered.stdout)).toEqual({ session: "s", lane: "side", runId: "r", id: "i" });
    const approved = await submit("--approve", callId, "--wait");
    expect(approved, approved.stderr).toMatchObject({ status: 0, stdout: "All done\n" });
    expect(cli.read("proof.txt")).toBe("ran\n");

    worker.process.kill("SIGTERM");
    const ended = await worker.done;
    expect(ended.status).toBe(0);
    const rows = await sql(store, "SELECT body FROM belay_items UNION ALL SELECT data::text FROM belay_jobs.job");
    const everything = JSON.stringify([ended, asked, rows, server.requests.at(-1).body]);
    expect(everything).toMatch(/PATH=.*Be brief/);
    expect(everything).not.toContain(PASSWORD);
  });

  test("input for an idle lane prints its id, and an abort of an unknown run fails", async (context) => {
    const cli = sandbox(context);
    cli.env.BELAY_STORE = await postgres.createSchema();
    const submit = (...args) => cli.run(["submit", "--session", "idle", ...args]);
    expect(await submit("--abort", "--run-id", "nope")).toMatchObject({
      status: 2,
      stdout: "",
      stderr: expect.stringContaining('no run "nope"'),
    });
    await submit("Hello", "--lane", "other");
    expect(await submit("--steer", "Hi", "--run-id", "i")).toMatchObject({ status: 0, stdout: "i\n" });
  });

  test("show and abort find a scheduled prompt that no worker has taken in", async (context) => {
    const cli = sandbox(context);
    cli.env.BELAY_STORE = await postgres.createSchema();
    const on = (...args) => cli.run([...args, "--session", "later"]);
    await on("submit", "Sum up", "--run-id", "r", "--at", "2099-05-01T09:00");
    expect((await on("show")).stdout).toContain("run r, scheduled for 2099-05-01 09:00:00: Sum up");
    expect((await on("abort")).stderr).toContain("Aborted: run r");
    expect((await on("show")).stdout).not.toContain("Sum up");
  });

  test("a worker with no model, or a submit that asks for two things, stops at once", async (context) => {
    const cli = sandbox(context);
    cli.env.BELAY_STORE = await postgres.createSchema();
    const [worker, submit] = await Promise.all([cli.run(["worker"]), cli.run(["submit", "--abort", "--resume"])]);
    expect(worker).toMatchObject({ status: 1, stderr: expect.stringContaining("There is no model") });
    expect(submit).toMatchObject({ status: 2, stderr: expect.stringContaining("Give only one of") });
  });
}
