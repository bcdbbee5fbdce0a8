// Installs dependencies when the lockfile or the Node ABI changed. Writes only to stderr.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const stamp = "node_modules/.setup-stamp";
const lock = createHash("sha256").update(readFileSync("package-lock.json")).digest("hex");
const want = `${process.platform}-${process.arch}-${process.versions.modules}-${lock}`;
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== want) {
  console.error("Installing dependencies (a few minutes if SQLite has to be compiled)...");
  // The running Node's own headers need no download, and cannot be those of another Node on the machine.
  const prefix = join(process.execPath, "..", "..");
  const env = {
    ...process.env,
    ...(existsSync(join(prefix, "include/node/node.h")) && { npm_config_nodedir: prefix }),
  };
  const { status } = spawnSync("npm ci --include=dev", { shell: true, stdio: ["ignore", 2, 2], env });
  if (status !== 0) process.exit(status ?? 1);
  writeFileSync(stamp, want);
}
