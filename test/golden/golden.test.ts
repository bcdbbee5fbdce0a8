// What a released format stored must open whole, and resume, in every later version.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { lines, scratchDir } from "../support/rig.js";
import { open, stores } from "./scenario.mjs";

/** How many types of entry and of record each holds. */
const TYPES = { 1: { entries: 7, records: 21 }, 2: { entries: 7, records: 25 } };
const typesAmong = (items) => new Set(items.map(({ type }) => type)).size;

describe.each([
  ["sqlite", 1],
  ["jsonl", 1],
  ["sqlite", 2],
  ["jsonl", 2],
])("the golden %s store of format %i", (store, format) => {
  async function golden() {
    const [dir, effects] = [scratchDir(), []];
    cpSync(join(import.meta.dirname, `format-${format}`), dir, { recursive: true });
    const opened = await open(stores(dir)[store], { effects, now: () => 1_800_000_002_000 });
    onTestFinished(() => opened.harness.close());
    return { ...opened, effects, session: opened.harness.session };
  }

  test("holds its types of entry and record, and its facts", async () => {
    const { session } = await golden();
    const entries = await session.entries();
    expect({ entries: typesAmong(entries), records: typesAmong(await session.records()) }).toEqual(TYPES[format]);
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
      if (outcome.reason === "signal") outcome = await lane.signal("reply", "yes").then(() => lane.resume());
      if (outcome.pending) outcome = await lane.approve(outcome.pending[0].callId);
      ended[lane.name.replace(/^background\/.*/, "background")] = [
        outcome.status,
        outcome.text,
        ...(outcome.uncertain ?? []).map((call) => call.toolName),
      ];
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
      ...(format === 2 && {
        timer: ["completed", "Answer to: refunded"],
        signal: ["completed", "Answer to: yes"],
        background: ["completed", "ok"],
      }),
    });
    await Promise.all(harness.lanes().map((name) => name === "background" && harness.lane(name).waitForIdle()));
    // A tool that waits runs again from its first line, but none of its steps does.
    const again = format === 2 ? ["ask", "later", "parcel", "refund"] : [];
    expect(effects.sort()).toEqual([...again, "risky", "risky"]);
    expect(await harness.session.lanes({ open: true })).toEqual([]);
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
