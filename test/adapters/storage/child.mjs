// A separate process that uses the built package: node child.mjs ROLE KIND PLACE ID. It reports in lines of JSON.
import { once } from "node:events";
import { writeSync } from "node:fs";
import { join } from "node:path";

const [role, kind, place, id] = process.argv.slice(2);
const storageAt = (await import(`../../../dist/${kind}.js`))[`${kind}Storage`];
const say = (value) => writeSync(1, `${JSON.stringify(value)}\n`);

function must(result) {
  if (result.ok) return result.value;
  say({ code: result.error.code, message: result.error.message });
  process.exit(1);
}

const open = async (options) => must(await storageAt(place).open(id, options));

async function write(batches, body) {
  const handle = await open();
  let end = must(await handle.read({ limit: 1, reverse: true }))[0]?.seq ?? 0;
  for (let batch = 0; batch < batches; batch++, end += 3) {
    const items = [1, 2, 3].map((at) => ({ seq: end + at, stream: "main", key: `k/${at}/`, body }));
    must(await handle.append(items, { expectedSeq: end, sync: batch % 8 === 0 }));
    say({ end: end + 3 });
  }
  return handle;
}

const roles = {
  async race() {
    say("ready");
    await once(process.stdin.resume(), "end");
    must(await (await write(100, "1")).close());
  },
  async hold() {
    await open();
    globalThis.gc();
    say("holding");
    await once(process.stdin.resume(), "end");
  },
  async summarise() {
    const handle = await open();
    const dueAt = (dueAt) => ({
      expectedSeq: 0,
      sync: false,
      summary: { state: "waiting", dueAt, needsPerson: false, body: "{}" },
    });
    must(await handle.append([], dueAt(1)));
    say("due");
    await once(process.stdin.resume(), "end");
    must(await handle.append([], dueAt(2)));
    process.kill(process.pid, "SIGKILL");
  },
  async crowd() {
    const storage = storageAt(place);
    const items = [{ seq: 1, stream: "main", body: "1" }];
    const handles = await Promise.all(Array.from({ length: 10_000 }, (_, at) => storage.open(`s${at}`).then(must)));
    await Promise.all(handles.map((handle) => handle.append(items, { expectedSeq: 0, sync: true }).then(must)));
    say({ open: handles.length });
  },
  async migrate() {
    say("starting");
    await open();
    say("migrated");
    await once(process.stdin.resume(), "end");
  },
  flood: () => write(Number.POSITIVE_INFINITY, JSON.stringify("x".repeat(3000))),
  async unprivileged() {
    // Loads better-sqlite3 while its files can still be read.
    must(await storageAt(join(place, "..", "..", "writable")).open(id));
    if (process.getuid() === 0) process.setuid(65534);
    await open();
  },
  async measure() {
    const [last] = must(await (await open({ readOnly: true })).read({ limit: 1000, reverse: true }));
    say({ end: last.seq, megabytes: process.resourceUsage().maxRSS / 1024 });
  },
};
await roles[role]();
