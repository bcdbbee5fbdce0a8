// Installs dependencies when the lockfile or the Node ABI changed. Writes only to stderr.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { buildEnvironment } from "./build-environment.mjs";

const stamp = "node_modules/.setup-stamp";
const lock = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
const want = `${process.platform}-${process.arch}-${process.versions.modules}-${lock}`;
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== want) {
  console.error("Installing dependencies (a few minutes if SQLite has to be compiled)...");
  const { status } = spawnSync("npm ci --include=dev", {
    shell: true,
    stdio: ["ignore", 2, 2],
    env: buildEnvironment(),
  });
  if (status !== 0) process.exit(status ?? 1);
  writeFileSync(stamp, want);
}
