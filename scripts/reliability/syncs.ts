// syncs: traces the system calls of a run, and checks that the log is synced where a promise needs it, and only there.
// No sync may be made on the thread of the event loop.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { AgentHarness, Session, unwrap } from "belay-harness";
import { scriptedModel } from "belay-harness/testing";
import { STORES, scratch } from "./stores.js";

/** What happens, in order, and how many syncs of the log come between the line above and this one. */
const EXPECTED = [
  ["queued input is acknowledged", 1],
  ["the prompt is acknowledged", 1],
  ["the model is asked", 0],
  ["a read-only tool starts", 0],
  ["the model is asked", 0],
  ["a tool with an effect starts", 1],
  ["the model is asked", 0],
  ["the suspension is reported", 1],
  ["the approved tool starts", 1],
  ["the model is asked", 0],
  ["the outcome is reported", 1],
  ["a write is acknowledged", 1],
];

async function work(store, dir) {
  const mark = (text) => writeSync(1, `MARK ${text}`);
  const tool = (name, text, options) => ({
    name,
    description: "",
    parameters: {},
    execute: () => mark(text),
    ...options,
  });
  const tools = [
    tool("read", "a read-only tool starts", { readOnly: true }),
    tool("send", "a tool with an effect starts", {}),
    tool("drop", "the approved tool starts", { needsApproval: true }),
  ];
  const replies = [...tools.map(({ name }) => ({ toolCalls: [{ name }] })), "Done."];
  const model = scriptedModel(() => mark("the model is asked") && replies.shift());
  const { harness } = await AgentHarness.create({ session: await Session.open(STORES[store](dir), "s"), model, tools });
  harness.subscribe(({ type }) => type === "run_start" && mark("the prompt is acknowledged"));
  mark("open");
  await harness.nextRun("By the way.");
  mark("queued input is acknowledged");
  const { pending } = await harness.prompt("Go.");
  mark("the suspension is reported");
  await harness.approve(pending[0].callId);
  mark("the outcome is reported");
  await harness.append("note");
  mark("a write is acknowledged");
  // Enough for SQLite to start its log again. Closing and deleting do that too.
  for (let count = 0; count < 60; count++) await harness.append("note", "x".repeat(1e5));
  await harness.close();
  unwrap(await STORES[store](dir).delete("s"));
}

/** The traced calls in the order in which they returned. Each line starts with its thread's id. */
function finishedCalls(trace) {
  const started = new Map();
  return trace.split("\n").flatMap((line) => {
    const thread = Number.parseInt(line, 10);
    if (line.includes(" resumed>")) return started.get(thread);
    if (!line.endsWith("<unfinished ...>")) return line;
    started.set(thread, line);
    return [];
  });
}

function check(store) {
  const dir = scratch();
  const trace = join(dir, "trace");
  const calls = "trace=write,writev,pwrite64,pwritev,fsync,fdatasync";
  execFileSync("strace", ["-fy", "-s64", "-e", calls, "-o", trace, process.execPath, process.argv[1], store, dir]);

  const seen = [];
  const syncedPaths = new Set();
  let syncs = 0;
  let unsynced = false;
  const lines = finishedCalls(readFileSync(trace, "utf8"));
  const loop = Number.parseInt(
    lines.find((line) => line.includes("MARK open")),
    10,
  );
  for (const line of lines) {
    const [, call, path, text = ""] = /(\w+)\(\d+<([^>]*)>(?:, "(.*))?/.exec(line) ?? [];
    const isLog = /store\/[^/]*(-wal|\.jsonl)$/.test(path);
    if (call?.endsWith("sync")) {
      assert.notEqual(Number.parseInt(line, 10), loop, `${path} was synced on the event loop.`);
      syncedPaths.add(path);
    }
    if (isLog && call.endsWith("sync")) [syncs, unsynced] = [syncs + 1, false];
    // After a sync, JSONL notes how far it reached. That line holds no item.
    else if (isLog && !text.startsWith('{\\"synced')) unsynced = true;
    const mark = /^MARK (.*?)"/.exec(text)?.[1];
    if (mark && mark !== "open") {
      seen.push([mark, syncs]);
      assert.ok(syncedPaths.has(join(dir, "store")), "The store's directory was not synced.");
      if (syncs > 0) assert.ok(!unsynced, `A write is unsynced when ${mark}.`);
    }
    if (mark) syncs = 0;
  }
  assert.deepEqual(seen, EXPECTED);
  for (const [mark, count] of seen) console.log(`${store}: ${count ? "sync, then" : "no sync,  "} ${mark}`);
}

if (process.argv[2]) await work(process.argv[2], process.argv[3]);
else for (const store of Object.keys(STORES)) check(store);
