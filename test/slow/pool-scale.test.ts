import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const CHECKS = fileURLToPath(new URL("../../scripts/reliability/pool-scale.mjs", import.meta.url));

test("on SQLite a killed pool's runs finish once, and more sessions run at once than it may open files", async () => {
  const command = ['ulimit -n 128 && exec "$@"', "sh", process.execPath, CHECKS, "sqlite", "killed", "crowd"];
  const { stdout } = await promisify(execFile)("sh", ["-c", ...command], { env: { ...process.env, SHRINK: "50" } });
  expect(stdout).toMatch(/^killed .*\ncrowd /);
}, 120_000);
