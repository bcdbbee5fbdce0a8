import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { scratchDir } from "../support/rig.js";

function start(dir, dieAfter) {
  const env = { ...process.env, DIE_AFTER: dieAfter };
  return spawnSync(process.execPath, ["test/reliability/parcel-process.mjs", dir], { env, encoding: "utf8" });
}

test.each([
  [1, "as the call starts", ["label", "refund"], false],
  [2, "in the first step", ["label"], true],
  [3, "while it waits", ["label", "refund"], false],
  [4, "after the signal", ["label", "refund"], false],
  [6, "in the second step", ["label", "refund"], true],
  [7, "after the call", ["label", "refund"], false],
])("a return that is killed (point %i, %s) has each effect at most once", (point, _, effects, isUncertain) => {
  const dir = scratchDir();
  expect(start(dir, point).signal).toBe("SIGKILL");
  const outcome = JSON.parse(start(dir, 0).stdout);
  expect(outcome.status).toBe("completed");
  expect(readFileSync(`${dir}/ledger`, "utf8").trim().split("\n")).toEqual(effects);
  expect(outcome.uncertain !== undefined).toBe(isUncertain);
});
