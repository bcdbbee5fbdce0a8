import { acknowledge } from "../effects/sync.js";
import { withParsedOutput } from "../loop/output.js";
import type { Budget, Outcome, QueueItem, Suspension } from "../session/records.js";
import { readOutcome } from "../state/checkpoint.js";
import type { Journal } from "../state/journal.js";
import { consume } from "../state/queues.js";
import { backgroundOf, outcomeOf } from "../state/status.js";
import { dueResult, isAnyWaitOver } from "../state/wait.js";
import type { CompiledSchema } from "../values/schema.js";
import { assertResumable, readyModel } from "./ready.js";
import { expireApprovals } from "./requests.js";
import type { Drive, DriveOptions, LaneSlot, Screening } from "./slot.js";

/** Has a call take its turn at a lane, and waits for the outcome that it leads to or finds. */
export async function outcomeOfCall(
  slot: LaneSlot,
  call: (journal: Journal) => Promise<Drive | Screening | Outcome>,
  schema?: CompiledSchema,
): Promise<Outcome> {
  const taken = await slot.inTurn(call);
  const found = "accepted" in taken ? await taken.accepted : taken;
  const parks = "op" in found && slot.shared.options.manual && !found.isChild;
  if ("op" in found && !parks) return withParsedOutput(await found.done, schema ?? found.scope.outputSchema);
  const outcome = "op" in found ? outcomeOf(found.op, "suspended", { reason: "manual" }) : found;
  await acknowledge(slot.shared.writer);
  return withParsedOutput(outcome, schema);
}

/**
 * Goes on with the lane's work: its background calls, and its open operation or else a run for a background result.
 * With `runId` it goes on with that operation alone, or gives the outcome that it has just had.
 */
export async function resume(slot: LaneSlot, budget: Budget, runId?: string): Promise<Outcome> {
  const top = await slot.top();
  if (runId === undefined) {
    const { calls = [], hasOwnWork } = await top.inTurn(({ state }) => {
      return { calls: backgroundOf(state), hasOwnWork: state.operation !== null || dueResult(state) !== undefined };
    });
    const resumed = calls.map(({ lane, callId }) =>
      resume(top.shared.lanes.get(lane), hasOwnWork ? {} : budget, callId),
    );
    if (!hasOwnWork && resumed.length > 0) {
      const outcomes = await Promise.all(resumed);
      return outcomes.find(({ status }) => status !== "suspended") ?? (outcomes[0] as Outcome);
    }
    // One that cannot go on here stays open, and is refused when it is resumed by itself.
    for (const outcome of resumed) outcome.catch(() => {});
  }
  return outcomeOfCall(top, async (journal) => {
    const op = journal.state.operation;
    if (op && (runId ?? op.runId) === op.runId) {
      // A lane may have many background calls, so to look at one that still waits costs no write.
      const idle = op.intent.kind === "call" && Object.keys(budget).length === 0 && op.suspension;
      const isWaiting = idle && !mayBeOver(idle, await top.rootOf(journal), top.shared.options.now());
      return isWaiting ? outcomeOf(op, "suspended", idle) : joinOrResume(top, journal, budget);
    }
    const result = runId === undefined && !top.screening && dueResult(journal.state);
    if (result) return answerResult(top, journal, result, budget);
    const stored = runId === undefined ? undefined : await readOutcome(journal.log, top.name, runId);
    if (!stored) throw top.refusal("lane_idle", "has nothing to resume.");
    return stored.outcome;
  });
}

function mayBeOver(suspension: Suspension, root: Journal, now: number): boolean {
  const { wakeAt, pending, waiting } = suspension;
  if (wakeAt === undefined && !pending && !waiting) return true;
  return now >= (wakeAt ?? Number.POSITIVE_INFINITY) || isAnyWaitOver(root.state, suspension, now);
}

/** Starts a run in which the model answers a background result, on the budget of the run that made the call. */
async function answerResult(slot: LaneSlot, journal: Journal, { id, context, causedBy }: QueueItem, budget: Budget) {
  const { shared } = slot;
  await readyModel(shared, journal, { ...shared.options.budget, ...budget });
  const inherited = { budget: shared.options.budget, context: context ?? undefined, causedBy };
  slot.open(journal, `${id}-result`, { kind: "run", digest: "", ...inherited }, budget);
  consume(journal, "background");
  return slot.start(journal);
}

/** Joins the open operation's drive or, if all that it needs is here, starts one. */
export async function joinOrResume(slot: LaneSlot, journal: Journal, budget: Budget, options: DriveOptions = {}) {
  const { live } = slot;
  const { op } = journal;
  const root = live ? undefined : await slot.rootOf(journal);
  if (!live) await expireApprovals(slot, journal);
  if (!live || budget.dollars !== undefined) await assertResumable(slot, journal, budget, options.child?.profile);
  slot.shared.lifetime.assertRunning();
  if (Object.keys(budget).length > 0 && !live?.scope.hasEnded) journal.record({ type: "budget_changed", budget });
  if (live) return live;
  journal.record({ type: "operation_resumed" });
  journal.checkpoint();
  if (op.intent.kind === "run") journal.emit({ type: "run_resume", parentLane: op.intent.parentLane });
  const outputSchema = slot.output?.runId === op.runId ? slot.output.schema : undefined;
  return slot.start(journal, { ...options, isResumed: true, root, outputSchema });
}
