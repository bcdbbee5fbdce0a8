import { readdirSync, statSync } from "node:fs";
import { Session } from "belay-harness";
import { jsonlStorage } from "belay-harness/jsonl";
import { sqliteStorage } from "belay-harness/sqlite";
import { expect, test } from "vitest";
import { sandbox } from "../../support/cli.js";
import { call, rig, spyTool } from "../../support/rig.js";

const FROM = ["--store", "jsonl:from", "--session", "s"];
const TO = ["--store", "sqlite:to.db"];

/** A session whose writer stays open. */
async function liveSession(cli) {
  const t = rig([call("look"), "é \u2028 \u009b \ud83d"], {
    store: jsonlStorage(cli.at("from")),
    tools: [spyTool("look")],
  });
  const harness = await t.open();
  await harness.prompt("x".repeat(200_000));
  await harness.createLane("side");
  await harness.session.setName("Named");
  await harness.session.setConfig({ cwd: "/private/place" });
  return harness.session;
}

test("export and import copy a live session between stores, without its config, and never overwrite", async (context) => {
  const cli = sandbox(context);
  const original = await liveSession(cli);
  const { stdout: input } = await cli.run(["export", ...FROM]);
  expect(input).not.toMatch(/private|[\u2028\u009b]/);
  expect(await cli.run(["import", ...TO], { input })).toMatchObject({ status: 0, stdout: "s\n" });
  const again = await cli.run(["import", ...TO], { input });
  expect(again).toMatchObject({ status: 1, stderr: expect.stringContaining("Give it with --session.") });

  const copy = await Session.open(sqliteStorage(cli.at("to.db")), "s");
  context.onTestFinished(() => copy.close());
  expect(await copy.buildContext()).toEqual(await original.buildContext());
  expect([await copy.getName(), (await copy.lanes()).sort()]).toEqual(["Named", ["main", "side"]]);
});

test("--out makes a private file and replaces none, and a file cut short imports nothing", async (context) => {
  const cli = sandbox(context, { "mine.txt": "mine" });
  await liveSession(cli);
  expect((await cli.run(["export", ...FROM, "--out", "mine.txt"])).stderr).toContain("exists already");
  expect(cli.read("mine.txt")).toBe("mine");
  await cli.run(["export", ...FROM, "--out", "s.jsonl"]);
  if (process.platform !== "win32") expect(statSync(cli.at("s.jsonl")).mode & 0o777).toBe(0o600);

  cli.write("cut.jsonl", cli.read("s.jsonl").slice(0, 1000));
  const cut = await cli.run(["import", "cut.jsonl", ...TO, "--session", "new"]);
  expect(cut).toMatchObject({ status: 1, stderr: expect.stringMatching(/from cut.jsonl. Line 2 .* cut short/) });
  expect(await cli.run(["import", "s.jsonl", ...TO, "--session", "new"])).toMatchObject({ status: 0, stdout: "new\n" });
});

test("a file of a JSONL store gets the command that exports it", async (context) => {
  const cli = sandbox(context);
  await liveSession(cli);
  const file = readdirSync(cli.at("from")).find((name) => name.endsWith(".jsonl"));
  const { status, stderr } = await cli.run(["import", `from/${file}`, ...TO]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("belay export --session s --store jsonl:from")]);
});
