// Runs a pool of workers while killing and stopping them, stalling their network and crashing their database, and then
// audits every session.
//   npm run build && node scripts/reliability/worker-chaos.mjs [--workers 4] [--sessions 500] [--seed 1]
import { spawn } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { createJiti } from "jiti";
import { Session, textOf } from "../../dist/index.js";
import { postgresStorage } from "../../dist/postgres.js";
import { connectPool } from "../../dist/worker.js";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const FROZEN_SECONDS = 4;
const PACE_MS = 300;
const LIMIT_MS = 600_000;

/** `blows` lists what to do to the pool. By default it is random, and goes on for as long as the work does. */
export async function chaos({ workers, sessions, seed, blows }) {
  const { startPostgres, startProxy } = await createJiti(import.meta.url).import("../../test/support/postgres.ts");
  const random = seeded(seed);
  const postgres = await startPostgres();
  const dir = mkdtempSync(join(tmpdir(), "belay-chaos-"));
  writeFileSync(join(dir, "ledger"), "");
  const [ownProxy, ...proxies] = await Promise.all(Array.from({ length: workers + 1 }, () => startProxy(postgres.url)));
  const pool = await connectPool(ownProxy.url);
  const fleet = startFleet(proxies, { APP_DIR: dir, APP_PACE_MS: PACE_MS });
  const began = Date.now();
  const signal = AbortSignal.timeout(LIMIT_MS);
  setMaxListeners(0, signal);
  try {
    const ids = Array.from({ length: sessions }, (_, at) => `session-${at}`);
    let working = true;
    const [seen, dealt] = await Promise.all([
      Promise.all(ids.map((id, at) => converse(pool.lane(id), at, signal))).finally(() => {
        working = false;
      }),
      (async () => {
        const dealt = { kill: 0, pause: 0, freeze: 0, lag: 0, stall: 0, restart: 0 };
        while (working && readFileSync(join(dir, "ledger")).length === 0) await sleep(50);
        for (const blow of blows ?? randomBlows(random)) {
          if (!working) break;
          dealt[blow]++;
          if (blow === "restart") await postgres.restart({ crash: true });
          else if (blow === "lag") stall([ownProxy, ...proxies][Math.floor(random() * (workers + 1))], 1);
          else fleet.strike(blow, random);
          await sleep(500 + random() * 2500);
        }
        return dealt;
      })(),
    ]);
    await fleet.stop();
    const effects = readFileSync(join(dir, "ledger"), "utf8").split("\n").slice(0, -1).map(JSON.parse);
    const outcomes = seen.flat();
    const statuses = {};
    for (const { status } of outcomes) statuses[status] = (statuses[status] ?? 0) + 1;
    return {
      workers,
      sessions,
      seconds: Math.round((Date.now() - began) / 1000),
      ...dealt,
      prompts: 2 * sessions,
      outcomes: outcomes.length,
      ...statuses,
      unsafeCalls: effects.filter(({ name }) => name !== "read").length,
      uncertain: outcomes.flatMap(({ uncertain = [] }) => uncertain).length,
      violations: [...fleet.crashes, ...(await audit(postgresStorage(postgres.url), ids, seen, effects))],
    };
  } finally {
    await Promise.all([fleet.stop(), pool.close()]);
    for (const proxy of [ownProxy, ...proxies]) proxy.stop();
    await postgres.stop();
    rmSync(dir, { recursive: true, force: true });
  }
}

function seeded(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

function* randomBlows(random) {
  for (let count = 1; ; count++) {
    yield count % 20 === 8 ? "restart" : ["kill", "kill", "pause", "freeze", "lag", "stall"][Math.floor(random() * 6)];
  }
}

function stall(proxy, seconds) {
  proxy.stall();
  setTimeout(() => proxy.resume(), seconds * 1000).unref();
}

/**
 * Worker processes, each behind a proxy and replaced when it dies. A pause of the process or a lag of its network is too
 * short to lose a worker its sessions. A freeze or a stall is not.
 */
function startFleet(proxies, env) {
  const args = [path("../../dist/cli.js"), "worker", "--app", path("../../test/pool/app.mjs")];
  const children = [];
  const crashes = [];
  let over = false;
  const lives = proxies.map(async (proxy, at) => {
    while (!over) {
      const options = { env: { ...process.env, ...env, BELAY_STORE: proxy.url }, stdio: ["ignore", "ignore", "pipe"] };
      children[at] = spawn(process.execPath, [...args, "--frozen-after", `${FROZEN_SECONDS}`], options);
      let log = "";
      children[at].stderr.on("data", (text) => (log += text));
      const [, signal] = await once(children[at], "close");
      // One that starts while the database is down refuses to, rightly.
      if (signal !== "SIGKILL" && log.includes("is ready"))
        crashes.push(`A worker ended by itself: ${log.slice(-300)}`);
    }
  });
  return {
    crashes,
    strike(blow, random) {
      const at = Math.floor(random() * proxies.length);
      if (blow === "stall") return stall(proxies[at], FROZEN_SECONDS + 8);
      const child = children[at];
      child.kill(blow === "kill" ? "SIGKILL" : "SIGSTOP");
      const seconds = blow === "freeze" ? FROZEN_SECONDS + 8 : 1;
      setTimeout(() => child.kill("SIGCONT"), seconds * 1000).unref();
    },
    stop() {
      over = true;
      for (const child of children) child.kill("SIGKILL");
      return Promise.all(lives);
    },
  };
}

/** One user: two prompts and some steering, each sent twice, and for some an approval or an abort. */
async function converse(lane, at, signal) {
  const persist = async (call) => {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (error.code !== "storage_failed") throw error;
        await sleep(250, undefined, { signal });
      }
    }
  };
  const twice = (call) => persist(call).then(() => persist(call));
  const plan = at % 3 === 0 ? "do pay ask pay" : "do pay read pay";
  const first = await twice(() => lane.submit(plan, { runId: "first" }));
  await twice(() => lane.steer("steering", { id: "steering" }));
  const second = await twice(() => lane.submit("do pay pay", { runId: "second" }));

  let outcome = await first.wait({ signal });
  while (outcome.pending) {
    const { callId } = outcome.pending[0];
    const answer = at % 9 === 0 ? () => lane.abort({ runId: "first" }) : () => lane.approve(callId);
    await twice(answer).catch((error) => (error.code === "approval_not_pending" ? undefined : Promise.reject(error)));
    outcome = await first.wait({ signal });
  }
  return [outcome, await second.wait({ signal })];
}

/** Holds what the clients were told against the sessions' logs and against what the tools really did. */
async function audit(storage, ids, seen, effects) {
  const violations = [];
  const readers = [];
  for (const [at, id] of ids.entries()) {
    const check = (holds, problem) => holds || violations.push(`${id}: ${problem}`);
    const session = await Session.open(storage, id, { readOnly: true });
    readers.push(session);
    const ends = (await session.records()).flatMap(({ type, outcome }) =>
      type === "operation_finished" ? outcome : [],
    );
    const line = (outcomes) => outcomes.map(({ runId, status }) => `${runId} ${status}`).join();
    // A prompt that the workers gave up on before it began has its outcome outside the log.
    const begun = seen[at].filter(
      ({ runId, status }) => status !== "failed" || ends.some((end) => end.runId === runId),
    );
    check(line(ends) === line(begun), `the client saw ${line(seen[at])} and the log has ${line(ends)}`);
    check(seen[at][1].status !== "aborted", "an abort hit a later run");
    // Five kills in a row of the workers that have a run end it, rightly.
    for (const { error } of seen[at])
      check(!error || error.code === "attempts_exhausted", `it failed: ${error?.message}`);
    check((await session.lanes({ open: true })).length === 0, "a run is still open");

    const heard = (await session.buildContext()).messages.filter(({ role }) => role === "user");
    const queued = [...(await session.status()).queue, ...ends.flatMap(({ unconsumed = [] }) => unconsumed)];
    const inputs = [...heard, ...queued.flatMap(({ messages }) => messages)];
    const steered = inputs.filter(({ content }) => textOf(content) === "steering").length;
    check(steered === 1, `its steering arrived ${steered} times`);

    const unsafe = effects.filter((effect) => effect.session === id && effect.name !== "read");
    check(new Set(unsafe.map((effect) => effect.at)).size === unsafe.length, "an unsafe tool ran twice");
    for (const { runId, status, uncertain = [] } of seen[at]) {
      const calls = new Set(unsafe.flatMap((effect) => (effect.runId === runId ? effect.at : [])));
      for (const { args } of uncertain) calls.add(args.at);
      const planned = runId === "first" && at % 3 === 0 ? 3 : 2;
      check(status !== "completed" || calls.size === planned, `${runId} made ${calls.size} of its ${planned} calls`);
    }
  }
  await Promise.all(readers.map((session) => session.close()));
  return violations;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const option = (value) => ({ type: "string", default: value });
  const { values } = parseArgs({ options: { workers: option("4"), sessions: option("500"), seed: option("1") } });
  const report = await chaos(Object.fromEntries(Object.entries(values).map(([name, text]) => [name, Number(text)])));
  console.log(JSON.stringify(report, null, 2));
  process.exitCode = report.violations.length > 0 ? 1 : 0;
}
