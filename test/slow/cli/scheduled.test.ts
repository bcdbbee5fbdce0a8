import { expect, test } from "vitest";
import { agentSandbox } from "../../support/cli-agent.js";

test("show lists a scheduled prompt, and abort ends it for good", async (context) => {
  const cli = await agentSandbox(context, []);
  const schedule = (...more) => cli.on("submit", "--at", "2099-05-01T09:00", ...more);
  await schedule("Sum up", "--run-id", "daily");
  await schedule("Tidy up", "--run-id", "weekly", "--lane", "side");
  expect((await cli.on("show")).stdout).toContain("run daily, scheduled for 2099-05-01 09:00:00: Sum up");

  expect((await cli.on("abort", "--lane", "side")).stderr).toContain("Aborted: [side] run weekly");
  expect(JSON.parse((await cli.on("show", "--json")).stdout).queued).toMatchObject([{ runId: "daily" }]);
  expect((await cli.on("abort")).stderr).toContain("Aborted: run daily");
  expect((await cli.on("abort")).stderr).toContain("nothing to abort");

  cli.start(["worker", ...cli.flags.slice(2)]);
  expect((await cli.on("submit", "--run-id", "daily", "--wait")).stderr).toContain("Aborted.");
  expect(cli.server.requests).toEqual([]);
});
