// limits: goes far past each stated limit, in a process with a small heap, and expects a quick and clear refusal.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { AgentHarness, loadSkills, memoryStorage, Session, textOf } from "belay-harness";
import { nodeEnv } from "belay-harness/node";
import { serveRpc } from "belay-harness/rpc";
import { scriptedModel } from "belay-harness/testing";
import { builtinTools } from "belay-harness/tools";
import { scratch } from "./stores.js";

const MIB = 2 ** 20;
const GIB = 2 ** 30;
const CAP = { heapMiB: 96, residentMiB: 256, cpuSeconds: 10, seconds: 120 };

async function harnessWith(script, tools = []) {
  const session = await Session.open(memoryStorage());
  return (await AgentHarness.create({ session, model: scriptedModel(script), tools })).harness;
}

/** What the model is told of one call. */
async function resultOf(name, args, cwd = scratch()) {
  const harness = await harnessWith([{ toolCalls: [{ name, args }] }, "Done."], builtinTools(nodeEnv({ cwd })));
  await harness.prompt("Go.");
  return textOf((await harness.snapshot()).messages[2].content);
}

/** The server's answer to `head` and then `mebibytes` of one letter. */
async function rpcAnswer(framing, head, mebibytes = 0) {
  function* chunks() {
    yield Buffer.from(head);
    for (let sent = 0; sent < mebibytes * 16; sent++) yield Buffer.alloc(MIB / 16, "x");
    yield Buffer.from(framing === "lines" ? "\n" : "");
  }
  const output = new PassThrough();
  await serveRpc({ input: Readable.from(chunks(), { objectMode: false }), output, framing }).closed;
  return String(output.read());
}

function hugeFile(path, head) {
  writeFileSync(path, head);
  truncateSync(path, GIB);
}

function nested(depth) {
  let value = {};
  for (let level = 0; level < depth; level++) value = { value };
  return value;
}

const LIMITS = {
  "an RPC message of 1 GiB": async () =>
    assert.match(await rpcAnswer(undefined, `Content-Length: ${GIB}\r\n\r\n`, 1024), /64 MiB/),
  "an RPC line of 1 GiB": async () => assert.match(await rpcAnswer("lines", "", 1024), /64 MiB/),
  "an RPC message nested 1,000,000 deep": async () =>
    assert.match(await rpcAnswer("lines", `{"params":${"[".repeat(1e6)}${"]".repeat(1e6)}}`), /200 levels/),
  "an entry nested 1,000,000 deep": async () =>
    assert.rejects((await harnessWith([])).append("note", nested(1e6)), /200 levels/),
  "a call's arguments nested 1,000,000 deep": async () => assert.match(await resultOf("ls", nested(1e6)), /200 levels/),
  async "a SKILL.md of 1 GiB"() {
    const cwd = scratch();
    mkdirSync(join(cwd, "big"));
    hugeFile(join(cwd, "big", "SKILL.md"), "---\nname: big\ndescription: Big\n---\n");
    assert.match((await loadSkills(nodeEnv({ cwd }), [cwd])).problems[0].message, /1 MiB/);
  },
  async "a file of 1 GiB to read"() {
    const cwd = scratch();
    hugeFile(join(cwd, "big.txt"), "line\n".repeat(100_000));
    assert.ok((await resultOf("read", { path: "big.txt" }, cwd)).length < 52_000);
  },
  async "a command that prints 1 GiB"() {
    const told = await resultOf("bash", { command: `yes | head -c ${GIB}` });
    assert.ok(told.includes("y\ny\n") && told.length < 52_000);
  },
  async "a model that never stops calling"() {
    const harness = await harnessWith(() => ({ toolCalls: [{ name: "again" }] }));
    assert.equal((await harness.prompt("Go.")).reason, "budget");
    assert.equal((await harness.snapshot()).operation.turns, 200);
  },
};

if (process.argv[2]) {
  await LIMITS[process.argv[2]]();
  console.log(JSON.stringify(process.resourceUsage()));
} else {
  for (const name of Object.keys(LIMITS)) {
    const args = [`--max-old-space-size=${CAP.heapMiB}`, process.argv[1], name];
    const usage = JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8", timeout: CAP.seconds * 1000 }));
    const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
    const residentMiB = Math.round(usage.maxRSS / 1024);
    console.log(`${name}: ${cpuSeconds.toFixed(1)} CPU s, ${residentMiB} MiB resident`);
    assert.ok(cpuSeconds < CAP.cpuSeconds && residentMiB < CAP.residentMiB, `That is over ${JSON.stringify(CAP)}.`);
  }
}
