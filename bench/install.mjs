// Installs the rivals, and Belay from its tarball as a user would, so that all run on the same SQLite build.
import { execSync } from "node:child_process";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";

const bench = import.meta.dirname;
const sh = (command, cwd) => execSync(command, { cwd, stdio: ["ignore", "pipe", "inherit"], encoding: "utf8" });

if (Number.parseInt(process.versions.node, 10) < 24) {
  console.error(`The rivals need Node 24 or later, and this is ${process.version}.`);
  process.exit(1);
}
if (!existsSync(join(bench, "node_modules"))) sh("npm ci", bench);
const [{ filename }] = JSON.parse(sh("npm pack --json --pack-destination bench", join(bench, "..")));
sh(`npm install --no-save ./${filename}`, bench);
rmSync(join(bench, filename));
