// breakages [WORD]: breaks a copy of the harness in plausible ways, one at a time. A test must notice each.
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch } from "./stores.js";

const SIMULATION = ["test/reliability/simulation.test.ts"];
const storageTests = (name, ...filter) => [`test/adapters/storage/${name}.test.ts`, ...filter];

/** What goes wrong, the file under src, the text that changes, what it becomes, and the tests that should notice. */
const BREAKAGES = [
  ["no sync before a tool", "core/effects/sync.ts", /!next\.readOnly && !next\.recover/, "false"],
  [
    "no sync before queued input is acknowledged",
    "core/lane/slot.ts",
    /await acknowledge\(this\.shared\.writer\)/,
    "await this.shared.writer.commit()",
  ],
  [
    "no sync before an outcome",
    "core/loop/operate.ts",
    /scope\.effects\.commitBefore\(ACKNOWLEDGEMENT\)/,
    "scope.journal.log.writer.commit()",
  ],
  [
    "an unsafe tool is replayed",
    "core/loop/tools/decide.ts",
    /started\.replay !== "never" && facts\.isReplaySafe/,
    "true",
  ],
  ["an uncertain call is repeated unasked", "core/state/claims.ts", /this\.#byTool\.has\(toolName\)/, "false"],
  [
    "a once key is not claimed with the intent",
    "core/loop/tools/execute.ts",
    /hold\?\.write\(\{ \.\.\.identity,.*/,
    "",
  ],
  ["a subagent's uncertain call goes untold", "core/loop/tools/delegate.ts", /if \(outcome\) reportUncertain.*/, ""],
  ["a steer at the end of a run is dropped", "core/loop/operate.ts", / && !hasUnanswered\(journal\)/, ""],
  ["a failed write is ignored", "core/session/writer.ts", /unwrap(?=\(await this\.#handle\.append)/, ""],
  ["an event comes before its write", "core/session/events.ts", /this\.#writer\.afterCommit\(deliver\)/, "deliver()"],
  [
    "live state drifts from the log",
    "core/loop/operate.ts",
    /scope\.hasEnded = true;/,
    "$& if (outcome.reason) scope.journal.op.turns++;",
  ],
  ["a lane at work leaves memory", "core/lane/slot.ts", / && !this\.drive\)/, ")", ["test/reliability/races.test.ts"]],
  [
    "SQLite skips the fence",
    "adapters/storage/sqlite/session-log.ts",
    /named === owner && /,
    "",
    storageTests("sqlite", "-t", "lock file was removed"),
  ],
  [
    "a live owner is taken for dead",
    "adapters/storage/sqlite/owner.ts",
    /isFileLocked\(this\.#fileOf\(owner\)\)/,
    "false",
    storageTests("sqlite", "-t", "another copy"),
  ],
  [
    "JSONL never takes its lock",
    "adapters/storage/jsonl/lock.ts",
    /= tryLock\(fd, PAST_THE_END\)/,
    "= true",
    storageTests("conformance", "-t", "JSONL.*second writer"),
  ],
  [
    "SQLite trusts that its files are in place",
    "adapters/storage/database/write-ahead-log.ts",
    /this\.files\.check\(before, .*/,
    "",
    storageTests("sqlite", "-t", "log was removed"),
  ],
  ["SQLite drops its sync", "adapters/storage/sqlite/sessions.ts", /^ +sync,$/m, "", storageTests("sync")],
  [
    "a checkpoint is not synced",
    "adapters/storage/database/write-ahead-log.ts",
    /syncFile\(files\.database\.fd\), this\.#mark/,
    "this.#mark",
    storageTests("sync"),
  ],
  ["JSONL drops its sync", "adapters/storage/jsonl/writer.ts", /await syncFile\(file\.fd\);/, "", storageTests("sync")],
  [
    "an item's checksum is ignored",
    "adapters/storage/sqlite/session-log.ts",
    /if \(checksumOf\(seed, row.*/,
    "",
    ["--config", "vitest.slow.config.ts", "test/slow/storage/damage.test.ts", "-t", "SQLite"],
  ],
  [
    "copies of deleted rows stay in the file",
    "adapters/storage/database/scrub.ts",
    /writeSync\(fd, zeros.*/,
    "{}",
    storageTests("file-stores", "-t", "leaves no text"),
  ],
].filter(([name, file]) => [name, file].some((text) => text.includes(process.argv[2] ?? "")));

const copy = scratch();
for (const path of [
  "src",
  "test",
  "examples",
  "package.json",
  "tsconfig.json",
  "vitest.config.ts",
  "vitest.slow.config.ts",
]) {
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
