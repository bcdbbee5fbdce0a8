// What format 1 stored must open whole, and resume, in every later version.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { lines, scratchDir } from "../support/rig.js";
import { open, stores } from "./scenario.mjs";

const typesIn = (file) =>
  [...readFileSync(join(import.meta.dirname, "../../src/core/session", file), "utf8").matchAll(/type: "(\w+)"/g)].map(
    ([, type]) => type,
  );

describe.each(["sqlite", "jsonl"])("the golden %s store", (store) => {
  async function golden() {
    const [dir, effects] = [scratchDir(), []];
    cpSync(join(import.meta.dirname, "format-1"), dir, { recursive: true });
    const opened = await open(stores(dir)[store], { effects });
    onTestFinished(() => opened.harness.close());
    return { ...opened, effects, session: opened.harness.session };
  }

  test("holds every type of entry and record, and its facts", async () => {
    const { session } = await golden();
    const entries = await session.entries();
    expect(new Set(entries.map(({ type }) => type))).toEqual(new Set(typesIn("entries.ts")));
    expect(new Set((await session.records()).map(({ type }) => type))).toEqual(
      new Set(typesIn("records.ts").filter((type) => type !== "tool_settled")),
    );
    expect(entries[3].message.content).toEqual([
      { type: "text", text: "é 😀 \u2028 \ud800" },
      { type: "image", data: "AAAA", mimeType: "image/png" },
    ]);
    expect([
      await session.getName(),
      await session.getLabels(),
      await session.getFact("n"),
      await session.getConfig(),
    ]).toEqual(["Golden", { [entries[4].id]: "start" }, 1, { a: 1 }]);
    expect((await session.buildContext()).thinkingLevel).toBe("low");
  });

  test("resumes every open operation, and repeats no effect", async () => {
    const { harness, suspended, effects } = await golden();
    const ended = {};
    for (const lane of suspended) {
      let outcome = await lane.resume({ budget: { turns: 9 } });
      if (outcome.pending) outcome = await lane.approve(outcome.pending[0].callId);
      ended[lane.name] = [outcome.status, outcome.text, ...(outcome.uncertain ?? []).map((call) => call.toolName)];
    }
    expect(ended).toEqual({
      approval: ["completed", "Answer to: ok"],
      subagent: ["completed", "Answer to: Answer to: ok"],
      deferred: ["completed", "Answer to: later"],
      budget: ["completed", "Answer to: ok"],
      tool: ["completed", expect.stringContaining("interrupted"), "stuck"],
      compaction: ["completed", ""],
      navigation: ["completed", ""],
      "step/é": ["completed", "Answer to: follow"],
      aborting: ["aborted", "", "stuck"],
    });
    expect([effects, await harness.session.lanes({ open: true })]).toEqual([["risky", "risky"], []]);
  });

  test("remembers its run ids, queue, once keys and uncertain calls", async () => {
    const { harness, effects, session } = await golden();
    const { content } = (await session.entries())[3].message;
    expect((await harness.prompt(content, { runId: "first" })).text).toMatch(/^Answer to: é/);
    await harness.nextRun("queued", { id: "q" });
    expect((await harness.prompt("call pay doubtful")).pending).toMatchObject([{ toolName: "doubtful" }]);
    const said = lines((await harness.snapshot()).messages);
    expect([said[0], said.filter((line) => line === "user: queued").length]).toEqual([
      expect.stringContaining("A summary."),
      1,
    ]);
    expect(effects).toEqual([]);
  });
});
