// A store in an agent's working directory, with default settings, beside another process that reads it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Session } from "belay-harness";
import { sqliteStorage } from "belay-harness/sqlite";
import { expect, test } from "vitest";
import { sandbox } from "../../support/cli.js";

function startAgent({ onTestFinished }, { cwd, env }, kind) {
  const script = join(import.meta.dirname, "agent-beside-store.mjs");
  const child = spawn(process.execPath, [script, kind], { cwd, env, stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function kill() {
    child.kill("SIGKILL");
    await closed;
  }
  onTestFinished(kill);
  async function act(file, prompt) {
    child.stdin.write(`${JSON.stringify([file, prompt])}\n`);
    return (await answers.next()).value;
  }
  return { act, kill };
}

const listSessions = async (cli, file) =>
  expect((await cli.run(["sessions", "--store", `sqlite:${file}`])).status).toBe(0);

test.for([
  ["the model greps", "grep order", "completed"],
  ["the program copies the store's files", "copy", "copied"],
])("no refund is paid again after %s, a reader comes and goes, and a kill", async ([, touch, answer], context) => {
  const cli = sandbox(context);
  const refunds = ["refund 1", "refund 2", "refund 3"];
  const first = startAgent(context, cli, "library");
  await first.act("agent.db", "say hello");
  expect(await first.act("agent.db", touch)).toBe(answer);
  await listSessions(cli, "agent.db");
  for (const prompt of refunds) expect(await first.act("agent.db", prompt)).toBe("completed");
  await first.kill();

  const second = startAgent(context, cli, "library");
  for (const prompt of refunds) expect(await second.act("agent.db", prompt)).toBe("completed");
  expect(cli.read("ledger")).toBe("1\n2\n3\n");
});

test("another process finds a tenant's runs after the default tools of another tenant have searched", async (context) => {
  const cli = sandbox(context);
  const agent = startAgent(context, cli, "tenants");
  await agent.act("tenants/b.db", "say hello");
  await agent.act("tenants/a.db", "grep hello");
  await listSessions(cli, "tenants/b.db");
  expect(await agent.act("tenants/b.db", "say later")).toBe("completed");

  const reader = await Session.open(sqliteStorage(cli.at("tenants/b.db")), "s", { readOnly: true });
  context.onTestFinished(() => reader.close());
  expect(await reader.getOutcome("say later")).toMatchObject({ text: "later" });
});

test("a prompt is refused once the store has been removed, and pays nothing", async (context) => {
  const cli = sandbox(context);
  const agent = startAgent(context, cli, "library");
  await agent.act("data/agent.db", "say hello");
  rmSync(cli.at("data"), { recursive: true });
  expect(await agent.act("data/agent.db", "refund 1")).toBe("session_fenced");
  expect(cli.read("ledger")).toBeUndefined();
});
