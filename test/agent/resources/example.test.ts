import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("in the skill example, the model loads the skill's body from its file", () => {
  const { stdout, stderr, status } = spawnSync(process.execPath, ["examples/skill/agent.mjs"], { encoding: "utf8" });
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toContain("Put breaking changes first");
});
