import { cpSync } from "node:fs";
import { join } from "node:path";
import { startPool } from "belay-harness";
import { expect, onTestFinished, test } from "vitest";
import { open, stores } from "../golden/scenario.mjs";
import { scratchDir } from "../support/rig.js";

test.for(["sqlite", "jsonl"])(
  "a pool lists a %s store of format 1, and goes on with it once it is asked to",
  async (kind) => {
    const [dir, effects, problems] = [scratchDir(), [], []];
    cpSync(join(import.meta.dirname, "../golden/format-1"), dir, { recursive: true });
    const harness = (session) => open(undefined, { session, effects });
    const pool = await startPool({ store: stores(dir)[kind], harness, onProblem: (problem) => problems.push(problem) });
    onTestFinished(() => pool.close({ graceMs: 0 }));

    const { sessions } = await pool.sessions({ state: "running" });
    expect(sessions).toMatchObject([{ id: "golden", lastStatus: expect.any(String) }]);
    const { items } = await pool.pending();
    expect(new Set(items.map(({ kind }) => kind))).toEqual(new Set(["approval", "uncertain"]));
    expect(effects).toEqual([]);

    const { callId } = items.find(({ lane }) => lane === "approval");
    const run = await pool.lane("golden", "approval").approve(callId);
    expect(await run.wait()).toMatchObject({ status: "completed", text: "Answer to: ok" });
    const [{ usage }] = (await pool.sessions()).sessions;
    expect(usage.input).toBeGreaterThanOrEqual(sessions[0].usage.input);
    expect(problems).toEqual([]);
  },
);
