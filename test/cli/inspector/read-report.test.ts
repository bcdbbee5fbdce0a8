import { Session } from "belay-harness";
import { expect, test } from "vitest";
import { readReport } from "../../../src/cli/inspector/read-report.js";
import { call, calls, never, rig, spyTool, transient } from "../../support/rig.js";

async function report({ storage }) {
  const session = await Session.open(storage, "s", { readOnly: true });
  const pieces = [];
  for await (const piece of readReport(session)) pieces.push(piece);
  await session.close();
  const { state, steps } = pieces.find((piece) => piece.lane).lane.outlook;
  const activities = pieces.flatMap((piece) => piece.activities ?? []);
  return {
    outlook: [state, ...steps].join("\n"),
    timeline: activities.map(({ title, tone, mark }) => `${title}: ${mark ?? tone}`),
  };
}

test("a crash is told from a wait, and each call's fate is foretold", async () => {
  const tools = [spyTool("pay", { execute: never }), spyTool("mail", { needsApproval: true })];
  const t = rig([calls(["pay"], ["mail"]), "done"], { tools, toolExecution: "sequential" });
  await t.open();
  await t.promptUntil("tool_start");
  expect((await report(t)).outlook).toMatch(
    /^Running, or cut off\npay .* may have taken effect.*\nmail .* not started/,
  );

  const harness = await t.crash();
  const { pending } = await harness.resume();
  expect((await report(t)).outlook).toContain(`Call ${pending[0].callId}: mail {}`);
  await (await t.crash()).deny(pending[0].callId);
  expect(await report(t)).toEqual({
    outlook: "Idle\nThere is nothing to resume.",
    timeline: [
      "Run completed: good",
      "Model: good",
      "pay: bad",
      "Crash or shutdown: crash",
      "pay may have taken effect: uncertain",
      "mail needs approval: warn",
      "Waiting for approval: warn",
      "mail denied: warn",
      "mail result: bad",
      "Model: good",
    ],
  });
});

test("a safe call that was cut off is shown once for each start", async () => {
  const look = spyTool("look", { readOnly: true, execute: (_args, _ctx, count) => (count > 1 ? "ok" : never()) });
  const t = rig([call("look"), "done"], { tools: [look] });
  await t.open();
  await t.promptUntil("tool_start");
  expect((await report(t)).outlook).toContain("Resuming runs it again.");
  await (await t.crash()).resume();
  expect((await report(t)).timeline.slice(2, 5)).toEqual(["look: bad", "Crash or shutdown: crash", "look: good"]);
});

test("retries, failures, aborts, deferred replies and summaries each have their line", async () => {
  const replies = [transient, () => ({ failure: { kind: "fatal", message: "No." } }), never];
  const t = rig(() => (replies.length > 0 ? replies.shift()() : "word ".repeat(99)));
  const harness = await t.open();
  await harness.prompt("one");
  await t.promptUntil("message_start");
  expect((await report(t)).outlook).toContain("as attempt 2");
  await harness.abort();
  await harness.prompt("three", { deferred: true });
  expect((await report(t)).outlook).toContain("Waiting for the provider");
  await harness.resume();
  await harness.compact();
  expect((await report(t)).timeline).toEqual([
    ...["Run failed: bad", "Model: retry", "Model, attempt 2: bad", "Failed: bad"],
    ...["Run aborted: warn", "Model: warn", "Abort requested: warn"],
    ...["Run completed: good", "Model: warn", "Waiting for the provider: warn", "Model: good"],
    ...["Compaction completed: good", "Summary: good"],
  ]);
});
