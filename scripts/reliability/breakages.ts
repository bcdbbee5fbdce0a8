// breakages [WORD]: breaks a copy of the harness in plausible ways, one at a time. A test must notice each.
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "./stores.js";

const SIMULATION = ["test/reliability/simulation.test.ts"];
const storageTests = (name, ...filter) => [`test/adapters/storage/${name}.test.ts`, ...filter];

/** What goes wrong, the file under src, the text that changes, what it becomes, and the tests that should notice. */
const BREAKAGES = [
  ["no sync before a tool", "core/lane/tool-call.ts", /!tool\.readOnly,/, "false,"],
  ["no sync before queued input is acknowledged", "core/lane/lane.ts", /writer\.commit\(true\)/, "writer.commit()"],
  ["no sync before an outcome", "core/lane/operate.ts", /drive\.effects\.commit\(true\)/, "drive.effects.commit()"],
  [
    "an unsafe tool is replayed",
    "core/lane/tool-decision.ts",
    /started\?\.replay === "safe" && facts\.isReplaySafe/,
    "started",
  ],
  ["an uncertain call is repeated unasked", "core/lane/claims.ts", /this\.#byTool\.has\(toolName\)/, "false"],
  [
    "a once key is not claimed with the intent",
    "core/lane/tool-call.ts",
    /this\.#hold\?\.write\(this\.#identity\);/,
    "",
  ],
  ["a subagent's uncertain call goes untold", "core/lane/delegation.ts", /if \(stored\) inheritDoubts.*/, ""],
  ["a steer at the end of a run is dropped", "core/lane/operate.ts", / && unanswered\(journal\)\.length === 0/, ""],
  ["a failed write is ignored", "core/session/writer.ts", /if \(!result\.ok\) throw result\.error;/, ""],
  ["an event comes before its write", "core/events.ts", /this\.#writer\.afterCommit\(deliver\)/, "deliver()"],
  ["live state drifts from the log", "core/lane/operate.ts", /drive\.ended = true;/, "$& drive.op.turns++;"],
  ["a lane at work leaves memory", "core/lane/desk.ts", / && !this\.drive\)/, ")", ["test/reliability/races.test.ts"]],
  [
    "SQLite skips the fence",
    "adapters/storage/sqlite/log.ts",
    / \|\| row\[0\] !== writer/,
    "",
    storageTests("file-stores", "-t", "lock file was removed"),
  ],
  [
    "the lock is never taken",
    "adapters/storage/file-lock.ts",
    /; BEGIN IMMEDIATE/,
    "",
    storageTests("conformance", "-t", "SQLite|JSONL"),
  ],
  ["JSONL drops its sync", "adapters/storage/jsonl/writer.ts", /fdatasyncSync\(file\.fd\);/, "", storageTests("sync")],
].filter(([name]) => name.includes(process.argv[2] ?? ""));

const copy = scratch();
for (const path of ["src", "test", "examples", "package.json", "tsconfig.json", "vitest.config.ts"]) {
  cpSync(path, join(copy, path), { recursive: true });
}
symlinkSync(realpathSync("node_modules"), join(copy, "node_modules"), "junction");

/** The name of the first test that fails. */
function firstFailure(files) {
  const report = join(copy, "report.json");
  const args = ["node_modules/vitest/vitest.mjs", "run", "--bail=1", "--reporter=json", `--outputFile=${report}`];
  spawnSync(process.execPath, [...args, ...files], { cwd: copy, stdio: "ignore" });
  const { testResults, numTotalTests } = JSON.parse(readFileSync(report, "utf8"));
  if (numTotalTests === 0) throw new Error(`No test ran in ${files}: ${testResults[0]?.message}`);
  const failed = testResults.flatMap((file) => file.assertionResults).find(({ status }) => status === "failed");
  return failed?.title;
}

for (const tests of new Set(BREAKAGES.map((breakage) => breakage[4] ?? SIMULATION))) {
  const failure = firstFailure(tests);
  if (failure) throw new Error(`A test fails with nothing broken: ${failure}`);
}

for (const [name, file, from, to, tests = SIMULATION] of BREAKAGES) {
  const path = join(copy, "src", file);
  const source = readFileSync(path, "utf8");
  if (!from.test(source)) throw new Error(`src/${file} no longer has ${from}. Update "${name}".`);
  writeFileSync(path, source.replace(from, to));
  const failure = firstFailure(tests);
  writeFileSync(path, source);
  console.log(failure ? `caught  ${name}\n        ${failure}` : `MISSED  ${name}`);
  if (!failure) process.exitCode = 1;
}
