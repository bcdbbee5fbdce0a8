// What a host can ask of a harness, each with the check that belongs to its answer.
import assert from "node:assert/strict";
import { Session, textOf } from "belay-harness";
import { statusOf } from "../../src/core/state/status.js";
import { fold, plain, requestId } from "./audit.js";
import { ticks } from "./clock.js";

/** Each takes the world, a harness, one of its lanes and a random number. What it throws must be a refusal. */
export const CALLS = {
  prompt: (world, _, lane, n) => prompt(world, lane, world.newText(), { outputSchema: n % 9 ? undefined : {} }),
  promptDeferred: (world, _, lane) => prompt(world, lane, world.newText(), { deferred: true }),
  promptAgain(world, harness, _, n) {
    const earlier = world.prompts[n % world.prompts.length];
    return earlier && prompt(world, harness.lane(earlier.lane), earlier.text, {});
  },
  resume: async (world, _, lane, n) => outcome(world, await lane.resume(n % 2 ? { budget: { turns: 50 } } : {})),
  abort: async (world, _, lane) => outcome(world, await lane.abort()),
  async abortRun(world, harness, _, n) {
    const run = world.log.filter(({ type }) => type === "background_started").at(-1 - (n % 2));
    if (run) outcome(world, await harness.lane(run.lane).abort({ runId: run.runId }));
  },
  async signal(world, harness, lane, n) {
    const wait = world.log.findLast(({ type }) => type === "wait_opened")?.wait;
    const id = `signal ${n % 7 ? world.newText() : n % 2}`;
    const isAimed = wait && n % 3 === 0;
    const to = isAimed ? harness.lane(wait.lane) : lane;
    await to.signal(`bell ${n % 2}`, n % 5 ? "ding" : "bad", { id, callId: isAimed ? wait.callId : undefined });
    world.acknowledged(({ signal }) => signal?.id === id);
  },
  /** Goes to within a millisecond of the next deadline, and there wakes its run and sends a rival, in either order. */
  async raceDeadline(world, harness, _, n) {
    const deadlineOf = ({ wait, expiresAt }) => wait?.wakeAt ?? expiresAt;
    const find = () => world.log.findLast((item) => deadlineOf(item) > world.now());
    for (let left = 20; left > 0 && !find(); left--) await ticks(1);
    const item = find();
    if (!item || world.harness !== harness) return;
    world.skipped += deadlineOf(item) - world.now() + (n % 3) - 1;
    const lane = harness.lane(item.lane);
    const reply = () => (item.wait ? CALLS.signal(world, harness, lane, 1) : answer(world, harness, 1, true));
    const racers = [
      () => CALLS.resume(world, harness, lane, 0),
      n % 4 ? reply : () => CALLS.abort(world, harness, lane),
    ];
    await Promise.all((n % 7 < 3 ? racers : racers.reverse()).map((racer) => racer()));
  },
  skipTime: (world, _harness, _lane, n) => (world.skipped += [300, 20_000][n % 2]),
  outage: (world, _harness, _lane, n) => (world.downUntil = world.now() + n * 100),
  compact: async (world, _, lane) => outcome(world, await lane.compact()),
  async navigate(world, _, lane, n) {
    const target = settledEntry(world, n);
    outcome(world, await lane.navigateTree(target, { summarize: n % 2 === 0 }));
  },
  approve: (world, harness, _, n) => answer(world, harness, n, true),
  deny: (world, harness, _, n) => answer(world, harness, n, false),
  async settle(world, harness, lane, n) {
    const call = (await harness.session.uncertainCalls()).at(-1);
    if (!call) return;
    const status = n % 2 ? "done" : "not_run";
    const step = call.steps?.[n % call.steps.length];
    await lane.settle(call.callId, { status }, { step });
    world.acknowledged(({ name, value }) =>
      step
        ? name?.endsWith(`step ${step}`) && (value === null || value.status === "done")
        : name === call.callId && value?.settled?.status === status,
    );
  },
  steer: (world, _, lane, n) => enqueue(world, lane, "steer", world.newText(), n % 2 === 0),
  followUp: (world, _, lane, n) => enqueue(world, lane, "followUp", world.newText(), n % 2 === 0),
  nextRun: (world, _, lane, n) => enqueue(world, lane, "nextRun", world.newText(), n % 2 === 0),
  queueAgain(world, harness, _, n) {
    const earlier = world.queued.filter(({ named }) => named).at(-1 - (n % 2));
    return earlier && enqueue(world, harness.lane(earlier.lane), earlier.queue, earlier.text, true);
  },
  async cancelQueued(world, harness, _, n) {
    const item = world.log.filter(({ type }) => type === "message_queued").at(-1 - (n % 2));
    if (!item || !(await harness.lane(item.lane).cancelQueued(item.item.id))) return;
    world.acknowledged(({ itemId, consumed }) => itemId === item.item.id && !consumed);
  },
  async append(world, _, lane) {
    const { id } = await lane.append("note");
    world.acknowledged((item) => item.id === id || item.entryId === id);
    world.appended.push(id);
  },
  setModel: (world, _, lane, n) => lane.setModel(n % 2 ? world.agent.model : world.agent.models[0]),
  setActiveTools: (_world, _, lane, n) => lane.setActiveTools([null, ["pay", "send"], ["ask"]][n % 3]),
  async setFact(world, harness) {
    const name = world.newText();
    await harness.session.setFact(name, 1);
    world.acknowledged((item) => item.name === name);
  },
  async createLane(world, harness, _, n) {
    const { name } = await harness.createLane(`side ${n % 2}`, settledEntry(world, n));
    world.acknowledged((item) => item.lane === name);
  },
  /** Uses so many other lanes that those at rest leave memory. */
  async crowd(_world, harness) {
    const known = new Set(harness.lanes());
    const names = Array.from({ length: 129 }, (_, index) => `crowd ${index}`);
    await Promise.all(
      names.map((name) => (known.has(name) ? harness.lane(name).snapshot() : harness.createLane(name))),
    );
  },
  /** Writes enough for a checkpoint to fall in the middle of whatever is going on. */
  churn: (world, _, lane, n) =>
    Promise.all(
      Array.from({ length: 120 + (n % 10) }, (_, index) => `${n} ${index} ${world.newText()}`).flatMap((id) => [
        lane.nextRun("churn", { id }),
        lane.cancelQueued(id),
      ]),
    ),
  /** Promise 5. */
  async intrude(world, harness) {
    await harness.snapshot();
    const opening = Session.open(world.disk.storage, world.disk.id).then((session) => session.close());
    const refusal = await opening.catch((error) => error.code);
    if (world.harness === harness) world.check(() => assert.equal(refusal, "session_locked"));
  },
  /** What is live must be what storage gives, at some moment during the call. */
  async snapshot(world, harness, lane) {
    const from = world.log.length;
    const { leafId, queue, operation, waits, background, messages } = await lane.snapshot();
    world.check(() => {
      const live = JSON.stringify({ lane: lane.name, leafId, queue, operation, waits, background });
      const log = world.log.filter((item) => item.lane === lane.name);
      const first = log.findLast((item) => item.seq <= from)?.seq ?? 0;
      const stored = first === 0 ? [JSON.stringify({ lane: "main", leafId: null, queue: [] })] : [];
      fold(log, (item, state) => item.seq >= first && stored.push(JSON.stringify(statusOf(lane.name, state))));
      if (!stored.includes(live)) assert.deepEqual(JSON.parse(live), JSON.parse(stored.at(-1)));
    });
    const context = await harness.session.buildContext(leafId);
    const isOpen = ({ callId }) => operation?.calls.some((call) => call.callId === callId);
    const whole = plain(context.messages.filter((message) => !isOpen(message)));
    // What is cut or left out depends on the lane's model, of which a stored context knows nothing.
    const uncut = (message, at) =>
      /Cut to fit|provider refused it/.test(textOf(message.content))
        ? { ...message, content: whole[at].content }
        : message;
    world.check(() => assert.deepEqual(messages.map(uncut), whole));
  },
};

async function prompt(world, lane, text, options) {
  world.prompts.push({ lane: lane.name, text });
  outcome(world, await lane.prompt(text, { runId: text, ...options }));
  world.acknowledged((item) => item.type === "operation_started" && item.runId === text);
}

async function enqueue(world, lane, queue, text, named) {
  world.queued.push({ lane: lane.name, queue, text, named });
  const { id } = await lane[queue](text, named ? { id: text } : {});
  world.acknowledged(({ item }) => item?.id === id);
}

async function answer(world, harness, n, approved) {
  const request = world.log.filter(({ type }) => type === "approval_requested").at(n % 4 === 0 ? -2 : -1);
  if (!request) return;
  const lane = harness.lane(n % 3 ? request.lane.split("/")[0] : request.lane);
  const edit = n % 5 === 0 ? { args: { n: n % 2 } } : {};
  const answers = () =>
    world.log.filter(
      (item) => item.seq > request.seq && item.type === "approval_answered" && item.callId === request.callId,
    );
  const isLate = world.now() >= request.expiresAt;
  if (request.expiresAt && answers().length === 0)
    world.races.push(isLate ? "deadline beats answer" : "answer beats deadline");
  if (!isLate) world.answeredInTime.add(requestId(request));
  const result = await (approved ? lane.approve(requestId(request), edit) : lane.deny(requestId(request)));
  world.check(() => {
    assert.ok(world.answeredInTime.has(requestId(request)), "An answer that came after the deadline won.");
    assert.ok(!answers()[0]?.expired, "Both an answer and its deadline won.");
  });
  world.check(() => assert.ok(result, "An answer gave no outcome."));
  outcome(world, result);
  world.acknowledged((item) => item.callId === request.callId && item.approved === approved);
}

/** An outcome that the host is given is on disk, and is the only one that its run will have. */
export function outcome(world, given) {
  if (!given || given.reason === "manual") return;
  const type = given.status === "suspended" ? "operation_suspended" : "operation_finished";
  const record = world.acknowledged((item) => item.type === type && item.runId === given.runId);
  // A background call and its subagent have one runId.
  const twins = () => world.log.filter((item) => item.type === type && item.runId === given.runId);
  if (record?.outcome) world.check(() => assert.deepEqual(given, twins().at(-1).outcome));
}

/** An entry that leaves no call without its result, or the root. */
function settledEntry({ log }, n) {
  const entries = log.filter(({ isEntry, message }) => isEntry && (!message || message.role === "user"));
  return entries[n % (entries.length + 1)]?.id ?? null;
}
