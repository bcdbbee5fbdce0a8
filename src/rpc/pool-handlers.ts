import type { Pool } from "../pool/pool.js";
import type { PoolLane, PoolRun } from "../pool/pool-lane.js";
import type { PoolEvent, SessionWatch } from "../pool/watch.js";
import type { Host } from "./host/host.js";
import type { HostPool } from "./pool.js";
import { settleAnswerOf } from "./protocol/lane-methods.js";
import type { POOL_METHODS } from "./protocol/pool-methods.js";
import type { HandlersOf } from "./protocol/table.js";
import { Watches } from "./watches.js";
import type { Outbox } from "./wire/outbox.js";

type Target = { sessionId: string; lane?: string };

/** How many runs are remembered for a `pool/wait` that has yet to come. An older one is found in its log. */
const REMEMBERED_RUNS = 10_000;

export function poolHandlers(host: Host, hosted: HostPool, defaultLane: string): HandlersOf<typeof POOL_METHODS> {
  const watches = new Watches(host, "pool/event");
  /** Only the run that a request gave can report that the request was refused later, as an edit that does not fit is. */
  const runs = new Map<string, PoolRun>();
  const keyOf = (lane: PoolLane, runId: string) => JSON.stringify([lane.session, lane.name, runId]);

  const onLane =
    <Params extends Target, Result>(call: (lane: PoolLane, params: Omit<Params, keyof Target>) => Promise<Result>) =>
    async ({ sessionId, lane = defaultLane, ...params }: Params) =>
      call((await hosted.ready).lane(sessionId, lane), params);

  const send = <Params extends Target>(
    call: (lane: PoolLane, params: Omit<Params, keyof Target>) => Promise<PoolRun>,
  ) =>
    onLane<Params, { runId: string }>(async (lane, params) => {
      const run = await call(lane, params);
      runs.set(keyOf(lane, run.runId), run);
      if (runs.size > REMEMBERED_RUNS) runs.delete(runs.keys().next().value as string);
      return { runId: run.runId };
    });

  const idOf = (run: PoolRun | undefined) => run && { runId: run.runId };

  return {
    "pool/start": (params) => hosted.start(params),
    "pool/connect": ({ store }) => hosted.connect(store),
    "pool/close": ({ graceMs }) => hosted.close(graceMs).finally(() => runs.clear()),
    "pool/submit": send((lane, { prompt, ...options }) => lane.submit(prompt, options)),
    "pool/wait": async ({ sessionId, lane: name = defaultLane, runId }, untilCancelled) => {
      const lane = (await hosted.ready).lane(sessionId, name);
      const run = runs.get(keyOf(lane, runId)) ?? lane.run(runId);
      runs.delete(keyOf(lane, runId));
      const stop = new AbortController();
      return untilCancelled(run.wait({ signal: stop.signal })).finally(() => stop.abort());
    },
    "pool/current": onLane((lane) => lane.current().then(idOf)),
    "pool/abort": onLane((lane, options) => lane.abort(options).then(idOf)),
    "pool/steer": onLane((lane, { prompt, ...options }) => lane.steer(prompt, options)),
    "pool/followUp": onLane((lane, { prompt, ...options }) => lane.followUp(prompt, options)),
    "pool/approve": send((lane, { callId, ...options }) => lane.approve(callId, options)),
    "pool/deny": send((lane, { callId, reason, by }) => lane.deny(callId, reason, { by })),
    "pool/resume": send((lane, options) => lane.resume(options)),
    "pool/compact": send((lane, options) => lane.compact(options)),
    "pool/navigateTree": send((lane, { entryId, ...options }) => lane.navigateTree(entryId, options)),
    "pool/settle": onLane((lane, { callId, by, step, ...answer }) =>
      lane.settle(callId, settleAnswerOf(answer), { by, step }),
    ),
    "pool/signal": onLane((lane, { name, value, ...options }) => lane.signal(name, value, options)),
    "pool/sessions": async (query) => (await hosted.ready).sessions(query),
    "pool/pending": async (query) => (await hosted.ready).pending(query),
    "pool/watch": async ({ sessionId }) => {
      const pool = await hosted.ready;
      return watches.add(sessionId, (listener) => watchAtPace(pool, sessionId, host.outbox, listener));
    },
    "pool/unwatch": ({ watchId }) => watches.remove(watchId),
    "pool/delete": async ({ sessionId }) => (await hosted.ready).delete(sessionId),
    "pool/prune": async (options) => (await hosted.ready).prune(options),
  };
}

/** Other workers do not wait for this host. If it falls behind, it misses events, and then gets a new snapshot. */
async function watchAtPace(pool: Pool, sessionId: string, outbox: Outbox, listener: (event: PoolEvent) => void) {
  let [isBehind, isOver] = [false, false];
  let watch: SessionWatch | undefined;

  async function catchUp(): Promise<void> {
    await outbox.room();
    watch?.unsubscribe();
    watch = await pool.watch(sessionId, hear);
    isBehind = false;
    if (isOver) watch.unsubscribe();
    else listener({ type: "snapshot", snapshot: watch.snapshot });
  }

  function hear(event: PoolEvent): void {
    if (isBehind) return;
    isBehind = outbox.isFull;
    if (isBehind) catchUp().catch(() => {});
    else listener(event);
  }

  watch = await pool.watch(sessionId, hear);
  return {
    snapshot: watch.snapshot,
    unsubscribe() {
      isOver = true;
      watch?.unsubscribe();
    },
  };
}
