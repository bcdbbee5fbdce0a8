// Runs the simulation of test/reliability for longer than CI can: simulate.mjs [HISTORIES] [SEED].
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { build } from "tsup";

const [total = 100_000, firstSeed = 1] = process.argv.slice(2).map(Number);
const ROUND = 1000;

mkdirSync("dist", { recursive: true });
const outDir = mkdtempSync(join("dist", "simulation-"));
await build({
  config: false,
  entry: ["test/reliability/simulation.ts"],
  format: "esm",
  target: "node20",
  outDir,
  silent: true,
  esbuildOptions: (options) => Object.assign(options, { alias: { "belay-harness": resolve("src/entry/index.ts") } }),
});
const { histories, simulate } = await import(pathToFileURL(join(outDir, "simulation.js")));
rmSync(outDir, { recursive: true });

const tally = {};
for (let done = 0, seed = firstSeed; done < total; seed++) {
  const numRuns = Math.min(ROUND, total - done);
  const run = await fc.check(
    fc.asyncProperty(histories, (history) => simulate(history, tally)),
    { seed, numRuns },
  );
  if (run.failed) {
    console.error(`Seed ${seed} fails: ${JSON.stringify(run.counterexample[0])}\n`, run.errorInstance);
    process.exit(1);
  }
  done += numRuns;
  console.log(`${done} histories kept every promise (seed ${seed}, ${Math.round(process.uptime())} s)`);
}
console.log(tally);
