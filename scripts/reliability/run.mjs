// Runs one of the long checks beside this file, on the source as it is now: run.mjs CHECK [ARGUMENTS].
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { build } from "tsup";

const CHECKS = ["simulate", "kill", "syncs", "soak", "limits", "breakages"];
const [check, ...args] = process.argv.slice(2);
if (!CHECKS.includes(check)) {
  console.error(`Name a check: ${CHECKS.join(", ")}. docs/reliability.md describes them.`);
  process.exit(2);
}

const alias = Object.fromEntries(
  readdirSync("src/entry").map((file) => [
    `belay-harness/${file}`.replace(/(\/index)?\.ts$/, ""),
    resolve("src/entry", file),
  ]),
);
mkdirSync("node_modules/.cache", { recursive: true });
const outDir = mkdtempSync("node_modules/.cache/reliability-");
try {
  await build({
    config: false,
    entry: readdirSync("scripts/reliability").flatMap((file) =>
      file.endsWith(".ts") ? `scripts/reliability/${file}` : [],
    ),
    outDir,
    format: "esm",
    outExtension: () => ({ js: ".mjs" }),
    target: "node20",
    splitting: true,
    removeNodeProtocol: false,
    silent: true,
    external: ["fast-check"],
    esbuildOptions: (options) => Object.assign(options, { alias }),
  });
  const script = join(outDir, `${check}.mjs`);
  process.exitCode = spawnSync(process.execPath, ["--expose-gc", script, ...args], { stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(outDir, { recursive: true });
}
